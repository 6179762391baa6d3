"""Synthetic rooms, noises and tonal sounds that are not cries. None of it supports an accuracy claim."""

import numpy as np
from scipy import fft

from ..audio import SAMPLE_RATE, Samples
from .effects import filtered, rms


def seconds(length: int) -> np.ndarray:
    return np.arange(length) / SAMPLE_RATE


def room(rng: np.random.Generator) -> Samples:
    """An impulse response: the direct sound, then noise that dies away, sooner in the treble."""
    time = seconds(SAMPLE_RATE)
    decay_s = rng.uniform(0.15, 1.3)
    tails = [
        filtered(rng.standard_normal(SAMPLE_RATE, np.float32), rng, 5) * 10 ** (-3 * time / (decay_s * share))
        for share in (1.0, 0.6)
    ]
    response = np.sum(tails, axis=0) * (time > rng.uniform(0.002, 0.015))
    response[0] = np.linalg.norm(response) * 10 ** (rng.uniform(-15, 6) / 20)
    return response.astype(np.float32)


def noise_machine(length: int, rng: np.random.Generator) -> Samples:
    """Steady noise, anywhere from white through pink to brown."""
    spectrum = fft.rfft(rng.standard_normal(length, np.float32))
    slope = np.maximum(fft.rfftfreq(length, 1 / SAMPLE_RATE), 60) ** -rng.uniform(0, 1)
    return fft.irfft(spectrum * slope, length).astype(np.float32)


def hum(length: int, rng: np.random.Generator) -> Samples:
    """Mains hum and its buzz."""
    return harmonics(np.full(length, rng.choice([50.0, 60.0, 100.0, 120.0])), rng.uniform(0.7, 2), rng)


def harmonics(pitch_hz: np.ndarray, roll_off: float, rng: np.random.Generator) -> Samples:
    phase = 2 * np.pi * (np.cumsum(pitch_hz) / SAMPLE_RATE % 1).astype(np.float32)
    audio = np.zeros(len(phase), np.float32)
    for order in range(1, min(int(7000 / pitch_hz.max()), 24) + 1):
        audio += np.sin(order * phase) * np.float32(rng.uniform(0.2, 1) * order**-roll_off)
    return audio


def tonal_sound(length: int, rng: np.random.Generator) -> Samples:
    """A siren, an alarm, a squeaking hinge, a tune or a motor: pitched like a cry, and not one."""
    time = seconds(length)
    pitch = np.exp(rng.uniform(np.log(220), np.log(1500)))
    cycle = time * np.exp(rng.uniform(np.log(0.3), np.log(6)))
    envelope = np.ones(length)
    match rng.choice(["siren", "alarm", "squeak", "tune", "motor"]):
        case "siren":
            octaves = rng.uniform(0.1, 0.6) * (np.sin(2 * np.pi * cycle) if rng.random() < 0.5 else 2 * (cycle % 1) - 1)
        case "alarm":
            octaves = rng.uniform(0, 0.5) * (cycle % 2 < 1)
            envelope = 1.0 * (cycle % 1 < rng.uniform(0.3, 1))
        case "squeak":
            octaves = np.interp(time, np.linspace(0, time[-1], 60), np.cumsum(rng.normal(0, 0.1, 60))).clip(-1, 1)
            envelope = np.maximum(np.sin(2 * np.pi * cycle), 0) ** 2
        case "tune":
            notes = rng.integers(-7, 8, int(cycle[-1]) + 1)[cycle.astype(int)]
            octaves = notes / 12 + rng.uniform(0, 0.04) * np.sin(2 * np.pi * rng.uniform(4, 7) * time)
            envelope = np.exp(-rng.uniform(0, 5) * (cycle % 1))
        case _:
            octaves = rng.uniform(-1, 0.5) * np.exp(-cycle / 3)
    tone = filtered((harmonics(pitch * 2**octaves, rng.uniform(0.3, 2.5), rng) * envelope).astype(np.float32), rng, 10)
    return tone + noise_machine(length, rng) * np.float32(rms(tone) * rng.uniform(0, 0.5))
