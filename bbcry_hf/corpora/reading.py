"""Chooses a corpus's reader from its layout."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..audio import find_audio
from ..errors import CorpusError
from ..hub import download, is_hub_id
from .annotated import UNLABELLED, is_label_file, read_annotated
from .corpus import Corpus
from .hf_datasets import read_dataset, read_json_lines, read_stored_dataset
from .labels import normal_label, with_meanings
from .layouts import LAYOUTS, is_split_folder, part_of
from .manifest import read_manifest
from .one_baby import grouped_by_time
from .open_audio import is_open_audio, read_open_audio

MANIFEST_READERS = {"manifest.csv": read_manifest, "metadata.csv": read_manifest, "metadata.jsonl": read_json_lines}


def read_corpus(source: Any, labels: Mapping[str, str] | None = None) -> Corpus:
    """A folder, a CSV manifest, a `datasets` Dataset or a Hub id, as clips with labels and groups.

    `labels` says what some of the corpus's own mean, as in `{"0": "no_cry"}`.
    """
    with_unlabelled = UNLABELLED in map(normal_label, labels or {})
    corpus = read_path(Path(source), with_unlabelled) if isinstance(source, str | os.PathLike) else read_dataset(source)
    if not corpus.clips:
        raise CorpusError(f"{source} holds no clips")
    return grouped_by_time(with_meanings(corpus, labels or {}))


def read_path(path: Path, with_unlabelled: bool) -> Corpus:
    if not path.exists():
        if not is_hub_id(name := path.as_posix()):
            raise CorpusError(f"there is no corpus at {path}")
        # As files, because `load_dataset` can't read a repository of recordings without torchcodec.
        return replace(read_folder(download(name, "dataset", CorpusError), with_unlabelled), name=name)
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a linked manifest's paths are relative to the link)
    if is_label_file(path) and (corpus := read_annotated(path, with_unlabelled)):
        return corpus
    if path.is_file():
        return read_open_audio(path.parent) if is_open_audio(path) else read_manifest(path)
    return read_folder(path, with_unlabelled)


def read_folder(folder: Path, with_unlabelled: bool) -> Corpus:
    if is_open_audio(folder / "clips.csv"):
        return read_open_audio(folder)
    if (folder / "dataset_info.json").exists() or (folder / "dataset_dict.json").exists():
        return read_stored_dataset(folder, saved=True)
    if parts := read_manifests(folder):
        return Corpus(
            folder.name,
            [clip for part in parts for clip in part.clips],
            "; ".join(dict.fromkeys(part.group_source for part in parts)),
            "; ".join(dict.fromkeys(part.time_source for part in parts)),
        )
    if corpus := read_annotated(folder, with_unlabelled):
        return corpus
    files = [file for file in map(Path, find_audio([folder])) if file != folder]
    if files:
        laid_out = next(corpus for reader in LAYOUTS if (corpus := reader(folder, files)))
        return replace(laid_out, clips=[replace(clip, part=part_of(clip.path, folder)) for clip in laid_out.clips])
    if any(folder.rglob("*.parquet")):
        return read_stored_dataset(folder, saved=False)
    raise CorpusError(f"there are no recordings in {folder}")


def read_manifests(folder: Path) -> list[Corpus]:
    """The folder's manifest, or else those of its `train`, `test` and like folders."""
    for name, reader in MANIFEST_READERS.items():
        if (folder / name).exists():
            return [reader(folder / name)]
    splits = (child for child in sorted(folder.iterdir()) if is_split_folder(child.name) and child.is_dir())
    return [
        replace(part, clips=[replace(clip, part=split.name.casefold()) for clip in part.clips])
        for split in splits
        for part in read_manifests(split)
    ]
