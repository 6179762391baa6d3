"""One recording or stretch of listening, and what was heard in it."""

import os
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Self

from ..audio import Recording
from ..audio.mono import MAX_DURATION_S
from ..audio.recording import Progress
from ..audio.unheard import losses
from ..runtime.classifier import Classifier
from ..runtime.episodes import Stream
from ..runtime.rules import EpisodeRules
from ..runtime.tracking import Episode
from ..spans import Span, total_seconds
from ..text import elapsed

HOUR_S = 3600


@dataclass
class Hour:
    label: str
    crying_s: float = 0.0
    marks: list[tuple[str, float, float]] = field(default_factory=list)
    """Each stretch's kind, and its start and length in percent of the hour."""


@dataclass
class Night:
    title: str
    duration_s: float
    episodes: list[Episode]
    unheard: list[Span] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    start: datetime | None = None

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        episodes = [Episode(**episode) for episode in values["episodes"]]
        unheard = [(start_s, end_s) for start_s, end_s in values["unheard"]]
        return cls(values["title"], values["duration_s"], episodes, unheard, values["warnings"])

    @property
    def crying_s(self) -> float:
        return sum(episode.duration_s for episode in self.episodes)

    @property
    def unheard_s(self) -> float:
        return total_seconds(self.unheard)

    @property
    def longest(self) -> Episode | None:
        return max(self.episodes, key=lambda episode: episode.duration_s, default=None)

    def moment(self, at_s: float) -> datetime | None:
        """The local clock time, which stays right across a change to or from summer time."""
        return (self.start.astimezone() + timedelta(seconds=at_s)).astimezone() if self.start else None

    def when(self, at_s: float) -> str:
        """By the clock, or else in words that can't be taken for a time of night."""
        moment = self.moment(at_s)
        return f"{moment:%a %H:%M:%S}" if moment else elapsed(at_s)

    def days(self) -> dict[str, list[Hour]]:
        """The hours of each day: by the clock if the start is known, or else from the start."""
        first = self.moment(0)
        lead_s = first.minute * 60 + first.second + first.microsecond / 1e6 if first else 0.0
        days: dict[str, list[Hour]] = {}
        hours = []
        for number in range(int((lead_s + max(self.duration_s - 1e-6, 0)) // HOUR_S) + 1):
            moment = self.moment(number * HOUR_S - lead_s + 1)
            hours.append(Hour(f"{moment:%H}:00" if moment else f"hour {number + 1}"))
            days.setdefault(f"{moment:%A %d %B %Y}" if moment else f"Day {number // 24 + 1}", []).append(hours[-1])
        outside = [(-lead_s, 0.0), (self.duration_s, len(hours) * HOUR_S - lead_s)]
        stretches = [("unheard", *stretch) for stretch in (*outside, *self.unheard)]
        for kind, start_s, end_s in (*stretches, *(("cry", e.start_s, e.end_s) for e in self.episodes)):
            start, end = (start_s + lead_s) / HOUR_S, (end_s + lead_s) / HOUR_S
            for number in range(int(start), min(int(end) + 1, len(hours))):
                left, right = max(start - number, 0), min(end - number, 1)
                if right > left:
                    hours[number].marks.append((kind, 100 * left, 100 * (right - left)))
                    if kind == "cry":
                        hours[number].crying_s += (right - left) * HOUR_S
        return days


def scan(
    classifier: Classifier,
    path: str | os.PathLike[str],
    rules: EpisodeRules | None = None,
    max_duration_s: float = MAX_DURATION_S,
    progress: Progress | None = None,
) -> Night:
    """The episodes of crying in a recording of any length, in constant memory."""
    recording, stream = Recording(path, max_duration_s, progress), Stream(classifier, rules)
    changes = stream.push_recording(recording) + stream.finish()
    episodes = [change.episode for change in changes if not change.began]
    unheard, warnings = losses(stream.dead, recording)
    duration_s = max(stream.position_s, unheard[-1][1]) if unheard else stream.position_s  # a missing end is shown too
    return Night(os.fspath(path), duration_s, episodes, unheard, warnings)
