"""One score from many windows' logits, without torch. `BbcryForAudioClassification.pool` is its twin.

In every row of logits, column 0 is the log-odds against a cry, and the rest are the reasons' log-probabilities.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..audio import HOP_S, Samples
from .rules import EpisodeRules

RECENT_WINDOWS, STRONGEST_WINDOWS = 20, 6
QUIET = -6.0  # log-odds: no window counts as less of a cry than this, so that silence can't outvote a cry beside it
HYSTERESIS = 1.5  # log-odds below the threshold at which an episode still goes on
REASON_LENIENCY = 2.0  # log-odds: the breaths and whimpers around a cry tell of its reason too
# How far apart two crying windows may lie to make an episode under the default rules.
NEAREST_PARTNER, FARTHEST_PARTNER = (
    round(EpisodeRules.min_duration_s / HOP_S),
    round(EpisodeRules.max_pause_s / HOP_S) + 1,
)


def pool_clip(window_logits: Samples, pooled_windows: int) -> list[float]:
    """The most cry-like windows decide whether it is a cry. Each has a say in the reason as far as it is one."""
    against_cry = window_logits[:, 0]
    weights = np.exp(log_softmax(-np.logaddexp(0, against_cry - REASON_LENIENCY)))
    strongest = np.sort(against_cry)[:pooled_windows]
    return [float(strongest.mean()), *log_softmax(weights @ window_logits[:, 1:]).tolist()]


def sustained_log_odds(window_logits: Samples) -> float:
    """The highest threshold at which a recording still holds an episode. Length alone doesn't raise it."""
    odds = np.maximum(-window_logits[:, 0], QUIET)
    recent = sliding_window_view(np.pad(odds, (RECENT_WINDOWS - 1, 0), constant_values=QUIET), RECENT_WINDOWS)
    level = np.sort(recent, axis=1)[:, -STRONGEST_WINDOWS:].mean(1)
    partner = recent[:, -1 - FARTHEST_PARTNER : -NEAREST_PARTNER].max(1)
    return float(np.minimum(level, np.minimum(odds, partner) + HYSTERESIS).max())


def log_softmax(values: np.ndarray) -> np.ndarray:
    return values - np.logaddexp.reduce(values)
