"""Sets the threshold from a cry-free recording of the user's own room."""

import json
import math
import os
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from ..audio import Recording
from ..errors import BbcryError
from ..files import write_json
from ..runtime.checkpoint import Checkpoint
from ..runtime.classifier import Classifier, cry_probability
from ..runtime.episodes import episodes_in
from ..runtime.rules import EpisodeRules
from ..text import clock, span

FORMAT_VERSION = 1
NIGHT_S = 8 * 3600
# Log-odds from the default threshold. One quiet night is little reason to go far below it.
STEPS = np.arange(-1.0, 10.0, 0.25)
SUSPECT_S = 6.0  # an episode this long, and as cry-like as most real cries, is probably one


@dataclass(frozen=True)
class RoomCalibration:
    digest: str
    threshold: float
    recording_s: float
    false_alarms_per_night: float
    """In the recording, at this threshold."""
    missed: float
    """The share of the model's test cries that score below this threshold."""
    missed_by_default: float
    format_version: int = FORMAT_VERSION

    def save(self, path: Path) -> None:
        write_json(path, asdict(self))


def read_threshold(path: Path, checkpoint: Checkpoint) -> float:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise BbcryError(f"{path} has format {stored['format_version']}, which needs a newer Bbcry")
        digest, threshold = stored["digest"], float(stored["threshold"])
    except (ValueError, KeyError, TypeError) as error:
        raise BbcryError(f"{path} is damaged, or is not from `bbcry calibrate`") from error
    if digest != checkpoint.digest:
        raise BbcryError(f"{path} was made for another model; run `bbcry calibrate` again with this one")
    return threshold


def calibrate_room(
    classifier: Classifier, path: str | os.PathLike[str], false_alarms: float, max_missed: float
) -> RoomCalibration:
    """The most sensitive threshold that gives at most `false_alarms` in 8 hours of this room."""
    if not false_alarms > 0:
        raise BbcryError("no recording can promise zero false alarms: give a number above 0")
    cries = np.array(classifier.checkpoint.evidence.get("cry_scores", []))
    if not len(cries):
        raise BbcryError("this model carries no test cries' scores, so a threshold's cost in missed cries is unknown")
    recording = Recording(path)
    logits, duration_s = classifier.score_blocks(classifier.read(recording))
    duration_s -= sum(end - start for start, end in recording.damage)

    episodes = episodes_in(classifier, logits, EpisodeRules())
    if suspects := [e for e in episodes if e.duration_s >= SUSPECT_S and e.cry_probability >= np.median(cries)]:
        times = ", ".join(clock(episode.start_s) for episode in suspects[:5])
        raise BbcryError(f"the recording seems to hold crying (at {times}); calibrating on it would hide real cries")
    if np.all(logits[1:] == logits[:-1], axis=1).sum() > len(logits) / 2:
        raise BbcryError("the recording is mostly digital silence, which says nothing about the room")
    if duration_s * 1.001 < NIGHT_S / false_alarms:
        raise BbcryError(
            f"the recording ({span(duration_s)}) is too short to tell: {false_alarms:g} false alarm(s) a night needs "
            f"{span(NIGHT_S / false_alarms)}. Record for longer, or accept more with --false-alarms"
        )

    default = math.log(classifier.threshold / (1 - classifier.threshold))
    chosen = None
    # From the top down: at a low threshold, false alarms merge into a few long ones and look rare again.
    for step in STEPS[::-1]:
        threshold = cry_probability(-(default + step))
        rate = len(episodes_in(classifier, logits, EpisodeRules(threshold))) * NIGHT_S / duration_s
        if rate > false_alarms:
            break
        chosen = threshold, rate
    missed = float(np.mean(cries < chosen[0])) if chosen else 1.0
    if chosen is None or missed > max_missed:
        raise BbcryError(
            f"keeping to {false_alarms:g} false alarm(s) a night in this room would miss {missed:.0%} of cries, "
            f"above the limit of {max_missed:.0%}. Move the microphone nearer, or accept more with --false-alarms"
        )
    by_default = float(np.mean(cries < classifier.threshold))
    return RoomCalibration(classifier.checkpoint.digest, chosen[0], duration_s, chosen[1], missed, by_default)
