"""Cuts a stream into the windows that the models score, the same however the stream arrives."""

import numpy as np

from .mono import SAMPLE_RATE, Samples

WINDOW_S, HOP_S = 1.0, 0.5
WINDOW_SAMPLES, HOP_SAMPLES = int(WINDOW_S * SAMPLE_RATE), int(HOP_S * SAMPLE_RATE)
NO_WINDOWS = np.zeros((0, WINDOW_SAMPLES), np.float32)


class Windower:
    """Push blocks and get (windows, 16000) views; window `i` starts at `i * HOP_S`."""

    def __init__(self) -> None:
        self.samples = 0
        self.windows = 0
        self._recent = NO_WINDOWS.ravel()

    def push(self, block: Samples) -> Samples:
        audio = np.concatenate([self._recent, block])
        self.samples += len(block)
        self._recent = audio[-WINDOW_SAMPLES:]
        pending = self.samples - self.windows * HOP_SAMPLES
        if pending < WINDOW_SAMPLES:
            return NO_WINDOWS
        count = (pending - WINDOW_SAMPLES) // HOP_SAMPLES + 1
        self.windows += count
        size = audio.itemsize  # NumPy's sliding_window_view makes the same view, in a tenth of a window's scoring time
        return np.ndarray(
            (count, WINDOW_SAMPLES), np.float32, audio, (len(audio) - pending) * size, (HOP_SAMPLES * size, size)
        )

    def finish(self) -> Samples:
        """The window that ends with the stream, unless one already does. A short stream is padded with its mean."""
        if 0 < self.samples < WINDOW_SAMPLES:
            return np.pad(self._recent, (0, WINDOW_SAMPLES - self.samples), mode="mean")[None]
        return self._recent[None] if self.samples % HOP_SAMPLES else NO_WINDOWS
