"""A clip as a picture, and as sound that any browser can play."""

import base64
import io

import numpy as np
from PIL import Image

from ..audio import HOP_S, SAMPLE_RATE, Samples
from ..audio.encoding import encode

FRAME_SAMPLES, TOP_HZ, MAX_COLUMNS, RANGE_DB = 512, 4000, 700, 60
PALETTE = np.array([[16, 22, 38], [44, 62, 110], [96, 140, 176], [236, 240, 224]])


def marks(crying: np.ndarray, duration_s: float) -> list[tuple[float, float]]:
    """Each run of crying windows: its start and length, in percent of the clip."""
    edges = np.flatnonzero(np.diff(crying, prepend=False, append=False))
    times = (
        np.where(edges == 0, 0, np.where(edges == len(crying), duration_s, (edges + 0.5) * HOP_S)) * 100 / duration_s
    )
    return [(start, end - start) for start, end in times.reshape(-1, 2).tolist()]


def spectrogram(waveform: Samples) -> str:
    """A PNG, in base64."""
    waveform = np.pad(waveform, (0, max(FRAME_SAMPLES - len(waveform), 0)))
    frames = np.lib.stride_tricks.sliding_window_view(waveform, FRAME_SAMPLES)[:: max(len(waveform) // MAX_COLUMNS, 64)]
    spectrum = np.abs(np.fft.rfft(frames * np.hanning(FRAME_SAMPLES)))[:, 2 : TOP_HZ * FRAME_SAMPLES // SAMPLE_RATE]
    levels = 1 + 20 * np.log10(spectrum / max(spectrum.max(), 1e-9) + 1e-9) / RANGE_DB
    image = Image.fromarray((levels.clip(0, 1).T[::-1] * 63).astype(np.uint8))
    steps = np.linspace(0, len(PALETTE) - 1, 64)
    image.putpalette(
        np.stack([np.interp(steps, range(len(PALETTE)), shade) for shade in PALETTE.T], 1).astype(np.uint8).tobytes()
    )
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return base64.b64encode(buffer.getvalue()).decode()


def playable(waveform: Samples) -> str:
    """An MP3, in base64. Browsers can't play a phone's `.3gp` or `.caf` themselves."""
    return base64.b64encode(
        encode(waveform, "mp3", "libmp3lame", bit_rate=48_000, options={"compression_level": "7"})
    ).decode()
