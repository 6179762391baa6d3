"""What a room, its noise and a microphone do to a sound. Training and the robustness tests share these."""

import numpy as np
from scipy import fft, signal

from ..audio import SAMPLE_RATE, Samples

RESPONSE_STEP = 16  # bins that share a gain: a few Hz, and far cheaper than one gain each


def rms(audio: Samples) -> float:
    return float(np.sqrt(np.dot(audio, audio) / len(audio))) + 1e-9


def mix(audio: Samples, noise: Samples, snr_db: float, level: float | None = None) -> Samples:
    """Adds `noise`, `snr_db` below `level`, which is by default the audio's own RMS."""
    return audio + noise * np.float32((level or rms(audio)) / rms(noise) * 10 ** (-snr_db / 20))


def looped(audio: np.ndarray, start: int, length: int) -> Samples:
    start %= len(audio)
    if start + length > len(audio):
        audio = np.tile(audio, (start + length) // len(audio) + 1)
    return audio[start : start + length].astype(np.float32)


def reverberate(audio: Samples, room: Samples) -> Samples:
    """Convolves with the first second of an impulse response, and cuts to the old length."""
    return signal.fftconvolve(audio, room[:SAMPLE_RATE])[: len(audio)]


def random_response(bins: int, rng: np.random.Generator, depth_db: float, cheap: bool = False) -> Samples:
    """A smooth random gain for each bin of a spectrum. A cheap microphone also loses the bass and the treble."""
    knots_hz = np.array([0, 120, 250, 400, 600, 850, 1200, 1600, 2100, 2700, 3300, 3900, 8000])
    gains_db = rng.normal(0, depth_db / 2, len(knots_hz)) + rng.normal(0, depth_db) * np.linspace(-1, 1, len(knots_hz))
    if cheap:
        gains_db -= 30 * np.maximum(1 - knots_hz / rng.uniform(200, 700), 0)
        gains_db -= np.maximum(knots_hz - rng.uniform(2300, 3800), 0) / 40
    coarse = np.interp(np.arange(0, bins, RESPONSE_STEP), knots_hz * (bins / knots_hz[-1]), gains_db)
    return np.repeat((10 ** (coarse / 20)).astype(np.float32), RESPONSE_STEP)[:bins]


def filtered(audio: Samples, rng: np.random.Generator, depth_db: float, cheap: bool = False) -> Samples:
    spectrum = fft.rfft(audio)
    return fft.irfft(spectrum * random_response(len(spectrum), rng, depth_db, cheap), len(audio))


def overdriven(audio: Samples, gain_db: float) -> Samples:
    """Gain into a converter that clips at the audio's old peak."""
    peak = np.abs(audio).max()
    return np.clip(audio * np.float32(10 ** (gain_db / 20)), -peak, peak)


def quantised(audio: Samples, bits: float) -> Samples:
    """Too little gain: the audio's peak uses only this many bits."""
    step = np.float32(max(np.abs(audio).max(), 1e-9) / 2 ** (bits - 1))
    return np.round(audio / step) * step
