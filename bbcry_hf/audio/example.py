"""Audio for trying Bbcry without a recording of one's own."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..errors import BbcryError
from .discovery import is_recording
from .encoding import encode
from .mono import SAMPLE_RATE, Samples

FORMANTS_HZ = ((1101, 330), (2610, 522))  # centre and width
HARMONICS = 12
CREDITS_NAME, MAX_EXAMPLES = "credits.txt", 12


def example_recordings(folder: Path) -> list[Path]:
    """Real recordings to show to others. They must come with their credits."""
    if not (folder / CREDITS_NAME).is_file():
        raise BbcryError(f"{folder} needs a {CREDITS_NAME} that says who made the recordings, and under what licence")
    files = sorted(path for path in folder.iterdir() if is_recording(path))
    if not 1 <= len(files) <= MAX_EXAMPLES:
        raise BbcryError(f"{folder} holds {len(files)} recordings; the page takes 1 to {MAX_EXAMPLES} examples")
    return files


@contextmanager
def example_file() -> Iterator[Path]:
    """The cry as a file, so that trying Bbcry tries its decoder too."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "synthetic-cry.flac")
        path.write_bytes(encode(synthetic_cry()))
        yield path


def synthetic_cry(duration_s: float = 6.0, seed: int = 0) -> Samples:
    """Wails that rise and fall in pitch, with a breath between them.

    It is tuned to the shipped models, and so says nothing of their accuracy.
    """
    rng = np.random.default_rng(seed)
    length = round(duration_s * SAMPLE_RATE)
    parts: list[np.ndarray] = []
    while sum(map(len, parts)) < length:
        parts += [wail(rng), np.zeros(int(rng.uniform(0.04, 0.07) * SAMPLE_RATE))]
    audio = np.concatenate(parts)[:length]
    return (0.5 * audio / np.abs(audio).max() + rng.normal(0, 0.002, length)).astype(np.float32)


def wail(rng: np.random.Generator) -> np.ndarray:
    progress = np.linspace(0, 1, int(rng.uniform(0.37, 0.63) * SAMPLE_RATE))

    def wobble(knots: int) -> np.ndarray:
        return np.interp(progress, np.linspace(0, 1, knots), rng.normal(0, 1, knots))

    arch = np.maximum(np.sin(np.pi * progress**0.7), 0)
    pitch = rng.uniform(480, 552) * (0.9 + 0.09 * arch + 0.007 * wobble(14) + 0.004 * wobble(120))
    phase = 2 * np.pi * np.cumsum(pitch) / SAMPLE_RATE
    audio = 0.363 * rng.normal(0, 1, len(progress))
    for order in range(1, HARMONICS + 1):
        gain = sum(
            1 / (1 + ((order * pitch - centre * (0.8 + 0.21 * arch)) / width) ** 2) for centre, width in FORMANTS_HZ
        )
        audio += np.sin(order * phase) * gain * order**-0.03 * np.exp(0.62 * wobble(30))
    return audio * arch**1.30
