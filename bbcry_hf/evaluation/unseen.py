"""Picks the clips of a corpus that a model may fairly be tested on, and says why the others were left out."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..corpora import Clip
from ..runtime.checkpoint import Checkpoint
from .heard import read_heard, with_their_groups

SAME_SOUND, SAME_GROUP, SAME_NAME = "heard_audio", "group_of_heard_audio", "heard_group_name"
NO_RECORD = "This model has no record of the audio that it learned from. If any is in this corpus, the figures flatter."
ONLY_NAMES = (
    "This model records only the names of the groups that it heard. "
    "If their audio is here under other names, the figures flatter."
)


@dataclass
class Unseen:
    clips: list[Clip]
    left_out: dict[str, int] = field(default_factory=dict)
    cautions: list[str] = field(default_factory=list)
    is_certain: bool = True
    """False if the model's record can't rule out that it heard these clips."""


def group_mark(group: str) -> str:
    """Lets a checkpoint recognise the names of the groups that it has heard without carrying them."""
    return hashlib.sha256(group.encode(errors="backslashreplace")).hexdigest()[:8]


def unseen_clips(checkpoint: Checkpoint, clips: Sequence[Clip]) -> Unseen:
    marks = set(checkpoint.evidence.seen_groups.split()) if checkpoint.evidence else set()
    record = read_heard(checkpoint)
    if record is None:
        kept = [clip for clip in clips if group_mark(clip.group) not in marks]
        return Unseen(kept, {SAME_NAME: len(clips) - len(kept)}, [ONLY_NAMES if marks else NO_RECORD], False)

    heard = record.among(clips)
    kept = [clip for clip, known in zip(clips, with_their_groups(clips, heard), strict=True) if not known]
    unseen = Unseen(kept, {SAME_SOUND: sum(heard), SAME_GROUP: len(clips) - len(kept) - sum(heard)})
    if namesakes := {clip.group for clip in kept if group_mark(clip.group) in marks}:
        unseen.cautions.append(
            f"{len(namesakes)} group(s) share a name, but no audio, with groups that the model heard. They were "
            "tested on; if they are the same infants, the figures flatter."
        )
    return unseen


def heard_count(checkpoint: Checkpoint, clips: Sequence[Clip]) -> int | None:
    """How many of the clips are of groups that the model has heard. None if it has no record."""
    record = read_heard(checkpoint)
    return sum(with_their_groups(clips, record.among(clips))) if record else None


def detector_cautions(detector: Checkpoint, clips: Sequence[Clip]) -> list[str]:
    """For a model that took its detector from another, which has a past of its own."""
    count = heard_count(detector, clips)
    if not count:
        return []
    return [
        f"The detector inside this model has heard the groups of {count} of these clips: detection figures flatter."
    ]
