"""Sets how sure a model must be to name each reason, from its mistakes on infants that it never heard."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..audio import Samples
from ..augment import effects, synthetic
from ..augment.augmenter import pick
from ..corpora import Clip, Corpus
from ..corpora.corpus import load_clips
from ..evaluation.clip_scores import score_clips
from ..runtime.classifier import Classifier

SURE_MARGIN = 0.2  # no reason is named before it is this far from an even guess towards certainty
ROOM_SNR_DB, SYNTHETIC_ROOMS = 15, 8


@dataclass(frozen=True)
class ReasonTrials:
    """A model's logits for the reasons of cries that it never heard."""

    clips: list[Clip]
    logits: np.ndarray
    """(clips, 2, reasons): close by, and across a room."""

    @classmethod
    def run(cls, classifier: Classifier, corpus: Corpus, clips: Sequence[Clip]) -> Self:
        """The rooms are training's, so that the test rooms play no part in any choice."""
        cries, rng = [clip for clip in clips if clip.has_reason], np.random.default_rng(0)
        rooms = [room.load() for room in corpus.rooms if not room.check]
        rooms = rooms or [synthetic.room(rng) for _ in range(SYNTHETIC_ROOMS)]

        def across_a_room(audio: Samples) -> Samples:
            noise = synthetic.noise_machine(len(audio), rng)
            return effects.mix(effects.reverberate(audio, pick(rooms, rng)), noise, ROOM_SNR_DB)

        close = score_clips(classifier, cries)
        far = score_clips(classifier, cries, map(across_a_room, load_clips(cries)))
        return cls(cries, np.stack([close, far], axis=1)[..., -len(classifier.checkpoint.reasons) :])

    @classmethod
    def joined(cls, parts: Sequence[Self], without_groups: set[str]) -> Self:
        clips = [clip for part in parts for clip in part.clips]
        kept = [row for row, clip in enumerate(clips) if clip.group not in without_groups]
        return cls([clips[row] for row in kept], np.concatenate([part.logits for part in parts])[kept])


def safe_thresholds(reasons: list[str], labels: np.ndarray, scores: np.ndarray, rate: float) -> dict[str, float]:
    """For each reason, the score that at most `rate` of any other reason's cries reach, in either condition.

    `scores` are probabilities, shaped as `ReasonTrials.logits`, and `labels` the clips' true reasons.
    """
    thresholds = {}
    for column, reason in enumerate(reasons):
        needed = [0.5, 1 / len(reasons) + SURE_MARGIN * (1 - 1 / len(reasons))]
        for other in set(labels) - {reason}:
            needed += [rarely_reached(condition, rate) for condition in scores[labels == other, :, column].T]
        thresholds[reason] = round(max(needed), 3)
    return thresholds


def rarely_reached(scores: np.ndarray, rate: float) -> float:
    """A score that a new clip reaches with a chance of at most `rate`, or as near as so few clips can promise."""
    allowed_above = max(int(rate * (len(scores) + 1)) - 1, 0)
    return float(np.sort(scores)[-1 - allowed_above]) + 1e-3
