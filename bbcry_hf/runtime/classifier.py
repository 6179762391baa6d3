"""Scores recordings and arrays with one checkpoint."""

import copy
import os
import warnings
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, cast

import numpy as np

from ..audio import HOP_S, Recording, Samples, Windower, array_blocks
from ..audio.ahead import read_ahead
from ..audio.unheard import losses
from ..errors import BbcryError
from ..names import DEFAULT_MODEL, NO_CRY
from .backends import Backend, Engine, WithDetector, open_backend
from .checkpoint import Checkpoint
from .context import WithContext
from .decision import Decision, cry_probability, log_odds
from .home import OUTDATED, Home, home_for
from .known_cries import KnownCries
from .lessons import Lessons, TaughtBackend
from .numpy_pooling import HYSTERESIS, RECENT_WINDOWS, log_softmax, pool_clip, sustained_log_odds
from .rules import EpisodeRules
from .scoring import Scores, score_blocks
from .tracking import EDGE_S, episodes_in
from .verdict import Verdict

MARGIN = 1e-6  # log-odds: more than rounding can undo


def load(
    name: str | os.PathLike[str] = DEFAULT_MODEL,
    threads: int | None = None,
    calibration: str | os.PathLike[str] | None = None,
) -> "Classifier":
    """Loads a model. None of its code is run, and torch is needed only if it has no ONNX export.

    Args:
        name: `"bbcry-edge"` (the default), `"bbcry-v4"`, a checkpoint's folder, or a Hub id. A model with no
            `no_cry` label gets `bbcry-edge`'s detector in front of it.
        threads: How many cores one call may use. By default, as many as make it faster.
        calibration: A home's file, from `bbcry teach` or `bbcry calibrate`. By default, none.

    Returns:
        A `Classifier`.

    Raises:
        CheckpointError: The model is missing or damaged.
        BbcryError: `threads` is not a positive whole number, or the calibration is damaged or another model's.
    """
    if threads is not None and not (isinstance(threads, int) and threads >= 1):
        raise BbcryError(f"threads must be a whole number from 1 up, not {threads!r}")
    classifier = open_classifier(Checkpoint.open(name), threads)
    if calibration is None:
        return classifier
    home = home_for(classifier.checkpoint, Path(calibration))
    if home is None:
        warnings.warn(OUTDATED, stacklevel=2)
    return classifier.at_home(home)


def open_classifier(checkpoint: Checkpoint, threads: int | None) -> "Classifier":
    is_small = checkpoint.config.get("front_end") == "log_mel"  # too small to share out, so a second core decodes
    backend = open_backend(checkpoint, 1 if is_small else threads)
    if checkpoint.labels[0] == NO_CRY:
        return Classifier(checkpoint, backend, reads_ahead=is_small and threads != 1)
    detector = load(threads=1)  # or the model would name a reason for any sound
    classifier = Classifier(checkpoint, WithDetector(detector.backend, backend))
    classifier.decision, classifier.detects_cries = replace(classifier.decision, threshold=detector.threshold), True
    return classifier


class Classifier:
    """A loaded model, from `load`. It keeps no state between calls, so threads may share one.

    It can be forked and pickled. A pickle holds the model's path and digest, not its ONNX graph.
    """

    def __init__(self, checkpoint: Checkpoint, backend: Backend, reads_ahead: bool = False) -> None:
        if checkpoint.has_context:
            backend = WithContext(cast(Engine, backend), checkpoint.config["context_range"])
        self.checkpoint, self.backend, self._reads_ahead = checkpoint, backend, reads_ahead
        self.decision, self.detects_cries = Decision.of(checkpoint), checkpoint.labels[0] == NO_CRY

    def at_home(self, home: Home | None) -> "Classifier":
        """A copy with this home's threshold and marks."""
        taught = copy.copy(self)
        if home and home.threshold:
            taught.decision = replace(self.decision, threshold=home.threshold)
        if home and not all(mark.crying for mark in home.marks):
            lessons = Lessons(KnownCries.of(self.checkpoint), home.marks, taught.threshold)
            taught.backend = TaughtBackend(self.backend, lessons, taught.threshold)
        return taught

    @property
    def threshold(self) -> float:
        """The cry probability from which a clip counts as crying."""
        return self.decision.threshold

    def classify(self, audio: Any, sample_rate: float | None = None) -> Verdict:
        """Says whether a baby is crying, and what the cry sounds like.

        Audio longer than 10.5 s is crying if `scan` would find an episode in it.

        Args:
            audio: A file's path, or an array, tensor or list: integer or float, at any level, and shaped
                (samples), (samples, channels) or (channels, samples).
            sample_rate: The array's rate in Hz, from 4,000 to 384,000. A file states its own.

        Returns:
            A `Verdict`.

        Raises:
            AudioError: The audio can't be read, is empty, holds NaN, or is past a limit.
        """
        if not isinstance(audio, str | os.PathLike):
            return self.judge(self.score(array_blocks(audio, sample_rate)))
        recording = Recording(audio)
        verdict = self.judge(self.score(self.read(recording)), recording)
        verdict.path = os.fspath(audio)
        return verdict

    def embed(self, audio: Any, sample_rate: float | None = None) -> Samples:
        """One vector for a clip: what the model's outputs are read from, averaged over its windows.

        It takes and raises what `classify` does, and matches the `pooler_output` of `AutoModel` to within rounding.
        """
        is_file = isinstance(audio, str | os.PathLike)
        windower, total, count = Windower(), np.zeros((), np.float32), 0
        for block in chain(self.read(Recording(audio)) if is_file else array_blocks(audio, sample_rate), [None]):
            if len(windows := windower.finish() if block is None else windower.push(block)):
                total, count = total + self.backend.embed(windows).sum(0), count + len(windows)
        return np.asarray(total / count, np.float32)

    def read(self, recording: Recording) -> Iterable[Samples]:
        """The recording's blocks, decoded on another core if this classifier has one to spare."""
        return read_ahead(recording.blocks()) if self._reads_ahead else recording.blocks()

    def score(self, blocks: Iterable[Samples]) -> Scores:
        """The logits of every window of a mono 16 kHz stream."""
        return score_blocks(self.backend, blocks, self.threshold if self.detects_cries else None)

    def judge(self, scores: Scores, recording: Recording | None = None) -> Verdict:
        decision, logits = self.decision, self.pool(scores)
        crying = decision.is_crying(logits)
        unheard, notes = losses(scores.dead, recording) if scores.dead or recording else ([], [])
        return Verdict(
            path=None,
            duration_s=scores.duration_s,
            crying=crying,
            cry_probability=cry_probability(logits[0]),
            reason=decision.reason(logits) if crying else None,
            reason_scores=decision.reason_scores(logits),
            reasons_proven=decision.reasons_proven,
            warnings=notes,
            unheard=unheard,
        )

    def pool(self, scores: Scores) -> list[float]:
        """The logits of the whole: the log-odds against a cry, then each reason's log-probability."""
        window_logits = scores.window_logits
        if len(window_logits) == 1:
            return window_logits[0].tolist()
        if not self.detects_cries:  # a teacher, or a student that has no detector yet
            return log_softmax(window_logits.mean(0)).tolist()
        if len(window_logits) <= RECENT_WINDOWS:
            return pool_clip(window_logits, self.decision.pooled_windows)
        return self._pool_recording(scores)

    def _pool_recording(self, scores: Scores) -> list[float]:
        """The episodes settle which side of the threshold the score is on, and only they have a say in the reason."""
        window_logits, limit = scores.window_logits, log_odds(self.threshold)
        episodes = episodes_in(self.decision, window_logits, scores.duration_s, EpisodeRules())
        sustained = sustained_log_odds(window_logits)
        if not episodes:
            return [-min(sustained, limit - MARGIN), *pool_clip(window_logits, 1)[1:]]
        during = np.zeros(len(window_logits), bool)
        for episode in episodes:
            during[max(int((episode.start_s - EDGE_S) / HOP_S), 0) : int(episode.end_s / HOP_S) + 1] = True
        crying = window_logits[during & (-window_logits[:, 0] >= limit - HYSTERESIS)]
        return [-max(sustained, limit + MARGIN), *pool_clip(crying, 1)[1:]]
