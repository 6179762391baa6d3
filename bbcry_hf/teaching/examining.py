"""Scores a recording, and keeps the embeddings of its suspicious windows in place of its sound."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from ..audio import HOP_S, Recording, Samples, Windows
from ..audio.unheard import losses
from ..errors import AudioError, BbcryError
from ..runtime.checkpoint import CRIES_NAME
from ..runtime.classifier import Classifier
from ..runtime.decision import cry_probability
from ..runtime.home import Mark
from ..runtime.lessons import Lessons, suspicious
from ..runtime.rules import EpisodeRules
from ..runtime.scoring import Scores, score_blocks
from ..runtime.tracking import EDGE_S, Episode, episodes_in
from ..spans import total_seconds

MAX_SOUNDS = 20  # of one recording: the most cry-like are kept


@dataclass(frozen=True)
class Sound:
    """One episode, or all the suspicious windows of a recording that has none."""

    level: float
    """The mean log-odds of its most cry-like windows."""
    vector: Samples


@dataclass(frozen=True)
class Examined:
    name: str
    scores: Scores
    rows: np.ndarray
    """Which windows are suspicious."""
    vectors: Samples
    heard_s: float
    warnings: list[str]

    def episodes(self, classifier: Classifier, lessons: Lessons | None, threshold: float | None) -> list[Episode]:
        logits = self.scores.window_logits.copy()
        if lessons and len(self.rows):
            logits[self.rows, 0] += lessons.penalties(self.vectors)
        return episodes_in(classifier.decision, logits, self.scores.duration_s, EpisodeRules(threshold))

    def clear_cries(self, classifier: Classifier, level: float) -> list[Episode]:
        """The episodes whose most cry-like windows are above these log-odds."""
        limit = cry_probability(-level)
        return [episode for episode in self.episodes(classifier, None, None) if episode.cry_probability > limit]

    def sounds(self, classifier: Classifier) -> list[Sound]:
        odds, times_s = -self.scores.window_logits[self.rows, 0], self.rows * HOP_S + EDGE_S
        spans = [(episode.start_s, episode.end_s) for episode in self.episodes(classifier, None, None)]
        sounds = []
        for start_s, end_s in spans or [(0.0, self.scores.duration_s + EDGE_S)]:
            if (during := (times_s >= start_s) & (times_s <= end_s)).any():
                level = float(np.sort(odds[during])[-classifier.decision.pooled_windows :].mean())
                sounds.append(Sound(level, self.vectors[during].mean(0)))
        return sounds


class Collector:
    """A backend that notes the embeddings of suspicious windows as it scores."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self.embed = classifier.backend.embed
        self.vectors: list[Samples] = []
        self._collects = (classifier.checkpoint.folder / CRIES_NAME).exists()  # an older export can't embed

    def score(self, windows: Windows) -> Samples:
        logits = self._classifier.backend.score(windows)
        if self._collects and len(rows := suspicious(logits, self._classifier.threshold)):
            self.vectors.append(self._classifier.backend.embed([windows[row] for row in rows]))
        return logits


def examine(
    classifier: Classifier, name: str, blocks: Iterable[Samples], recording: Recording | None = None
) -> Examined:
    """`classifier` must have no home yet."""
    collector = Collector(classifier)
    scores = score_blocks(collector, blocks)
    unheard, warnings = losses(scores.dead, recording)
    heard_s = max([scores.duration_s, *(end_s for _, end_s in unheard)]) - total_seconds(unheard)
    vectors = np.concatenate(collector.vectors or [np.zeros((0, 0), np.float32)])
    return Examined(name, scores, suspicious(scores.window_logits, classifier.threshold), vectors, heard_s, warnings)


def examine_file(classifier: Classifier, path: str) -> Examined:
    recording = Recording(path)
    try:
        return examine(classifier, path, classifier.read(recording), recording)
    except AudioError as error:
        raise BbcryError(f"{path}: {error}") from error


def mark_of(name: str, sounds: Sequence[Sound], crying: bool) -> Mark:
    """Its id comes from its sound, so the same recording marked again replaces the earlier mark."""
    strongest = sorted(sounds, key=lambda sound: -sound.level)[:MAX_SOUNDS]
    stored = [sound.vector.astype("<f2").tobytes() for sound in strongest]
    now = datetime.now().astimezone().isoformat(timespec="seconds")
    return Mark(hashlib.sha256(stored[0]).hexdigest()[:6], crying, name, now, stored)
