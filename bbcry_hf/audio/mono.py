"""Turns audio of any rate and channel count into the mono 16 kHz that the models hear."""

import math
import weakref

import numpy as np
import numpy.typing as npt
import soxr

from ..errors import AudioError, TooLongError

Samples = npt.NDArray[np.float32]

SAMPLE_RATE = 16_000
MIN_RATE, MAX_RATE = 4_000, 384_000
MAX_CHANNELS = 32
MAX_DURATION_S = 7 * 24 * 3600
MAX_ENERGY = 1e28  # far above unscaled 32-bit samples, and below what overflows a float32 spectrum
OPPOSITE_PHASE = -0.5  # correlation with the loudest channel


def check_format(sample_rate: float, channels: int) -> None:
    if not isinstance(sample_rate, int | float | np.integer | np.floating):
        raise AudioError(f"the sample rate must be a number, not {sample_rate!r}")
    if not MIN_RATE <= sample_rate <= MAX_RATE:
        raise AudioError(f"a sample rate of {sample_rate:g} Hz is outside the limits ({MIN_RATE} to {MAX_RATE} Hz)")
    if not 1 <= channels <= MAX_CHANNELS:
        raise AudioError(f"{channels} channels are outside the limits (1 to {MAX_CHANNELS})")


def check_duration(duration_s: float, limit_s: float = MAX_DURATION_S) -> None:
    if duration_s > limit_s + 1:  # a codec pads a recording of exactly the limit
        limit = f"{limit_s / 3600:g} hours" if limit_s > 3600 else f"{limit_s / 60:g} minutes"
        raise TooLongError(f"the audio is longer than the limit of {limit}")


def check_values(samples: Samples) -> None:
    flat = samples.ravel(order="K")
    energy = float(np.vdot(flat, flat))  # one fast pass finds NaN, infinity and absurd values alike
    if math.isnan(energy):
        raise AudioError("the audio holds NaN samples")
    if energy > MAX_ENERGY:
        raise AudioError("the audio holds infinite or absurdly large samples")


class MonoResampler:
    """One stream's state: push (channels, samples) blocks, then call `finish`."""

    def __init__(self, sample_rate: float, channels: int) -> None:
        check_format(sample_rate, channels)
        self._resampler = (
            None if sample_rate == SAMPLE_RATE else soxr.ResampleStream(float(sample_rate), SAMPLE_RATE, 1)
        )
        if self._resampler is not None:  # one that a blocked thread still holds at exit would print a page of warnings
            weakref.finalize(self, vars(self._resampler).clear)
        self._covariance = np.zeros((channels, channels)) if channels > 1 else None

    def push(self, block: Samples) -> Samples:
        check_values(block)
        mono = self._mix(block)
        return mono if self._resampler is None else self._resampler.resample_chunk(np.ascontiguousarray(mono))

    def finish(self) -> Samples:
        nothing = np.zeros(0, np.float32)
        return nothing if self._resampler is None else self._resampler.resample_chunk(nothing, last=True)

    def _mix(self, block: Samples) -> Samples:
        """The mean of the channels, with any that is wired in opposite phase flipped so that it can't cancel."""
        if self._covariance is None or not block.size:
            return block[0]
        centred = block - block.mean(axis=1, keepdims=True)
        self._covariance += centred @ centred.T
        power = self._covariance.diagonal()
        loudest = power.argmax()
        opposite = self._covariance[loudest] < OPPOSITE_PHASE * np.sqrt(power * power[loudest])
        signs = np.where(opposite == opposite[0], 1, -1)
        return (signs / len(block)).astype(np.float32) @ block
