"""One recording or stretch of listening, and what was heard in it."""

import os
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from typing import Self

from ..audio import Recording
from ..audio.mono import MAX_DURATION_S
from ..audio.recording import Progress
from ..audio.unheard import losses
from ..runtime.classifier import Classifier
from ..runtime.episodes import Stream
from ..runtime.rules import EpisodeRules
from ..runtime.tracking import Episode
from ..spans import Span, merged, total_seconds
from ..text import elapsed

HOUR_S = 3600


def night_of(moment: datetime) -> date:
    """A night runs from noon to noon, and goes by the date of its evening."""
    return (moment - timedelta(hours=12)).date()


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
    error: str | None = None
    """Why none of it could be read."""
    clips: dict[str, str] = field(default_factory=dict)
    """The files that hold episodes' sound, by `clip_key`."""
    files: list["Night"] | None = None
    """If it was joined from a recorder's segments: those with something to tell, each on its own time."""

    def cut(self, start_s: float, end_s: float) -> Self:
        """This stretch of a night whose start is known, with the episodes that begin in it."""
        start, end = self.moment(start_s), self.moment(end_s)
        assert start and end
        kept = [episode for episode in self.episodes if start_s <= episode.start_s < end_s]
        keys = {self.clip_key(episode) for episode in kept}
        return replace(
            self,
            duration_s=end_s - start_s,
            episodes=[shifted(episode, -start_s) for episode in kept],
            unheard=merged((max(first, start_s) - start_s, min(last, end_s) - start_s) for first, last in self.unheard),
            start=start,
            clips={key: clip for key, clip in self.clips.items() if key in keys},
            files=self.files and [file for file in self.files if file.start and start <= file.start < end],
        )

    def begin_at(self, start: datetime) -> None:
        if self.start:
            for file in self.files or ():
                file.start = file.start and start.astimezone(start.tzinfo) + (file.start - self.start)
        self.start = start.astimezone(start.tzinfo)

    def clip_key(self, episode: Episode) -> str:
        moment = self.moment(episode.start_s)
        return f"{moment.timestamp():.0f}" if moment else ""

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
        """The time in the recording's own zone. In this machine's, it stays right across a change to summer time."""
        if self.start is None:
            return None
        start = self.start.astimezone(self.start.tzinfo)
        moment = start + timedelta(seconds=at_s)
        return moment.astimezone() if start.utcoffset() == start.astimezone().utcoffset() else moment

    def when(self, at_s: float, dated: bool = False) -> str:
        """By the clock, or else in words that can't be taken for a time of night."""
        moment = self.moment(at_s)
        if moment is None:
            return elapsed(at_s)
        return f"{moment:%a %d %b %H:%M:%S}" if dated else f"{moment:%a %H:%M:%S}"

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


def shifted(episode: Episode, by_s: float) -> Episode:
    return replace(episode, start_s=episode.start_s + by_s, end_s=episode.end_s + by_s)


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
