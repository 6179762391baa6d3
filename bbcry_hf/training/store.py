"""Arrays kept on disk in memory-mapped `datasets` tables, so that memory does not grow with the corpus."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from accelerate import PartialState
from datasets import Dataset

from ..audio import Samples
from ..augment import through_codec
from ..corpora.corpus import Clip, load_clips

CLIPS_PER_PROCESS = 500


def fingerprint(*parts: Any) -> str:
    """Names a result after all that decides it, so that a change never meets a stale one."""
    return hashlib.sha256(json.dumps(parts, default=repr, sort_keys=True).encode()).hexdigest()[:12]


def clip_identities(clips: Sequence[Clip]) -> list[Any]:
    """What tells these clips from others, edits to their files included."""
    return [(clip, (status := Path(clip.path).stat()).st_size, status.st_mtime_ns) for clip in clips]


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
    return np.frombuffer(table.data.column(column)[row].as_buffer(), dtype)


def to_pcm(audio: Samples) -> bytes:
    audio = audio - audio.mean()
    return (audio * (32767 / max(np.abs(audio).max(), 1e-9))).astype(np.int16).tobytes()


class AudioStore:
    """Each clip decoded once, and, if asked, once more through AMR and once through another codec."""

    def __init__(self, clips: Sequence[Clip], folder: Path, codecs: Sequence[str] = ()) -> None:
        self.clips = clips
        self.codec_choices = [choice for choice in ([*{"amr"} & {*codecs}], sorted({*codecs} - {"amr"})) if choice]
        self.versions = 1 + len(self.codec_choices)
        self.key = fingerprint(clip_identities(clips), self.codec_choices)
        processes = min(os.cpu_count() or 1, len(clips) // CLIPS_PER_PROCESS)
        self.table = cached_table(folder / f"decoding-{self.key}.arrow", len(clips), self._decode, 16, processes)

    def audio(self, index: int, version: int = 0) -> np.ndarray:
        return view(self.table, f"version {version}", index, np.int16)

    def _decode(self, rows: list[int]) -> dict[str, list[bytes]]:
        columns: dict[str, list[bytes]] = {f"version {version}": [] for version in range(self.versions)}
        for row, audio in zip(rows, load_clips([self.clips[row] for row in rows]), strict=True):
            rng = np.random.default_rng(row)
            coded = [through_codec(audio, str(rng.choice(choice)), rng) for choice in self.codec_choices]
            for column, version in zip(columns.values(), [audio, *coded], strict=True):
                column.append(to_pcm(version))
        return columns
