"""Recognises a recording by its sound, after it has been renamed, cut, turned down or saved in another format.

After Haitsma and Kalker (2002): each frame is 32 bits, which say whether the contrast between neighbouring bands has
risen or fallen since the frame before. A copy shares most of its bits, and anything else about half.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from ..audio import SAMPLE_RATE, Samples

FFT_SAMPLES, HOP_SAMPLES = 1024, 256
STRIDE = 8  # a known clip keeps one frame in eight (128 ms), and a new one is tried at every offset
SMOOTHING = np.hanning(2 * STRIDE + 1).astype(np.float32)
BAND_EDGES = np.round(np.geomspace(300, 3000, 34) * FFT_SAMPLES / SAMPLE_RATE).astype(int)  # what a phone line keeps
TAPER = np.hanning(FFT_SAMPLES).astype(np.float32)
FAINT = 10**-3.5  # of the loudest frame nearby: a codec leaves little of anything fainter
NEARBY_FRAMES = 250
FRAMES_AT_A_TIME = 4096
COMPARED = np.arange(-12, 12)  # known frames around one that matches: 3 s
MAX_ALIKE = 32  # a half-frame that is commoner than this is a kind of sound, and no one recording
# Among 7 hours of cries and other sounds, unrelated stretches reach 9 standard deviations, with a sixth of bits wrong.
MIN_SIGMAS = 10.5
MIN_SIGMAS_IF_CLEAN, CLEAN_WRONG_BITS = 7.5, 0.08


def frame_codes(audio: Samples) -> np.ndarray:
    """32 bits for every 16 ms; 0 where it is too faint to tell."""
    audio = np.pad(audio - audio.mean(), FFT_SAMPLES // 2)
    frames = sliding_window_view(audio, FFT_SAMPLES)[::HOP_SAMPLES]
    starts = range(0, len(frames), FRAMES_AT_A_TIME)
    energy = np.concatenate([band_energy(frames[start : start + FRAMES_AT_A_TIME]) for start in starts])
    energy = ndimage.convolve1d(energy, SMOOTHING, axis=0, mode="constant")
    loudness = energy.sum(1)
    audible = loudness > FAINT * ndimage.maximum_filter1d(loudness, NEARBY_FRAMES)
    contrast = np.diff(np.log(energy + 1e-30), axis=1)
    bits = (contrast[STRIDE:] > contrast[:-STRIDE]) & (audible[STRIDE:] & audible[:-STRIDE])[:, None]
    return np.packbits(bits, axis=1).view("<u4")[:, 0]


def band_energy(frames: Samples) -> np.ndarray:
    spectrum = fft.rfft(frames * TAPER)[:, : BAND_EDGES[-1]]
    return np.add.reduceat(spectrum.real**2 + spectrum.imag**2, BAND_EDGES[:-1], axis=1)


@dataclass(frozen=True)
class Fingerprints:
    """The frames of many clips, end to end with a gap between them. No audio can be made from them."""

    codes: np.ndarray

    @classmethod
    def of(cls, clips: Iterable[Samples]) -> Self:
        gap = np.zeros(len(COMPARED) // 2, "<u4")
        parts = [gap]
        for audio in clips:
            parts += [frame_codes(audio)[::STRIDE], gap]
        return cls(np.concatenate(parts))

    def hold(self, audio: Samples) -> bool:
        """Whether some stretch of this audio, of about a second or more, is among the clips."""
        margin = STRIDE * len(COMPARED)
        codes = np.pad(frame_codes(audio), margin)
        for start in range(margin, len(codes) - margin, FRAMES_AT_A_TIME):
            own, known = self._candidates(codes[start : start + FRAMES_AT_A_TIME])
            ours, theirs = codes[start + own[:, None] + STRIDE * COMPARED], self.codes[known[:, None] + COMPARED]
            if are_alike(ours, theirs).any():
                return True
        return False

    def _candidates(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of frames, one of these and one known, that agree in their upper or lower 16 bits."""
        keys, places = self._index
        own = np.flatnonzero(codes)
        wanted = half_keys(codes[own])
        first = np.searchsorted(keys, wanted)
        counts = np.searchsorted(keys, wanted, "right") - first
        counts[counts > MAX_ALIKE] = 0
        ranks = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        return np.repeat(np.tile(own, 2), counts), places[np.repeat(first, counts) + ranks]

    @cached_property
    def _index(self) -> tuple[np.ndarray, np.ndarray]:
        places = np.flatnonzero(self.codes)
        keys = half_keys(self.codes[places])
        order = np.argsort(keys)
        return keys[order], np.tile(places, 2)[order]


def half_keys(codes: np.ndarray) -> np.ndarray:
    return np.concatenate([codes & 0xFFFF, codes >> 16 | 0x10000])


def are_alike(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Whether each pair of rows shares more bits than chance would give."""
    audible = (ours != 0) & (theirs != 0)
    bits = 32.0 * audible.sum(1)
    wrong = (np.bitwise_count(ours ^ theirs) * audible).sum(1)
    sigmas = (bits - 2 * wrong) / np.sqrt(bits)
    return sigmas >= np.where(wrong <= CLEAN_WRONG_BITS * bits, MIN_SIGMAS_IF_CLEAN, MIN_SIGMAS)
