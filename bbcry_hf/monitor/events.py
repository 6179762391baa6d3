"""What a monitor tells its receivers. Every event carries the whole state, so a missed one does no lasting harm."""

import json
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Literal

FORMAT_VERSION = 1

Kind = Literal[
    "listening", "started", "reminder", "stopped", "cant_hear", "hearing_again", "heartbeat", "notice", "test", "exited"
]


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="milliseconds")


@dataclass(frozen=True)
class Event:
    event: Kind
    time: str
    name: str
    crying: bool
    hearing: bool
    message: str
    since: str | None = None
    """When the episode began, or when sound was last heard."""
    duration_s: float | None = None
    cry_probability: float | None = None
    reason: str | None = None
    clip: str | None = None
    heartbeat_s: float | None = None
    """A receiver that hears nothing for longer than this should assume that the monitor is dead."""
    snoozed: bool = False
    """Someone has asked not to be alerted to crying for a while."""
    format_version: int = FORMAT_VERSION

    def as_json(self) -> str:
        return json.dumps(asdict(self))
