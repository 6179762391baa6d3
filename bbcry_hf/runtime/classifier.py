"""Scores recordings and arrays with one checkpoint."""

import math
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..audio import SAMPLE_RATE, Recording, Samples, Windower, array_blocks
from ..audio.ahead import read_ahead
from ..errors import BbcryError, CheckpointError
from ..names import DEFAULT_MODEL, NO_CRY
from .backends import Backend, open_backend
from .checkpoint import Checkpoint
from .verdict import Verdict


def load(name: str | os.PathLike[str] = DEFAULT_MODEL, threads: int | None = None) -> "Classifier":
    """A classifier for a shipped model's name, a folder or a Hub id. `threads` defaults to what is fastest."""
    if threads is not None and threads < 1:
        raise BbcryError(f"threads must be 1 or more, not {threads}")
    checkpoint = Checkpoint.open(name)
    if checkpoint.labels[0] != NO_CRY:
        raise CheckpointError(
            f"{name} has no '{NO_CRY}' label, so it would name a reason for any sound; `bbcry export` adds a detector"
        )
    if checkpoint.config.get("front_end") == "log_mel":  # too small a model to share out, so a second core decodes
        return Classifier(checkpoint, open_backend(checkpoint, 1), reads_ahead=threads != 1)
    return Classifier(checkpoint, open_backend(checkpoint, threads))


class Classifier:
    """Holds no state between calls, so threads may share one."""

    def __init__(self, checkpoint: Checkpoint, backend: Backend, reads_ahead: bool = False) -> None:
        self.checkpoint, self.backend, self._reads_ahead = checkpoint, backend, reads_ahead
        self.threshold: float = checkpoint.config["cry_threshold"]
        self._reasons = checkpoint.reasons
        self._reasons_proven = checkpoint.reasons_proven
        self._reason_thresholds: dict[str, float] = checkpoint.config["reason_thresholds"]

    def classify(self, audio: Any, sample_rate: float | None = None) -> Verdict:
        """The verdict on a file, or on an array or tensor with its `sample_rate`. Raises `AudioError` on bad audio."""
        if not isinstance(audio, str | os.PathLike):
            return self.judge(*self.score_blocks(array_blocks(audio, sample_rate)))
        recording = Recording(audio)
        verdict = self.judge(*self.score_blocks(self.read(recording)))
        verdict.path, verdict.warnings = os.fspath(audio), recording.warnings
        return verdict

    def read(self, recording: Recording) -> Iterable[Samples]:
        """The recording's blocks, decoded on another core if this classifier has one to spare."""
        return read_ahead(recording.blocks()) if self._reads_ahead else recording.blocks()

    def score_blocks(self, blocks: Iterable[Samples]) -> tuple[Samples, float]:
        """The logits of every window of a mono 16 kHz stream, and its length in seconds."""
        windower = Windower()
        parts = [self.score_windows(windows) for block in blocks if len(windows := windower.push(block))]
        if len(windows := windower.finish()):
            parts.append(self.score_windows(windows))
        return parts[0] if len(parts) == 1 else np.concatenate(parts), windower.samples / SAMPLE_RATE

    def score_windows(self, windows: Samples) -> Samples:
        """(windows, 16000) to (windows, labels). Column 0 is the log-odds against a cry."""
        return self.backend.score(windows)

    def pool(self, window_logits: Samples) -> Samples:
        return window_logits[0] if len(window_logits) == 1 else self.backend.pool(window_logits)

    def judge(self, window_logits: Samples, duration_s: float, threshold: float | None = None) -> Verdict:
        """The verdict on these windows, taken as one clip."""
        against_cry, *reason_logits = self.pool(window_logits).tolist()
        if math.isnan(against_cry):
            raise CheckpointError(f"the model in {self.checkpoint.folder} gives NaN scores: its weights are damaged")
        probability = cry_probability(against_cry)
        scores = dict(zip(self._reasons, map(math.exp, reason_logits), strict=True))
        crying = probability >= (self.threshold if threshold is None else threshold)
        reason = pick_reason(scores, self._reason_thresholds) if crying and self._reasons_proven else None
        return Verdict(None, duration_s, crying, probability, reason, scores, self._reasons_proven, [])


def cry_probability(against_cry: float) -> float:
    return 1 / (1 + math.exp(min(against_cry, 700)))


def pick_reason(scores: dict[str, float], thresholds: dict[str, float]) -> str | None:
    """The likeliest reason, if it is likely enough."""
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] >= thresholds.get(best, 0.5) else None
