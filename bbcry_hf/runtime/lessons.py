"""What a home's marks do: a window that is unusually like a marked false alarm counts as less of a cry."""

from collections.abc import Sequence

import numpy as np

from ..audio import Samples, Windows
from ..errors import BbcryError
from .backends import Backend
from .decision import log_odds
from .home import Mark
from .known_cries import KnownCries
from .numpy_pooling import HYSTERESIS

# These were chosen on validation and `tune` audio.
SHRINKAGE = 3.0  # added to each variance before whitening: only the ways in which cries differ most are played down
UNUSUAL = 2.0  # standard deviations of the known cries' own likeness to the marks
SLOPE = 2.0  # log-odds for each further standard deviation
SAFE_PERCENTILE = 40  # no marks can silence a cry that scores above this percentile of the known ones
BENEFIT_OF_DOUBT = 0.05  # in cosine: a window that is about as like the home's own crying is left alone


def safe_level(cries: KnownCries, threshold: float) -> float:
    """The log-odds from which a sound is out of teaching's reach."""
    levels, limit = cries.log_odds.mean(1), log_odds(threshold)
    found = levels[levels >= limit]
    return float(np.percentile(found, SAFE_PERCENTILE)) if len(found) else limit


class Lessons:
    """Needs at least one mark that is not crying."""

    def __init__(self, cries: KnownCries, marks: Sequence[Mark], threshold: float) -> None:
        self._mean, spread = cries.mean_and_spread()
        if any(len(sound) != 2 * len(spread) for mark in marks for sound in mark.sounds):
            raise BbcryError("the calibration's marks are damaged")
        standard = cries.vectors.reshape(-1, len(spread)) - self._mean
        standard /= spread
        covariance = standard.T @ standard / len(standard) + SHRINKAGE * np.eye(len(spread), dtype=np.float32)
        del standard  # a monitor keeps whatever memory it once needed
        self._whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T / spread[:, None]
        false_alarms, own_cries = (
            [vector for mark in marks if mark.crying == crying for vector in mark.vectors()] for crying in (False, True)
        )
        self._marked = self._directions(np.stack(false_alarms + own_cries))
        self._false_alarm_count = len(false_alarms)
        usual = np.stack([self._likeness(cry)[0] for cry in cries.vectors])
        self._usual, self._deviation = float(usual.mean()), float(usual.std()) + 1e-6
        self._max_penalty = safe_level(cries, threshold) - log_odds(threshold)

    def penalties(self, vectors: Samples) -> np.ndarray:
        """The log-odds to take off each window."""
        to_false_alarm, to_own_cry = self._likeness(vectors)
        unusual = (to_false_alarm - self._usual) / self._deviation - UNUSUAL
        return np.clip(SLOPE * unusual, 0, self._max_penalty) * (to_false_alarm > to_own_cry + BENEFIT_OF_DOUBT)

    def _directions(self, vectors: Samples) -> np.ndarray:
        whitened = (vectors - self._mean) @ self._whitening
        return whitened / (np.linalg.norm(whitened, axis=-1, keepdims=True) + 1e-9)

    def _likeness(self, vectors: Samples) -> tuple[Samples, Samples]:
        """The cosine to the nearest false alarm, and to the nearest of the home's own cries."""
        cosines, count = self._directions(vectors) @ self._marked.T, self._false_alarm_count
        return cosines[..., :count].max(-1), cosines[..., count:].max(-1, initial=-1)


def suspicious(window_logits: Samples, threshold: float) -> np.ndarray:
    """The rows that could keep an episode going."""
    return np.flatnonzero(-window_logits[:, 0] >= log_odds(threshold) - HYSTERESIS)


class TaughtBackend:
    """Looks twice only at suspicious windows, so a quiet night costs nothing more."""

    def __init__(self, backend: Backend, lessons: Lessons, threshold: float) -> None:
        self._backend, self._lessons, self._threshold = backend, lessons, threshold

    def score(self, windows: Windows) -> Samples:
        logits = self._backend.score(windows)
        for row in suspicious(logits, self._threshold):  # one by one, so that blocks can't change the rounding
            logits[row, 0] += self._lessons.penalties(self._backend.embed(windows[row : row + 1]))[0]
        return logits

    def embed(self, windows: Windows) -> Samples:
        return self._backend.embed(windows)
