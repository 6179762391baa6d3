"""The cards that answer for a clip."""

from dataclasses import dataclass

import numpy as np

from ..audio import WINDOW_S, Recording, Samples
from ..audio.recording import Progress
from ..errors import TooLongError
from ..reporting import wording
from ..reporting.rendering import render
from ..runtime.classifier import Classifier
from ..runtime.decision import log_odds
from ..runtime.verdict import Verdict
from ..text import span
from .media import marks, spectrogram

MAX_CLIP_S = 600


@dataclass(frozen=True)
class Answer:
    verdict: Verdict
    html: str
    waveform: Samples


def answer_clip(classifier: Classifier, model: str, path: str, name: str, progress: Progress | None = None) -> Answer:
    """Raises `AudioError` if the file can't be used."""
    recording, blocks = Recording(path, MAX_CLIP_S, progress), []

    def kept(block: Samples) -> Samples:
        blocks.append(block)
        return block

    try:
        scores = classifier.score(map(kept, recording.blocks()))
    except TooLongError as error:
        raise TooLongError(f"it is longer than {MAX_CLIP_S // 60} minutes. Use Night for a long recording") from error
    verdict, waveform = classifier.judge(scores, recording), np.concatenate(blocks)
    verdict.path = name
    crying = (-scores.window_logits[:, 0] >= log_odds(classifier.threshold)) & verdict.crying
    tone, headline, advice = summary(verdict, classifier.decision.is_borderline(verdict.cry_probability))
    html = render(
        "answer.html",
        verdict=verdict,
        model=model,
        tone=tone,
        headline=headline,
        advice=advice,
        disclaimer=wording.DISCLAIMER,
        length=span(verdict.duration_s) if verdict.duration_s >= 1 else f"{verdict.duration_s:.1f} s",
        spectrogram=spectrogram(waveform),
        marks=marks(crying, verdict.duration_s),
    )
    return Answer(verdict, html, waveform)


def summary(verdict: Verdict, borderline: bool) -> tuple[str, str, str]:
    """The card's tone, its headline, and the sentence under that."""
    if verdict.crying and borderline:
        return "unsure", "A baby may be crying.", "It is a borderline case. Listen to it, or check on your baby."
    if verdict.crying:
        return "crying", wording.headline(verdict), wording.explanation(verdict)
    if verdict.warnings:
        return "problem", wording.headline(verdict), ""
    if verdict.duration_s < WINDOW_S:
        return "problem", "That is too short to tell.", "Give it a few seconds of sound."
    if borderline:
        return "unsure", "Probably not crying.", "It is a borderline case. Listen to it, or check on your baby."
    return "quiet", wording.headline(verdict), ""


def problem(name: str, cause: object) -> str:
    return render("problem.html", name=name, cause=str(cause))
