"""Audio that is already in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..errors import AudioError
from .mono import MonoResampler, Samples, check_duration

BLOCK_SAMPLES = 1 << 18


class ArrayConverter:
    """Turns a stream's arrays, of any type, layout and rate, into mono 16 kHz blocks."""

    def __init__(self) -> None:
        self._resampler: MonoResampler | None = None
        self._format: tuple[float, int] | None = None
        self._channel_axis = 0

    def push(self, array: np.ndarray, sample_rate: float) -> Iterator[Samples]:
        channels = self._channels_first(array)
        if self._resampler is None or self._format != (sample_rate, len(channels)):
            resampler = MonoResampler(sample_rate, len(channels))
            yield from self.finish()
            self._resampler, self._format = resampler, (sample_rate, len(channels))
        check_duration(channels.shape[1] / sample_rate)
        for start in range(0, channels.shape[1], BLOCK_SAMPLES):
            yield self._resampler.push(as_float(channels[:, start : start + BLOCK_SAMPLES]))

    def finish(self) -> Iterator[Samples]:
        resampler, self._resampler = self._resampler, None
        if resampler is not None and len(tail := resampler.finish()):
            yield tail

    def _channels_first(self, array: np.ndarray) -> np.ndarray:
        """The shorter axis holds the channels. A stream's last block may be shorter still, so its layout is kept."""
        if array.ndim == 1:
            return array[None]
        if self._format is None or array.shape[self._channel_axis] != self._format[1]:
            self._channel_axis = int(array.shape[0] > array.shape[1])
        return array.T if self._channel_axis else array


def array_blocks(audio: Any, sample_rate: float | None) -> Iterator[Samples]:
    """Mono 16 kHz blocks of an array or tensor: (samples), (samples, channels) or (channels, samples)."""
    array = as_array(audio)
    if sample_rate is None:
        raise AudioError("an array needs its rate: pass sample_rate=")
    if not array.size:
        raise AudioError("the array holds no samples")
    converter = ArrayConverter()
    yield from converter.push(array, sample_rate)
    yield from converter.finish()


def to_waveform(audio: Any, sample_rate: float) -> Samples:
    """A whole array as mono float32 at 16 kHz."""
    return np.concatenate(list(array_blocks(audio, sample_rate)))


def as_array(audio: Any) -> np.ndarray:
    if hasattr(audio, "detach"):  # a torch tensor, perhaps on a GPU or in a type that NumPy lacks
        audio = audio.detach().cpu()
        audio = audio.float() if audio.is_floating_point() else audio
    if isinstance(audio, bytearray | memoryview):  # NumPy would take each byte for a sample
        audio = bytes(audio)
    try:
        array = np.asarray(audio)
    except ValueError as error:
        raise AudioError("audio must be a path or one array, not parts of several shapes") from error
    if array.dtype.kind not in "fiu":
        raise AudioError(f"audio must be a path or an array of real numbers, not {describe(audio)}")
    if array.ndim not in (1, 2):
        raise AudioError(f"audio must have 1 or 2 dimensions, not {array.ndim}")
    return array


def describe(audio: Any) -> str:
    return str(getattr(audio, "dtype", type(audio).__name__))


def as_float(samples: np.ndarray) -> Samples:
    if samples.dtype.kind == "f":
        return samples.astype(np.float32, copy=False)
    # Python's own ints arrive as int64. No recorder writes those, so they are taken as 16-bit samples.
    full_scale = 2.0**15 if samples.itemsize == 8 else 2.0 ** (8 * samples.itemsize - 1)
    scaled = np.multiply(samples, 1 / full_scale, dtype=np.float32)
    return scaled - 1 if samples.dtype.kind == "u" else scaled
