"""Fits a home to cry-free recordings of its room: by teaching, and if that is not enough, by the threshold."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ..errors import BbcryError, CheckpointError
from ..runtime.classifier import Classifier
from ..runtime.decision import cry_probability, log_odds
from ..runtime.home import Home
from ..runtime.known_cries import KnownCries
from ..runtime.lessons import SAFE_PERCENTILE, safe_level
from ..text import clock, span
from .examining import Examined
from .marking import lessons_of, require_affordable, teach

NIGHT_S, MIN_HEARD_S = 8 * 3600, 30
# Log-odds above the default threshold. A quiet recording is no reason to go below it: other nights are less quiet.
STEPS = np.arange(0.0, 10.0, 0.25)


class Calibrated(NamedTuple):
    home: Home
    notes: list[str]


def calibrate_room(
    classifier: Classifier, home: Home, recordings: Sequence[Examined], false_alarms: float, max_missed: float
) -> Calibrated:
    """The home with the lowest threshold that gives at most `false_alarms` in 8 hours of these recordings."""
    if not false_alarms > 0:
        raise BbcryError("no recording can promise zero false alarms: give a number above 0")
    evidence = classifier.checkpoint.evidence
    test_cries = np.array(evidence.cry_scores if evidence else [])
    if not len(test_cries):
        raise BbcryError("this model carries no test cries' scores, so a threshold's cost in missed cries is unknown")
    notes = [f"{recording.name}: {warning}" for recording in recordings for warning in recording.warnings]
    heard_s = sum(recording.heard_s for recording in recordings)
    if heard_s < MIN_HEARD_S:
        raise BbcryError("\n".join([f"only {span(heard_s)} could be heard, which is too short to tell", *notes]))

    cries = None
    with suppress(CheckpointError):  # a model without them gets a threshold alone
        cries = KnownCries.of(classifier.checkpoint)
    percentile = float(np.percentile(test_cries, SAFE_PERCENTILE).clip(1e-6, 1 - 1e-6))
    limit = safe_level(cries, classifier.threshold) if cries else log_odds(percentile)
    alarming = [recording for recording in recordings if recording.episodes(classifier, None, None)]
    clear = {recording.name: recording.clear_cries(classifier, limit) for recording in alarming}
    for name, episodes in clear.items():
        if episodes:
            times = ", ".join(clock(episode.start_s) for episode in episodes[:5])
            notes.append(
                f"{name}: what is at {times} may be real crying, so it is left out and will still raise alarms"
            )

    def rate_at(home: Home, threshold: float) -> float:
        lessons = lessons_of(classifier, cries, replace(home, threshold=threshold)) if cries else None
        count = sum(
            not any(episode.start_s < cry.end_s and cry.start_s < episode.end_s for cry in clear[recording.name])
            for recording in alarming
            for episode in recording.episodes(classifier, lessons, threshold)
        )
        return count * NIGHT_S / heard_s

    def lowest_threshold(home: Home) -> float:
        thresholds = [classifier.threshold, *(cry_probability(-log_odds(classifier.threshold) - s) for s in STEPS[1:])]
        return next((threshold for threshold in thresholds if rate_at(home, threshold) <= false_alarms), 1.0)

    home, threshold = replace(home, threshold=None), None
    if cries and alarming and not any(clear.values()):  # beside clear cries, faint ones may be real too
        try:
            taught = teach(classifier, home, alarming, []).home
            if (needed := lowest_threshold(taught)) < 1:  # marks cost more at a higher threshold
                require_affordable(classifier, cries, replace(home, threshold=needed), taught.marks)
            home, threshold = taught, needed
        except BbcryError as error:
            notes.append(f"the false alarms were not taught: {error}")

    threshold = threshold or lowest_threshold(home)
    missed, by_default = (float(np.mean(test_cries < value)) for value in (threshold, classifier.threshold))
    if missed > max(max_missed, by_default) or threshold == 1:
        raise BbcryError(
            f"keeping to {false_alarms:g} false alarm(s) a night in this room would miss {missed:.0%} of cries, "
            f"above the limit of {max_missed:.0%}. Move the microphone nearer, or accept more with --false-alarms"
        )
    if heard_s * 1.001 < NIGHT_S / false_alarms:
        notes.append(f"{span(heard_s)} is too short to promise that rate, which needs {span(NIGHT_S / false_alarms)}")
    figures = {"false_alarms_per_night": rate_at(home, threshold), "missed": missed, "missed_by_default": by_default}
    return Calibrated(replace(home, threshold=threshold, recording_s=heard_s, **figures), notes)
