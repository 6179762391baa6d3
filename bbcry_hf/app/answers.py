"""What the page shows for a clip and for a night."""

import base64
import io
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..audio import HOP_S, SAMPLE_RATE, Recording, Samples
from ..errors import AudioError
from ..reporting import wording
from ..reporting.rendering import render
from ..runtime.classifier import Classifier
from ..runtime.decision import cry_probability
from ..scanning.formats import as_diary
from ..scanning.night import Night
from ..text import span

MAX_CLIP_S = 600
FRAME_SAMPLES, TOP_HZ, MAX_COLUMNS, RANGE_DB = 512, 4000, 700, 60
PALETTE = np.array([[16, 22, 38], [44, 62, 110], [96, 140, 176], [236, 240, 224]])


def answer_clip(classifier: Classifier, path: str) -> tuple[str, dict[str, Any]]:
    """The answer as HTML, and the same fields as `bbcry classify --json`."""
    name, recording = Path(path).name, Recording(path, MAX_CLIP_S)
    try:
        waveform = recording.waveform()
    except AudioError as error:
        return problem(name, error), {"name": name, "error": str(error)}
    scores = classifier.score([waveform])
    verdict = classifier.judge(scores, recording)
    verdict.path = name
    against_cry = scores.window_logits[:, 0].tolist()
    crying = [verdict.crying and cry_probability(odds) >= classifier.threshold for odds in against_cry]
    html = render(
        "answer.html",
        verdict=verdict,
        wording=wording,
        span=span,
        spectrogram=spectrogram(waveform),
        marks=marks(np.array(crying), scores.duration_s),
    )
    fields = asdict(verdict) | wording.notice_field(verdict.reason)
    fields["name"] = fields.pop("path")  # gradio_client would try to download anything that has a path
    return html, fields


def problem(name: str, error: Exception) -> str:
    return render("problem.html", name=name, cause=str(error))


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


def framed_diary(night: Night) -> str:
    return render("framed.html", page=as_diary([night]))
