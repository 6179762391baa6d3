"""Sorts recordings into takes: a file alone, or one recorder's segments of one night."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from ..audio.start_time import DATE_AND_TIME, FRIGATE, stated_start
from ..runtime.batch import file_size
from .night import night_of

# What differs between one recorder's files: dates, times, counters and checksums. Not the 2 in "cam2".
VARYING = re.compile(r"[0-9A-F]*\d{3}[0-9A-F]*|(?<![A-Za-z])\d\d", re.IGNORECASE)


@dataclass(frozen=True)
class Segment:
    path: str
    start: datetime | None


@dataclass(frozen=True)
class Take:
    series: str
    """The same for all of one recorder's nights, wherever the command is run."""
    segments: tuple[Segment, ...]

    @property
    def title(self) -> str:
        paths = [segment.path for segment in self.segments]
        camera = FRIGATE.search(Path(paths[0]).absolute().as_posix())
        return camera["camera"] if camera else Path(os.path.commonpath(list(map(os.path.abspath, paths)))).name

    def size(self) -> int:
        return sum(file_size(segment.path) for segment in self.segments)

    def absolute(self) -> "Take":
        return replace(self, segments=tuple(replace(s, path=str(Path(s.path).absolute())) for s in self.segments))


def into_takes(paths: Sequence[str]) -> list[Take]:
    """In the order of each one's first file."""
    groups: dict[tuple[str, object], list[Segment]] = defaultdict(list)
    for path in paths:
        whole = Path(path).absolute().as_posix()
        start = stated_start(Path(path), whole)
        groups[(series_of(whole), night_of(start)) if start else (whole, path)].append(Segment(path, start))
    return [
        Take(series, tuple(sorted(segments, key=lambda segment: segment.start.timestamp() if segment.start else 0)))
        for (series, _), segments in groups.items()
    ]


def series_of(path: str) -> str:
    if frigate := FRIGATE.search(path):
        return path[: frigate.start()] + frigate["camera"]
    return VARYING.sub("#", DATE_AND_TIME.sub("#", path))
