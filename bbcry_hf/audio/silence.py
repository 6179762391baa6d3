"""The one rule for a dead microphone: samples that don't move for 6 s, or for all of a shorter recording."""

import numpy as np

from ..spans import Span
from .mono import Samples

DEAD_AFTER_S = 6.0
FLAT = 1e-7  # below one step of 24-bit audio: a live microphone always has more noise than this
RIPPLE = 1e-5  # of a stuck level: what resampling adds to it


def is_flat(samples: Samples) -> bool:
    first = samples.item(0)
    limit = FLAT + RIPPLE * abs(first)
    # Two samples settle nearly every call, in a twentieth of the time.
    return abs(samples.item(len(samples) // 2) - first) <= limit and float(np.ptp(samples)) <= limit


class DeadStretches:
    """Gathers a stream's flat windows into the stretches that count as not heard."""

    def __init__(self) -> None:
        self._spans: list[Span] = []

    def add(self, start_s: float, end_s: float) -> None:
        """Takes the next flat window."""
        if self._spans:
            last_start_s, last_end_s = self._spans[-1]
            if start_s <= last_end_s:
                start_s = last_start_s
                self._spans.pop()
            elif last_end_s - last_start_s < DEAD_AFTER_S:
                self._spans.pop()
        self._spans.append((start_s, end_s))

    def within(self, duration_s: float) -> list[Span]:
        """The stretches, given how long the stream has lasted."""
        return [span for span in self._spans if span[1] - span[0] >= min(DEAD_AFTER_S, duration_s)]
