"""A monitor's name and rhythm. Light to import, so that the command line shows these very defaults."""

from dataclasses import dataclass

SWITCH_S, MIN_SWITCH_S = 1800, 10  # for the dead man's switch; each renewal spends one of the day's pushes


@dataclass(frozen=True)
class WatchSettings:
    name: str = "bbcry"
    reminder_s: float = 60.0
    heartbeat_s: float = 60.0
    notice: str = ""
    """Added to the first event's message."""
