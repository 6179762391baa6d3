"""Scores a stream window by window, and notes where its microphone was dead."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..audio import HOP_S, SAMPLE_RATE, WINDOW_S, Samples, Windower
from ..audio.silence import DeadStretches, is_flat
from ..errors import CheckpointError
from ..spans import Span
from .backends import Backend

NO_LOGITS = np.zeros((0, 0), np.float32)


class Scores(NamedTuple):
    window_logits: Samples
    duration_s: float
    dead: list[Span]


class WindowScorer:
    """One stream's state. Push mono 16 kHz float32 blocks, then call `finish`. Each returns (windows, labels)."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._windower, self._dead = backend, Windower(), DeadStretches()
        self._windows = 0

    @property
    def position_s(self) -> float:
        return self._windower.samples / SAMPLE_RATE

    @property
    def dead(self) -> list[Span]:
        return self._dead.within(self.position_s)

    def push(self, block: Samples) -> Samples:
        return self._score(self._windower.push(block))

    def finish(self) -> Samples:
        return self._score(self._windower.finish())

    def _score(self, windows: Samples) -> Samples:
        if not len(windows):
            return NO_LOGITS
        for index in range(len(windows)):
            if is_flat(windows[index]):
                end_s = min((self._windows + index) * HOP_S + WINDOW_S, self.position_s)
                self._dead.add(max(end_s - WINDOW_S, 0.0), end_s)
        self._windows += len(windows)
        logits = self._backend.score(windows)
        if math.isnan(logits.item(0)):  # NaN compares as no cry, which would pass for a quiet night
            raise CheckpointError("the model gives NaN scores: its weights are damaged")
        return logits


def score_blocks(backend: Backend, blocks: Iterable[Samples]) -> Scores:
    scorer = WindowScorer(backend)
    parts = [logits for block in blocks if len(logits := scorer.push(block))]
    if len(logits := scorer.finish()):
        parts.append(logits)
    return Scores(parts[0] if len(parts) == 1 else np.concatenate(parts), scorer.position_s, scorer.dead)
