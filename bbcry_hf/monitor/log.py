"""Reads a monitor's event log back as nights, with the time that it could not hear, or was not running, as unheard."""

import json
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import Any

from ..errors import BbcryError
from ..runtime.tracking import Episode
from ..scanning.night import Night
from ..spans import merged
from .events import FORMAT_VERSION

NEEDED = ("event", "since", "hearing", "heartbeat_s", "duration_s", "cry_probability", "reason")
SILENT_BEATS = 2.5  # a longer gap between events means that the machine slept or hung


def read_log(path: Path) -> list[Night]:
    """One night for each monitor that wrote to the log."""
    by_name, damaged = defaultdict(list), 0
    with path.open("rb") as file:
        for line in filter(bytes.strip, file):
            try:
                event = json.loads(line.lstrip(b"\0"))  # a power cut may leave zeros before the next line
                if event["format_version"] > FORMAT_VERSION:
                    raise BbcryError(f"{path} has format {event['format_version']}, which needs a newer Bbcry")
                times = {key: datetime.fromisoformat(event[key]).timestamp() for key in ("time", "since") if event[key]}
                by_name[event["name"]].append({key: event[key] for key in NEEDED} | times)
            except (ValueError, KeyError, TypeError):
                damaged += 1
    if not by_name:
        raise BbcryError(f"{path} holds no events from `bbcry listen`")
    warnings = [f"{damaged} damaged line(s) of the log were left out."] if damaged else []
    return [as_night(name, events, warnings) for name, events in by_name.items()]


def as_night(name: str, events: list[dict[str, Any]], warnings: list[str]) -> Night:
    events.sort(key=lambda event: event["time"])
    origin = min(event["since"] or event["time"] for event in events)
    episodes: list[Episode] = []
    unheard: list[tuple[float, float]] = []
    previous, open_episode = events[0], False
    for event in events:
        at_s, gap_s = event["time"] - origin, event["time"] - previous["time"]
        restarted = event["event"] == "listening"
        if restarted or not previous["hearing"] or gap_s > SILENT_BEATS * event["heartbeat_s"]:
            unheard.append((at_s - gap_s, at_s))
        if event["event"] == "cant_hear":
            unheard.append((event["since"] - origin, at_s))
        open_episode &= not restarted and event["event"] != "started"
        if event["duration_s"] is not None:
            start_s = episodes.pop().start_s if open_episode else event["since"] - origin
            episodes.append(Episode(start_s, start_s + event["duration_s"], event["cry_probability"], event["reason"]))
            open_episode = event["event"] != "stopped"
        previous = event
    return Night(
        name,
        events[-1]["time"] - origin,
        episodes,
        merged(unheard),
        warnings,
        datetime.fromtimestamp(origin).astimezone(),
    )
