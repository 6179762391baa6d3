"""A `datasets` Dataset as a corpus: the columns `audio` (or `path`), `label`, and optionally `group`."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..audio import to_waveform
from ..audio.encoding import encode
from ..errors import CorpusError, require_extra
from ..files import write_bytes
from .corpus import Clip, Corpus
from .manifest import GROUP_COLUMNS, normal_label, normal_name


def read_stored_dataset(folder: Path, saved: bool) -> Corpus:
    """A folder from `save_to_disk`, or else one of Parquet files, as the Hub keeps them."""
    require_extra("train")
    import datasets

    with naming_failures(folder):
        dataset = datasets.load_from_disk(folder) if saved else datasets.load_dataset(str(folder))
    return read_dataset(dataset, folder.name)


def read_json_lines(path: Path) -> Corpus:
    """The Hub's `metadata.jsonl`, whose `file_name` is relative to it."""
    require_extra("train")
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

    if isinstance(dataset, dict):
        dataset = datasets.concatenate_datasets(list(dataset.values()))
    features = dataset.features
    audio = next((column for column in ("audio", "path") if column in features), None)
    group = next((column for column in GROUP_COLUMNS if column in features), None)
    if audio is None or "label" not in features:
        raise CorpusError(f"{name} needs the columns 'audio' (or 'path') and 'label'; it has {', '.join(features)}")
    if isinstance(features[audio], datasets.Audio):
        dataset = dataset.cast_column(audio, datasets.Audio(decode=False))
    names = getattr(features["label"], "names", None)
    cache = Path(datasets.config.HF_DATASETS_CACHE, "bbcry-audio")
    clips = []
    for number, row in enumerate(dataset.with_format(None)):
        if row["label"] in (None, -1) or row[audio] is None or (group and row[group] is None):
            raise CorpusError(f"row {number} of {name} has no label, audio or group")
        path = audio_file(row[audio], cache)
        label = normal_label(str(names[row["label"]] if names else row["label"]))
        clips.append(Clip(path, label, normal_name(str(row[group])) if group else Path(path).name))
    return Corpus(name, clips, grouped=group is not None)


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
