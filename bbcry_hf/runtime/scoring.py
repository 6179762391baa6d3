"""Scores a stream window by window, and notes where its microphone was dead."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..audio import HOP_S, SAMPLE_RATE, WINDOW_S, WINDOW_SAMPLES, Samples, Windower, Windows
from ..audio.silence import DeadStretches, is_flat
from ..errors import CheckpointError
from ..spans import Span
from .backends import Backend
from .skipping import Skipper

NO_LOGITS = np.zeros((0, 0), np.float32)


class Scores(NamedTuple):
    window_logits: Samples
    duration_s: float
    dead: list[Span]


class WindowScorer:
    """One stream's state. Push mono 16 kHz float32 blocks, then call `finish`. Each returns (windows, labels).

    With the cry `threshold` in use, calm stretches take half the work or less. Without it, every window is scored.
    """

    def __init__(self, backend: Backend, threshold: float | None = None) -> None:
        self._backend, self._windower, self._dead = backend, Windower(), DeadStretches()
        self._skipper = Skipper(backend, threshold) if threshold else None
        self._windows = 0

    @property
    def position_s(self) -> float:
        return self._windower.samples / SAMPLE_RATE

    @property
    def dead(self) -> list[Span]:
        return self._dead.within(self.position_s)

    def push(self, block: Samples) -> Samples:
        return joined(self._score(self._windower.push(block)))

    def finish(self) -> Samples:
        runs = self._score(self._windower.finish())
        return joined(runs + self._skipper.finish() if self._skipper else runs)

    def _score(self, windows: Windows) -> list[Samples]:
        if not len(windows):
            return []
        for index, heard in enumerate(windows):
            if is_flat(heard[-WINDOW_SAMPLES:]):
                end_s = min((self._windows + index) * HOP_S + WINDOW_S, self.position_s)
                self._dead.add(max(end_s - WINDOW_S, 0.0), end_s)
        self._windows += len(windows)
        runs = self._skipper.push(windows) if self._skipper else [self._backend.score(windows)]
        for run in runs:  # NaN compares as no cry, which would pass for a quiet night
            if math.isnan(run.item(0) if len(run) == 1 else run.sum()):
                raise CheckpointError("the model gives NaN scores: its weights are damaged")
        return runs


def joined(runs: list[Samples]) -> Samples:
    return np.concatenate(runs) if len(runs) > 1 else runs[0] if runs else NO_LOGITS


def score_blocks(backend: Backend, blocks: Iterable[Samples], threshold: float | None = None) -> Scores:
    scorer = WindowScorer(backend, threshold)
    parts = [logits for block in blocks if len(logits := scorer.push(block))]
    if len(logits := scorer.finish()):
        parts.append(logits)
    return Scores(joined(parts), scorer.position_s, scorer.dead)
