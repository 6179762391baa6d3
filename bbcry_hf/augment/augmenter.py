"""Draws augmented training windows. It never sees a label, so every class gets the same treatment."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft

from ..audio import SAMPLE_RATE, WINDOW_SAMPLES, Samples
from . import effects, synthetic
from .codecs import CODECS, Codec

RINGING = 9_600  # the 0.6 s before a window that rings on in a room
FFT_STEP = 640
SYNTHETIC_ROOMS, SYNTHETIC_NOISES = 200, 24


@dataclass(frozen=True)
class Augmentation:
    """The chance that a window gets each treatment, and the treatments' ranges."""

    room: float = 0.6
    noise: float = 0.65
    talk: float = 0.12
    noise_machine: float = 0.2
    hum: float = 0.05
    cheap_microphone: float = 0.3
    gain: float = 0.15
    onset: float = 0.1
    snr_db: tuple[float, float] = (-6.0, 20.0)
    speed: tuple[float, float] = (0.87, 1.17)
    eq_db: float = 5.0
    codecs: tuple[Codec, ...] = CODECS


class Augmenter:
    """Places a sound in a random scene.

    Args:
        rooms: Measured impulse responses; synthetic ones are added.
        noises: Cry-free recordings to lay underneath.
        talk: Speech and music, for a parent or a television.
    """

    def __init__(
        self,
        settings: Augmentation,
        rooms: Sequence[Samples] = (),
        noises: Sequence[np.ndarray] = (),
        talk: Sequence[np.ndarray] = (),
        seed: int = 0,
    ) -> None:
        rng = np.random.default_rng(seed)
        self.settings = settings
        self._responses = [synthetic.room(rng) for _ in range(SYNTHETIC_ROOMS)], rooms
        self._set_length(WINDOW_SAMPLES)
        self.machines = [synthetic.noise_machine(4 * SAMPLE_RATE, rng) for _ in range(SYNTHETIC_NOISES)]
        self.hums = [synthetic.hum(2 * SAMPLE_RATE, rng) for _ in range(SYNTHETIC_NOISES)]
        self.noises = noises or self.machines
        self.talk = talk

    def of_length(self, samples: int) -> Self:
        """A copy that also draws what came before each window, up to this length in all."""
        longer = copy.copy(self)
        longer._set_length(samples)
        return longer

    def _set_length(self, samples: int) -> None:
        self.samples, self.span = samples, fast_length((samples + RINGING) // FFT_STEP)
        made, measured = ([room_spectrum(room, self.span) for room in rooms] for rooms in self._responses)
        self.made_rooms, self.rooms = made, measured or made

    def __call__(self, clip: np.ndarray, rng: np.random.Generator, speed: float = 1.0) -> Samples:
        """One window of `clip`, played at about `speed`."""
        settings, bins, last_second = self.settings, self.span // 2 + 1, WINDOW_SAMPLES / self.span
        speed *= rng.uniform(*settings.speed)
        span = loud_span(clip, fast_length(round(self.span * speed / FFT_STEP)), last_second, rng)
        if rng.random() < settings.onset:  # a sound that starts or ends inside the window
            cut = int(len(span) * last_second * rng.uniform(0.05, 0.4))
            span[np.s_[-cut:] if rng.random() < 0.5 else np.s_[: int(len(span) * (1 - last_second)) + cut]] = 0

        # Taking a longer or shorter span's spectrum as this span's is what changes the speed.
        spectrum = fft.rfft(span)[:bins]
        is_cheap = rng.random() < settings.cheap_microphone
        spectrum *= effects.random_response(bins, rng, settings.eq_db, is_cheap)[: len(spectrum)]
        if rng.random() < settings.room:
            spectrum *= pick(self.rooms if rng.random() < 0.5 else self.made_rooms, rng)[: len(spectrum)]
        window = fft.irfft(spectrum, self.span)[-self.samples :]

        level, (low_db, high_db) = effects.rms(window[-WINDOW_SAMPLES:]), settings.snr_db
        for chance, sounds, least_db in (
            (settings.noise, self.noises, low_db),
            (settings.talk, self.talk, low_db + 3),
            (settings.noise_machine, self.machines, low_db + 3),
            (settings.hum, self.hums, low_db),
        ):
            if len(sounds) and rng.random() < chance:
                snr_db = rng.triangular(least_db, least_db + (high_db - least_db) / 5, high_db)
                window = effects.mix(window, self.background(pick(sounds, rng), rng), snr_db, level)
        if rng.random() < settings.gain:
            loud = rng.random() < 0.6
            window = (
                effects.overdriven(window, rng.uniform(2, 15)) if loud else effects.quantised(window, rng.uniform(4, 8))
            )
        return window / np.float32(max(np.abs(window).max(), 1e-6))

    def background(self, sound: np.ndarray, rng: np.random.Generator) -> Samples:
        """A stretch of `sound`, at another speed and colour, so that a few noises stand for many."""
        length, bins = fast_length(int(self.samples / FFT_STEP * rng.uniform(0.7, 1.35))), self.samples // 2 + 1
        spectrum = fft.rfft(effects.looped(sound, int(rng.integers(len(sound))), length))[:bins]
        spectrum *= effects.random_response(bins, rng, self.settings.eq_db)[: len(spectrum)]
        return fft.irfft(spectrum, self.samples)


def fast_length(steps: int) -> int:
    return int(fft.next_fast_len(steps, real=True)) * FFT_STEP


def pick(options: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    return options[int(rng.integers(len(options)))]


def room_spectrum(room: Samples, span: int) -> np.ndarray:
    response = room[:RINGING]
    return fft.rfft(response / np.linalg.norm(response), span)


def loud_span(clip: np.ndarray, length: int, last_second: float, rng: np.random.Generator) -> Samples:
    """A stretch whose last second (this share) is the louder of a few: a cry's label is not true of its pauses."""
    window = round(length * last_second)
    spare = len(clip) - window
    starts = rng.integers(min(spare, 0), max(spare, 0) + 1, rng.integers(2, 4))
    start = max(starts, key=lambda at: np.abs(clip[max(at, 0) : at + window : 16], dtype=np.float32).sum())
    first = int(start) + window - length
    span = np.zeros(length, np.float32)
    part = clip[max(first, 0) : first + length]
    span[max(-first, 0) : max(-first, 0) + len(part)] = part
    return span
