"""When a recording began, as far as its name, its folders or its tags say."""

import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from pathlib import Path

import av

from .containers import file_options

CLOCK_UNSET_BEFORE = 2000  # a device whose clock was never set starts in 1904 or 1970
DATE = r"(?<!\d)(20\d\d)[-_.:Y/]?(\d\d)[-_.:M/]?(\d\d)D?"
DATE_AND_TIME = re.compile(
    DATE + r"(?:[-_ T/]|\sat\s)?(\d\d)H?[-_.:h/]?(\d\d)M?(?:[-_.:m]?(\d\d)S?)?(?!\d)(Z|[+-]\d\d:?[03][05](?!\d))?"
)
FRIGATE = re.compile(DATE + r"/(\d\d)/(?P<camera>[^/]+)/(\d\d)\.(\d\d)\.mp4$")  # in UTC
TAGGED_SUFFIXES = ("", ".3gp", ".m4a", ".m4v", ".mka", ".mkv", ".mov", ".mp4", ".wav", ".webm")


def stated_start(path: Path, name: str, zone: tzinfo | None = None) -> datetime | None:
    """In the recording's own zone if it names one, and otherwise in `zone`, or this machine's.

    `name` may have folders. It comes before the tags, since some phones tag a file with its end.
    """
    stated = named_time(name) or tagged_time(path)
    if stated is None or stated.year < CLOCK_UNSET_BEFORE:
        return None
    if stated.tzinfo is None:
        return stated.replace(tzinfo=zone).astimezone(zone)
    return stated.astimezone(zone) if stated.tzinfo is UTC else stated


def named_time(name: str) -> datetime | None:
    """The time must end in the file's own name, though a camera's card may begin it in the folders."""
    with suppress(ValueError):
        if match := FRIGATE.search(name):
            digits = "".join(match.group(1, 2, 3, 4, 6, 7))
            return datetime.strptime(digits, "%Y%m%d%H%M%S").replace(tzinfo=UTC)
        match = DATE_AND_TIME.search(name, name.rfind("/") + 1) or next(
            (match for match in DATE_AND_TIME.finditer(name) if match.end() > name.rfind("/") + 1), None
        )
        if match:
            *parts, offset = match.groups("")
            has_offset = bool(offset and parts[5])  # after minutes alone, "-0530" is more likely when it ended
            text = "".join(parts).ljust(14, "0") + (offset if has_offset else "")
            return datetime.strptime(text, "%Y%m%d%H%M%S%z" if has_offset else "%Y%m%d%H%M%S")
    return None


def tagged_time(path: Path) -> datetime | None:
    if path.suffix.lower() not in TAGGED_SUFFIXES or not path.is_file():  # a pipe can be read only once
        return None
    with suppress(av.FFmpegError, OSError, ValueError), path.open("rb") as head:
        with av.open(f"file:{path}", "r", container_options=file_options(head.read(12))) as file:
            tags = {key.lower(): value for key, value in file.metadata.items()}
        if "date" in tags and len(tags.get("creation_time", "")) == len("21:30:00"):  # a broadcast WAV's, in local time
            return named_time(f"{tags['date']} {tags['creation_time']}".replace("/", "-"))
        return datetime.fromisoformat(tags.get("com.apple.quicktime.creationdate") or tags.get("creation_time", ""))
    return None
