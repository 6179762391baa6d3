"""When a recording began, as far as the file itself says."""

import re
from contextlib import suppress
from datetime import datetime, tzinfo
from pathlib import Path

import av

from ..audio.containers import file_options, open_container

DATE_AND_TIME = re.compile(
    r"(?<!\d)(20\d\d)[-_.:]?(\d\d)[-_.:]?(\d\d)(?:[-_ T]|\sat\s)?(\d\d)[-_.:h]?(\d\d)(?:[-_.:m]?(\d\d))?(?!\d)"
)


def stated_start(path: Path, name: str, zone: tzinfo) -> datetime | None:
    """The time on the wall in `zone`. The name comes first, since some phones tag a file with its end."""
    if in_name := written_time(name):
        return in_name
    with suppress(av.FFmpegError, ValueError), open_container(f"file:{path}", container_options=file_options()) as file:
        tags = {key.lower(): value for key, value in file.metadata.items()}
        if "date" in tags and len(tags.get("creation_time", "")) == len("21:30:00"):  # a broadcast WAV's, in local time
            return written_time(f"{tags['date']} {tags['creation_time']}")
        created = datetime.fromisoformat(tags.get("creation_time", ""))
        if created.year >= 2000:  # a recorder whose clock was never set starts in 1904 or 1970
            return created.astimezone(zone).replace(tzinfo=None) if created.tzinfo else created
    return None


def written_time(text: str) -> datetime | None:
    with suppress(ValueError):
        if match := DATE_AND_TIME.search(text):
            return datetime.strptime("".join(match.groups("00")), "%Y%m%d%H%M%S")
    return None
