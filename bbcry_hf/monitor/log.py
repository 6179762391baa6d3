"""Reads a monitor's event log back as nights, with the time that it could not hear, or was not running, as unheard."""

import json
from collections import defaultdict
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from pathlib import Path

import msgspec

from ..errors import BbcryError
from ..runtime.tracking import Episode
from ..scanning.night import Night, night_of, shifted
from ..spans import Span, merged
from .events import FORMAT_VERSION

SILENT_BEATS = 2.5  # a longer gap between events means that the machine slept or hung, or that its clock was set


class Line(msgspec.Struct):
    event: str
    time: datetime
    name: str
    hearing: bool
    heartbeat_s: float
    since: datetime | None = None
    duration_s: float | None = None
    cry_probability: float | None = None
    reason: str | None = None
    clip: str | None = None


def read_log(path: Path) -> list[Night]:
    """Each monitor's nights, from noon to noon."""
    by_name, damaged = defaultdict(list), 0
    with path.open("rb") as file:
        for text in filter(bytes.strip, file):
            try:
                event = json.loads(text.lstrip(b"\0"))  # a power cut may leave zeros before the next line
                if event["format_version"] > FORMAT_VERSION:
                    raise BbcryError(f"{path} has format {event['format_version']}, which needs a newer Bbcry")
                if event["event"] != "test":
                    by_name[event["name"]].append(msgspec.convert(event, Line))
            except (ValueError, KeyError, TypeError, msgspec.ValidationError):
                damaged += 1
    if not by_name:
        raise BbcryError(f"{path} holds no events from `bbcry listen`")
    nights = [night for name, lines in by_name.items() for night in as_nights(name, lines, path.parent)]
    if damaged:
        nights[0].warnings.append(f"{damaged} damaged line(s) of the log were left out.")
    return nights


def as_nights(name: str, lines: list[Line], folder: Path) -> list[Night]:
    """The lines are in the order in which they were written, which holds even when the clock was set back."""
    heard, bouts = heard_spans(lines), defaultdict(list)
    moments: dict[date, list[datetime]] = defaultdict(list)
    for began, episode, clip in episodes_of(lines):
        bouts[night_of(began)].append((episode, clip))
        moments[night_of(began)].append(began)
    for line in lines:
        moments[night_of(line.time)].append(line.time)
    nights = []
    for day, times in sorted(moments.items()):
        start, end = min(times), max(times)
        # Listening that goes on across noon leaves no hole there.
        noon, next_noon = (
            datetime.combine(day + timedelta(n), time(12), at.tzinfo) for n, at in enumerate((start, end))
        )
        start, end = (noon if covers(heard, noon) else start), (next_noon if covers(heard, next_noon) else end)
        origin, last = start.timestamp(), max([end.timestamp(), *(episode.end_s for episode, _ in bouts[day])])
        edges = [origin, *(min(max(edge, origin), last) for span in heard for edge in span), last]
        unheard = merged(
            (first - origin, second - origin) for first, second in zip(edges[::2], edges[1::2], strict=True)
        )
        night = Night(name, last - origin, [], unheard, [], start)
        for episode, clip in sorted(bouts[day], key=lambda bout: bout[0].start_s):
            night.episodes.append(shifted(episode, -origin))
            if found := find_clip(clip, folder):
                night.clips[night.clip_key(night.episodes[-1])] = found
        nights.append(night)
    return nights


def covers(spans: list[Span], moment: datetime) -> bool:
    return any(first < moment.timestamp() < last for first, last in spans)


def heard_spans(lines: list[Line]) -> list[Span]:
    """In Unix time."""
    spans: list[Span] = []
    for previous, line in pairwise(lines):
        first, last = previous.time.timestamp(), line.time.timestamp()
        if previous.hearing and line.event != "listening" and last - first <= SILENT_BEATS * line.heartbeat_s:
            spans.append((first, last))
        if line.since and line.event == "cant_hear":  # it takes some seconds to be sure of that
            lost = line.since.timestamp()
            while spans and spans[-1][0] >= lost:
                spans.pop()
            if spans and spans[-1][1] > lost:
                spans[-1] = (spans[-1][0], lost)
    return merged(spans)


def episodes_of(lines: list[Line]) -> list[tuple[datetime, Episode, str | None]]:
    """Each one's start, the episode in Unix time, and its clip. One that a crash cut short lasts as far as is known."""
    found: list[tuple[datetime, Episode, str | None]] = []
    is_open = False
    for line in lines:
        is_open &= line.event not in ("listening", "started")
        if line.since and line.duration_s is not None:
            began, _, clip = found.pop() if is_open else (line.since, None, None)
            start_s = began.timestamp()
            episode = Episode(start_s, start_s + line.duration_s, line.cry_probability or 0.0, line.reason)
            found.append((began, episode, line.clip or clip))
            is_open = line.event != "stopped"
    return found


def find_clip(clip: str | None, log_folder: Path) -> str | None:
    """The log has the path as the monitor was given it, and the two may since have been copied elsewhere."""
    if clip is None:
        return None
    path = Path(clip)
    places = (path, log_folder / path, log_folder / path.parent.name / path.name)
    return next((str(place.absolute()) for place in places if place.is_file()), None)
