"""Arrays kept on disk in memory-mapped `datasets` tables, so that memory does not grow with the corpus."""

import hashlib
import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from accelerate import PartialState
from datasets import Dataset

from ..audio import Samples
from ..augment import through_codec
from ..corpora.corpus import Clip, load_clips
from ..runtime.batch import usable_cores

CLIPS_PER_PROCESS = 500
# Vorbis counts thrice. Most open cry-free audio is Vorbis, so a model that seldom hears cries in it learns the codec.
CODEC_GROUPS = (("amr",), ("g711", "aac", "opus"), ("mp3",), *[("vorbis",)] * 3)


def fingerprint(*parts: Any) -> str:
    """Names a result after all that decides it, so that a change never meets a stale one."""
    return hashlib.sha256(json.dumps(parts, default=repr, sort_keys=True).encode()).hexdigest()[:12]


def file_hash(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def clip_identities(clips: Sequence[Clip]) -> list[Any]:
    """What tells these clips from others, their files' contents included."""
    hashes = {path: file_hash(path) for path in {clip.path for clip in clips}}
    return [(clip, hashes[clip.path]) for clip in clips]


def cached_table(
    path: Path, rows: int, compute: Callable[[list[int]], dict[str, list[Any]]], batch_size: int, processes: int = 1
) -> Dataset:
    """The table that `compute` gives for batches of row numbers, computed once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with PartialState().main_process_first():
        return Dataset.from_dict({"row": range(rows)}).map(
            lambda batch: compute(batch["row"]),
            batched=True,
            batch_size=batch_size,
            writer_batch_size=batch_size,
            num_proc=processes if processes > 1 else None,
            cache_file_name=str(path),
            load_from_cache_file=True,
            new_fingerprint=path.stem,
            desc=path.stem.rpartition("-")[0].replace("-", " ").capitalize(),
        )


def view(table: Dataset, column: str, row: int, dtype: type) -> np.ndarray:
    """The mapped bytes themselves. Indexing the column would copy them, and so a whole corpus, into memory."""
    cell = next(chunk for chunk in table.data.column(column).slice(row, 1).chunks if len(chunk))
    _, offsets, values = cell.buffers()
    start, end = np.frombuffer(offsets, np.int32)[cell.offset : cell.offset + 2]
    return np.frombuffer(values, np.uint8)[start:end].view(dtype)


def to_pcm(audio: Samples) -> bytes:
    audio = audio - audio.mean()
    return (audio * (32767 / max(np.abs(audio).max(), 1e-9))).astype(np.int16).tobytes()


class AudioStore:
    """Each clip decoded once, and encoded once for each group of codecs that is asked for."""

    def __init__(self, clips: Sequence[Clip], folder: Path) -> None:
        self.clips, self.folder = clips, folder
        self.key = fingerprint(clip_identities(clips))
        self._tables: dict[tuple[str, ...], Dataset] = {}

    def audio(self, index: int, codecs: tuple[str, ...] = ()) -> np.ndarray:
        """The clip as it is, or after one of these codecs."""
        if codecs not in self._tables:
            path = self.folder / f"{'-'.join(codecs) or 'decoding'}-{self.key}.arrow"
            processes = min(usable_cores(), len(self.clips) // CLIPS_PER_PROCESS)
            self._tables[codecs] = cached_table(path, len(self.clips), partial(self._render, codecs), 16, processes)
        return view(self._tables[codecs], "pcm", index, np.int16)

    def versions(self, index: int, codecs: Sequence[str]) -> list[np.ndarray]:
        """The clip as it is, and through the codecs, in the proportions in which they should be drawn."""
        groups = [tuple(codec for codec in group if codec in codecs) for group in CODEC_GROUPS]
        return [self.audio(index, group) for group in [(), *filter(None, groups)]]

    def _render(self, codecs: tuple[str, ...], rows: list[int]) -> dict[str, list[bytes]]:
        rendered = []
        for row, audio in zip(rows, load_clips([self.clips[row] for row in rows]), strict=True):
            rng = np.random.default_rng(row)
            rendered.append(to_pcm(through_codec(audio, str(rng.choice(codecs)), rng) if codecs else audio))
        return {"pcm": rendered}
