"""How well cries are told from everything else."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import asdict
from scipy.special import expit

from ..corpora.corpus import Clip
from ..names import NO_CRY, UNSURE
from ..runtime.evidence import Detection, Ranking
from .intervals import auc, column, figure, share

FALSE_POSITIVE_RATE, FOUND_RATE = 0.01, 0.9
CALIBRATION_BINS = 10
LOOKALIKES = {
    "cats": ("cat",),
    "screams": ("scream", "female_scream"),
    "laughter": ("laugh", "adult_amusement"),
    "children talking": ("child_speech",),
}


def threshold_for(no_cry_scores: np.ndarray, rate: float) -> float:
    """The score that at most this share of the cry-free clips exceed."""
    return float(np.sort(no_cry_scores)[-1 - int(rate * len(no_cry_scores))])


def found_at_fixed_false_positives(cry: np.ndarray, scores: np.ndarray) -> float:
    if cry.all() or not cry.any():
        return np.nan
    return float(np.mean(scores[cry] > threshold_for(scores[~cry], FALSE_POSITIVE_RATE)))


def calibration_error(outcomes: np.ndarray, probabilities: np.ndarray) -> float:
    """Expected calibration error: how far stated probabilities lie from observed rates, over equal-width bins."""
    bins = np.minimum(probabilities * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, probabilities - outcomes)).sum() / len(bins))


def ranking_figures(clips: Sequence[Clip], scores: np.ndarray) -> Ranking:
    """Higher scores mean crying."""
    labels, kinds, groups = (column(clips, field) for field in ("label", "kind", "group"))
    sure = labels != UNSURE
    cry = sure & (labels != NO_CRY)
    # Rejected uploads come from the same phones as their source's cries, so the channel can't tell them apart.
    rejected = kinds == "rejected"
    same_phones = rejected | (cry & np.isin(column(clips, "source"), column(clips, "source")[rejected]))
    lookalikes = {}
    if cry.any():
        alarms = scores >= np.sort(scores[cry])[-math.ceil(FOUND_RATE * cry.sum())]
        members = {name: np.isin(kinds, members) & sure & ~cry for name, members in LOOKALIKES.items()}
        members["all four"] = np.any(list(members.values()), axis=0)
        lookalikes = {name: share(groups[chosen], alarms[chosen]) for name, chosen in members.items() if chosen.any()}
    return Ranking(
        cries=int(cry.sum()),
        other_sounds=int((sure & ~cry).sum()),
        auc=figure(auc, groups[sure], cry[sure], scores[sure]),
        found_at_1_percent=figure(found_at_fixed_false_positives, groups[sure], cry[sure], scores[sure]),
        auc_against_rejected=figure(auc, groups[same_phones], cry[same_phones], scores[same_phones]),
        lookalikes_at_90_percent_found=lookalikes,
    )


def threshold_figures(clips: Sequence[Clip], logits: np.ndarray, threshold: float) -> dict[str, Any]:
    labels, groups, probabilities = column(clips, "label"), column(clips, "group"), expit(-logits[:, 0])
    sure, other = labels != UNSURE, labels == NO_CRY
    cry, crying = sure & ~other, probabilities >= threshold
    return {
        "threshold": threshold,
        "found_at_1_percent": figure(found_at_fixed_false_positives, groups[sure], cry[sure], -logits[sure, 0]),
        "found": share(groups[cry], crying[cry]),
        "false_positives": share(groups[other], crying[other]),
        "calibration_error": figure(calibration_error, groups[sure], cry[sure], probabilities[sure]),
    }


def detection_figures(clips: Sequence[Clip], logits: np.ndarray, threshold: float) -> Detection:
    return Detection(**asdict(ranking_figures(clips, -logits[:, 0])) | threshold_figures(clips, logits, threshold))
