"""A `datasets` Dataset as a corpus: the columns `audio` (or `path`), `label`, and optionally `group`."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..audio import to_waveform
from ..audio.encoding import encode
from ..errors import CorpusError, needs_extra
from ..files import write_bytes
from .columns import PATHS, Columns, plain
from .corpus import Clip, Corpus
from .labels import normal_name


def read_stored_dataset(folder: Path, saved: bool) -> Corpus:
    """A folder from `save_to_disk`, or else one of Parquet files, as the Hub keeps them."""
    with needs_extra("train"):
        import datasets

    with naming_failures(folder):
        dataset = datasets.load_from_disk(folder) if saved else datasets.load_dataset(str(folder))
    return read_dataset(dataset, folder.name)


def read_json_lines(path: Path) -> Corpus:
    """The Hub's `metadata.jsonl`, whose `file_name` is relative to it."""
    with needs_extra("train"):
        import datasets

    with naming_failures(path):
        dataset = datasets.Dataset.from_json(str(path))
        dataset = dataset.add_column("audio", [str(path.parent / name) for name in dataset["file_name"]])
    return read_dataset(dataset, str(path))


@contextmanager
def naming_failures(path: Path) -> Iterator[None]:
    from datasets.exceptions import DatasetsError

    try:
        yield
    except (OSError, ValueError, DatasetsError) as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise CorpusError(f"{path} can't be loaded as a dataset: {cause}") from error


def read_dataset(dataset: Any, name: str = "dataset") -> Corpus:
    """A dataset's own splits are merged: they may not keep infants apart."""
    import datasets

    parts = []
    if isinstance(dataset, dict):
        parts = [str(part) for part, rows in dataset.items() for _ in range(len(rows))]
        dataset = datasets.concatenate_datasets(list(dataset.values()))
    features = dataset.features
    try:
        columns = find_columns(features)
        if isinstance(features[columns.path], datasets.Audio):
            dataset = dataset.cast_column(columns.path, datasets.Audio(decode=False))
        names = getattr(features[columns.label], "names", None)
        cache = Path(datasets.config.HF_DATASETS_CACHE, "bbcry-audio")
        clips, rows = [], []
        for number, row in enumerate(dataset.with_format(None)):
            label, group = row[columns.label], row[columns.group] if columns.group else ""
            if label in (None, -1) or row[columns.path] is None or group is None:
                raise ValueError(f"row {number} has no label, audio or group")
            path = audio_file(row[columns.path], cache)
            cells = {column: "" if value is None else str(value) for column, value in row.items() if is_cell(value)}
            if isinstance(row[columns.path], str):
                rows.append(cells)
            start_s, end_s = columns.read_times(cells)
            label = columns.read_label(str(names[label] if names else label))
            group = normal_name(str(group)) if columns.group else Path(path).name
            part, session = cells.get(columns.part) or (parts[number] if parts else ""), cells.get(columns.session, "")
            clips.append(Clip(path, label, group, start_s=start_s, end_s=end_s, part=part, session=session))
        columns.check_repeats(rows)
    except ValueError as error:
        raise CorpusError(f"{name} can't be used: {error}") from error
    return Corpus(name, clips, columns.group_source, columns.time_source)


def find_columns(features: Any) -> Columns:
    """Audio inside the table is already cut, so times beside it tell only where it came from."""
    header = [name for name in features if name == "audio" or plain(name) not in PATHS or "audio" not in features]
    columns = Columns.find(header)
    if columns is None:
        raise ValueError(f"it needs the columns 'audio' (or 'path') and 'label', and has {', '.join(features)}")
    holds_paths = getattr(features[columns.path], "dtype", None) in ("string", "large_string")
    return columns if holds_paths else replace(columns, times={})


def is_cell(value: Any) -> bool:
    return not isinstance(value, dict | list | bytes)


def audio_file(value: Any, cache: Path) -> str:
    """Audio held inside the table is unpacked into the `datasets` cache, for the one decoder to read."""
    if isinstance(value, str):
        return value
    content = encode(to_waveform(value["array"], value["sampling_rate"])) if "array" in value else value["bytes"]
    if not content:
        return value["path"]
    path = cache / hashlib.sha256(content).hexdigest()
    if not path.exists():
        write_bytes(path, content)
    return str(path)
