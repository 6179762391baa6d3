"""Cuts a stream into the windows that the models score, the same however the stream arrives."""

from collections.abc import Sequence

import numpy as np

from .mono import SAMPLE_RATE, Samples

WINDOW_S, HOP_S = 1.0, 0.5
WINDOW_SAMPLES, HOP_SAMPLES = int(WINDOW_S * SAMPLE_RATE), int(HOP_S * SAMPLE_RATE)
CONTEXT_SAMPLES = 4 * SAMPLE_RATE

Windows = Sequence[Samples] | Samples
"""Each is the audio that ends with one window: its second, after as much of the 3 s before it as there is."""


class Windower:
    """Push blocks and get `Windows`, as views; window `i` starts at `i * HOP_S`."""

    def __init__(self) -> None:
        self.samples = 0
        self._next_end = WINDOW_SAMPLES
        self._recent = np.zeros(0, np.float32)

    def push(self, block: Samples) -> list[Samples]:
        audio = np.concatenate([self._recent, block])
        self.samples += len(block)
        self._recent = audio[-CONTEXT_SAMPLES:]
        ends = range(self._next_end - self.samples + len(audio), len(audio) + 1, HOP_SAMPLES)
        self._next_end += len(ends) * HOP_SAMPLES
        return [audio[max(end - CONTEXT_SAMPLES, 0) : end] for end in ends]

    def finish(self) -> list[Samples]:
        """The window that ends with the stream, unless one already does. A short stream is padded with its mean."""
        if 0 < self.samples < WINDOW_SAMPLES:
            return [np.pad(self._recent, (0, WINDOW_SAMPLES - self.samples), mode="mean")]
        return [self._recent] if self.samples % HOP_SAMPLES else []
