"""Audio that is already in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..errors import AudioError
from .mono import MonoResampler, Samples, check_duration

BLOCK_SAMPLES = 1 << 18


def array_blocks(audio: Any, sample_rate: float | None) -> Iterator[Samples]:
    """Mono 16 kHz blocks of an array or tensor: (samples), (samples, channels) or (channels, samples)."""
    if sample_rate is None:
        raise AudioError("an array needs its rate: pass sample_rate=")
    channels = as_channels(audio)
    resampler = MonoResampler(sample_rate, len(channels))
    check_duration(channels.shape[1] / sample_rate)
    for start in range(0, channels.shape[1], BLOCK_SAMPLES):
        yield resampler.push(as_float(channels[:, start : start + BLOCK_SAMPLES]))
    if len(tail := resampler.finish()):
        yield tail


def to_waveform(audio: Any, sample_rate: float) -> Samples:
    """A whole array as mono float32 at 16 kHz."""
    return np.concatenate(list(array_blocks(audio, sample_rate)))


def as_channels(audio: Any) -> np.ndarray:
    if hasattr(audio, "detach"):  # a torch tensor, perhaps on a GPU or in a type that NumPy lacks
        audio = audio.detach().cpu()
        audio = audio.float() if audio.is_floating_point() else audio
    array = np.asarray(audio)
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
        raise AudioError(f"audio must be a path, or numbers in 1 or 2 dimensions, not {array.dtype} in {array.ndim}")
    if not array.size:
        raise AudioError("the array holds no samples")
    if array.ndim == 1:
        return array[None]
    return array.T if array.shape[0] > array.shape[1] else array


def as_float(samples: np.ndarray) -> Samples:
    if samples.dtype.kind == "f":
        return samples.astype(np.float32, copy=False)
    # Python's own ints arrive as int64; no recorder writes them, so they are taken as 32-bit samples.
    full_scale = 2.0 ** (min(8 * samples.itemsize, 32) - 1)
    scaled = np.multiply(samples, 1 / full_scale, dtype=np.float32)
    return scaled - 1 if samples.dtype.kind == "u" else scaled
