"""Spares the model most of a calm night, and still hears every sample of it."""

import numpy as np

from ..audio import Samples, Windows
from .backends import Backend
from .decision import log_odds
from .numpy_pooling import HYSTERESIS, RECENT_WINDOWS
from .steadiness import SteadySound

CALM_MARGIN = 0.5  # log-odds below what could keep an episode going


class Skipper:
    """After 10 s with nothing like crying, every other window waits for the next, which shares its second half.

    If that one is calm too, the waiting window gets the mean of its neighbours' logits. Otherwise it is scored.
    The next one is not scored either while it is the same steady sound as the last that was.
    """

    def __init__(self, backend: Backend, threshold: float) -> None:
        self._backend, self._calm_below = backend, log_odds(threshold) - HYSTERESIS - CALM_MARGIN
        self._calm_windows = 0
        self._waiting: Windows | None = None
        self._latest = np.zeros(0, np.float32)
        self._calm_sound = SteadySound()

    def push(self, windows: Windows) -> list[Samples]:
        """Runs of logits, in the windows' order. The last window's may come with the next call."""
        runs = []
        while len(windows):
            count = max(RECENT_WINDOWS - self._calm_windows, 1)  # none of these can be skipped
            if self._waiting is None and self._calm_windows >= RECENT_WINDOWS:
                self._waiting = windows[:1]
            else:
                runs += self._score(windows[:count])
            windows = windows[count:]
        return runs

    def finish(self) -> list[Samples]:
        waiting, self._waiting = self._waiting, None
        return [] if waiting is None else [self._backend.score(waiting)]

    def _score(self, windows: Windows) -> list[Samples]:
        is_the_same = self._waiting is not None and self._calm_sound.goes_on(windows[0])
        logits = self._latest if is_the_same else self._backend.score(windows)
        for against_cry in logits[:, 0].tolist():
            self._calm_windows = self._calm_windows + 1 if -against_cry < self._calm_below else 0
        if not self._calm_windows:
            self._calm_sound.forget()
        before = [(self._latest + logits) / 2] if self._waiting is not None and self._calm_windows else self.finish()
        self._waiting, self._latest = None, logits[-1:]
        return [*before, logits]
