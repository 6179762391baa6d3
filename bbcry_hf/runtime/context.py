"""Gives doubtful windows a second look, with the seconds before them. Crying has a rhythm that 1 s can't hold."""

import numpy as np

from ..audio import CONTEXT_SAMPLES, WINDOW_SAMPLES, Samples, Windows
from .backends import Engine


class WithContext:
    """`doubtful` bounds the log-odds that the context network would change, so the others cost nothing more."""

    def __init__(self, engine: Engine, doubtful: list[float]) -> None:
        self._engine, (self._low, self._high) = engine, doubtful

    def score(self, windows: Windows) -> Samples:
        logits = self._engine.score(windows)
        for row, heard in enumerate(windows):
            if len(heard) > WINDOW_SAMPLES and self._low < -logits.item(row, 0) < self._high:
                context = np.concatenate([np.zeros(CONTEXT_SAMPLES - len(heard), np.float32), heard])
                logits[row] = self._engine.reconsider(context[None], logits[row : row + 1])[0]
        return logits

    def embed(self, windows: Windows) -> Samples:
        return self._engine.embed(windows)
