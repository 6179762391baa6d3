"""Sets the threshold from a cry-free recording of the user's own room."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

import msgspec
import numpy as np

from ..audio import Recording
from ..audio.unheard import losses
from ..errors import BbcryError
from ..files import backup_path, copy_file, write_json
from ..spans import total_seconds
from ..text import clock, span
from .checkpoint import Checkpoint
from .classifier import Classifier
from .decision import cry_probability, log_odds
from .rules import EpisodeRules
from .tracking import Episode, episodes_in

FORMAT_VERSION = 1
MAX_BYTES = 1 << 20
REPLACED_WEIGHTS = {"4ac3e063b7d0f58afcbc363c8a4bc88b857deb96978aa415940ddc73d3e56d4a": "bbcry-edge"}  # release 0.1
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
        """An earlier calibration there, which its owner may have adjusted, is kept under a number."""
        check_replaceable(path)
        if path.is_file() and read_calibration(path) != self:
            copy_file(path, backup_path(path))
        write_json(path, asdict(self))


def check_replaceable(path: Path) -> None:
    if path.is_file():
        try:
            read_calibration(path)
        except BbcryError as error:
            raise BbcryError(f"{path} is not a calibration, so it won't be replaced; give another --out") from error


def read_calibration(path: Path) -> RoomCalibration:
    try:
        with path.open("rb") as file:
            stored = json.loads(file.read(MAX_BYTES))
        if stored["format_version"] > FORMAT_VERSION:
            raise BbcryError(f"{path} has format {stored['format_version']}, which needs a newer Bbcry")
        return msgspec.convert(stored, RoomCalibration, strict=False)
    except (ValueError, KeyError, TypeError, msgspec.ValidationError) as error:
        raise BbcryError(f"{path} is damaged, or is not from `bbcry calibrate`") from error


def read_threshold(path: Path, checkpoint: Checkpoint) -> float | None:
    """None if it was made for weights that a release has since replaced: an upgrade must not stop a monitor."""
    calibration = read_calibration(path)
    if calibration.digest in checkpoint.digests:
        return calibration.threshold
    successor = REPLACED_WEIGHTS.get(calibration.digest)
    if successor and Checkpoint.open(successor).digest == checkpoint.digest:
        return None
    raise BbcryError(f"{path} was made for another model; run `bbcry calibrate` again with this one")


def calibrate_room(
    classifier: Classifier, path: str | os.PathLike[str], false_alarms: float, max_missed: float
) -> tuple[RoomCalibration, list[str]]:
    """The most sensitive threshold that gives at most `false_alarms` in 8 hours here, and the recording's warnings."""
    if not false_alarms > 0:
        raise BbcryError("no recording can promise zero false alarms: give a number above 0")
    evidence = classifier.checkpoint.evidence
    cries = np.array(evidence.cry_scores if evidence else [])
    if not len(cries):
        raise BbcryError("this model carries no test cries' scores, so a threshold's cost in missed cries is unknown")
    recording = Recording(path)
    scores = classifier.score(classifier.read(recording))
    unheard, warnings = losses(scores.dead, recording)
    duration_s = max([scores.duration_s, *(end_s for _, end_s in unheard)]) - total_seconds(unheard)

    def episodes_at(threshold: float | None) -> list[Episode]:
        return episodes_in(classifier.decision, scores.window_logits, scores.duration_s, EpisodeRules(threshold))

    episodes = episodes_at(None)
    if suspects := [e for e in episodes if e.duration_s >= SUSPECT_S and e.cry_probability >= np.median(cries)]:
        times = ", ".join(clock(episode.start_s) for episode in suspects[:5])
        raise BbcryError(f"the recording seems to hold crying (at {times}); calibrating on it would hide real cries")
    if duration_s * 1.001 < NIGHT_S / false_alarms:
        if unheard:
            raise BbcryError(
                f"only {span(duration_s)} of the recording could be heard, and {false_alarms:g} false alarm(s) a night "
                f"needs {span(NIGHT_S / false_alarms)}: {'; '.join(warnings)}"
            )
        raise BbcryError(
            f"the recording ({span(duration_s)}) is too short to tell: {false_alarms:g} false alarm(s) a night needs "
            f"{span(NIGHT_S / false_alarms)}. Record for longer, or accept more with --false-alarms"
        )

    default = log_odds(classifier.threshold)
    chosen = None
    # From the top down: at a low threshold, false alarms merge into a few long ones and look rare again.
    for step in STEPS[::-1]:
        threshold = cry_probability(-(default + step))
        rate = len(episodes_at(threshold)) * NIGHT_S / duration_s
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
    return RoomCalibration(classifier.checkpoint.digest, chosen[0], duration_s, chosen[1], missed, by_default), warnings
