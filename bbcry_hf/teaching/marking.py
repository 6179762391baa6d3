"""Adds marks to a home, unless they could silence the baby."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ..errors import BbcryError
from ..runtime.classifier import Classifier
from ..runtime.decision import log_odds
from ..runtime.home import Home, Mark
from ..runtime.known_cries import KnownCries
from ..runtime.lessons import SAFE_PERCENTILE, Lessons, safe_level
from .examining import Examined, mark_of

MAX_COST = 0.02
MAX_MARKS = 500


class Taught(NamedTuple):
    home: Home
    notes: list[str]
    """What was left out, and why."""


def lessons_of(classifier: Classifier, cries: KnownCries, home: Home) -> Lessons | None:
    if all(mark.crying for mark in home.marks):
        return None
    return Lessons(cries, home.marks, home.threshold or classifier.threshold)


def cost(classifier: Classifier, cries: KnownCries, home: Home) -> float:
    """The share of the known cries that are found without the home's marks, and lost with them."""
    lessons, limit = lessons_of(classifier, cries, home), log_odds(home.threshold or classifier.threshold)
    found = cries.log_odds.mean(1) >= limit
    if lessons is None or not found.any():
        return 0.0
    return float(((cries.log_odds - lessons.penalties(cries.vectors)).mean(1)[found] < limit).mean())


def require_affordable(classifier: Classifier, cries: KnownCries, home: Home, marks: list[Mark]) -> None:
    """`marks` would replace the home's own."""
    if (lost := cost(classifier, cries, replace(home, marks=marks))) > max(MAX_COST, cost(classifier, cries, home)):
        raise BbcryError(
            f"these marks would lose {lost:.1%} of known cries, above the limit of {MAX_COST:.0%}, so nothing was "
            "changed. Is real crying among them?"
        )


def with_marks(home: Home, marks: Sequence[Mark]) -> Home:
    merged = list({mark.id: mark for mark in (*home.marks, *marks)}.values())
    if len(merged) > MAX_MARKS:
        raise BbcryError(f"a calibration holds at most {MAX_MARKS} marks, so nothing was changed; undo some first")
    return replace(home, marks=merged)


def teach(classifier: Classifier, home: Home, not_crying: Sequence[Examined], crying: Sequence[Examined]) -> Taught:
    """Raises `BbcryError` if most of `not_crying` seems to be crying, or if the marks would cost too many cries."""
    cries = KnownCries.of(classifier.checkpoint)
    limit = safe_level(cries, home.threshold or classifier.threshold)
    added, notes, cry_like = [], [], []
    for recording, is_crying in [*((each, False) for each in not_crying), *((each, True) for each in crying)]:
        sounds = recording.sounds(classifier)
        if not sounds:
            notes.append(f"{recording.name}: nothing in it is taken for crying, so there is nothing to learn from it")
        elif not is_crying and max(sound.level for sound in sounds) > limit:
            cry_like.append(recording.name)
            notes.append(f"{recording.name}: left out, since it is too like real crying to silence safely")
        else:
            added.append(mark_of(Path(recording.name).name, sounds, is_crying))
    if cry_like and len(cry_like) >= sum(not mark.crying for mark in added):
        raise BbcryError(
            f"{', '.join(cry_like[:3])}{' and more' if cry_like[3:] else ''} scored like real crying: higher than "
            f"{SAFE_PERCENTILE}% of known cries. Silencing that could silence the baby, so nothing was changed"
        )
    if len({mark.id for mark in added}) < len({(mark.id, mark.crying) for mark in added}):
        raise BbcryError("one recording is given both as crying and as not crying, so nothing was changed")
    taught = with_marks(home, added)
    require_affordable(classifier, cries, home, taught.marks)
    return Taught(taught, notes)


def undo(home: Home, names: Sequence[str]) -> Home:
    """Each of `names` is a mark's id, its recording's name, or `last`."""
    marks = list(home.marks)
    for name in names:
        gone = marks[-1:] if name == "last" else [mark for mark in marks if Path(name).name in (mark.id, mark.name)]
        if not gone:
            raise BbcryError(f"there is no mark {name!r}, so nothing was changed")
        marks = [mark for mark in marks if mark not in gone]
    return replace(home, marks=marks)
