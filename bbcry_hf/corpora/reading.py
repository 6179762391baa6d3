"""Chooses a corpus's reader from its layout."""

import os
import re
from pathlib import Path
from typing import Any

from ..audio import find_audio
from ..errors import CorpusError
from .corpus import Corpus
from .layouts import LAYOUTS
from .manifest import read_manifest
from .open_audio import is_open_audio, read_open_audio
from .tables import read_dataset, read_stored_dataset


def read_corpus(source: Any) -> Corpus:
    """A folder, a CSV manifest, a `datasets` Dataset or a Hub id, as clips with labels and groups."""
    corpus = read_path(Path(source)) if isinstance(source, str | os.PathLike) else read_dataset(source)
    if not corpus.clips:
        raise CorpusError(f"{source} holds no clips")
    return corpus


def read_path(path: Path) -> Corpus:
    if not path.exists():
        if re.fullmatch(r"\w[\w.-]*/[\w.-]+", path.as_posix()) and not path.parent.is_dir():
            return read_stored_dataset(path.as_posix())
        raise CorpusError(f"there is no corpus at {path}")
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a linked manifest's paths are relative to the link)
    if path.is_file():
        return read_open_audio(path.parent) if is_open_audio(path) else read_manifest(path)
    if is_open_audio(path / "clips.csv"):
        return read_open_audio(path)
    if (path / "dataset_info.json").exists() or (path / "dataset_dict.json").exists():
        return read_stored_dataset(str(path))
    for name in ("manifest.csv", "metadata.csv"):
        if (path / name).exists():
            return read_manifest(path / name)
    files = [file for file in map(Path, find_audio([path])) if file != path]
    if not files:
        raise CorpusError(f"there are no recordings in {path}")
    for reader in LAYOUTS:
        if corpus := reader(path, files):
            return corpus
    stray = next(file for file in files if file.parent == path)
    raise CorpusError(f"{stray} has no label: put each recording in a folder named for its class, or give a manifest")
