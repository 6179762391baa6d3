"""What a phone is told, and when: every cry and every loss of sound, in few messages.

Each topic gathers events, and says when a message is due. It counts as told only once that message has gone, so what
happened during an outage is summed up afterwards.
"""

from collections.abc import Callable
from typing import NamedTuple

from ...text import span
from ..events import Event

MERGE_S = 60  # crying that resumes within this time is, for the phone, the same crying
LATE_S = 30
FIRST_REMINDER_S, LAST_REMINDER_S = 50, 900  # the first is under the minute at which `reminder` events come
DEAF_REMINDERS_S = (240, 900, 3600)
FIRST_PROOF_S, LAST_PROOF_S = 20, 1800  # how long the sound must be back before the all-clear
CALM_S = 3600


class Message(NamedTuple):
    text: str
    priority: str
    is_essential: bool
    """Sent however little of the day's allowance is left."""
    told: Callable[[], None]


def time_of_day(event: Event) -> str:
    return (event.since or event.time)[11:16]


class Crying:
    def __init__(self) -> None:
        self._untold: list[tuple[float, Event]] = []
        self._reminder: Event | None = None
        self._stopped: tuple[float, Event] | None = None
        self._alerted_at: float | None = None  # None once the phone knows that the crying is over
        self._gap_s = FIRST_REMINDER_S
        self._is_snoozed_bout = False

    def add(self, event: Event, now: float) -> None:
        if event.event == "stopped":
            self._stopped, self._reminder = (now, event), None
        elif event.event in ("started", "reminder"):
            self._stopped = None
            if not event.snoozed and (event.event == "started" or self._is_snoozed_bout):
                self._untold.append((now, event))
            self._reminder = None if event.snoozed or self._untold else event
            self._is_snoozed_bout = event.snoozed

    def due(self, now: float, is_last: bool) -> Message | None:
        rested_s = now - self._alerted_at if self._alerted_at is not None else float("inf")
        if self._untold and (is_last or rested_s >= MERGE_S):
            return Message(self._news(now), "high", True, lambda: self._alerted(now, FIRST_REMINDER_S))
        if self._reminder and rested_s >= self._gap_s and not is_last:
            longer_s = min(2 * self._gap_s, LAST_REMINDER_S)
            return Message(self._reminder.message, "high", False, lambda: self._alerted(now, longer_s))
        is_over = self._stopped and (is_last or now - self._stopped[0] >= MERGE_S)
        if self._stopped and is_over and self._alerted_at is not None and not self._untold:
            return Message(self._stopped[1].message, "low", False, self._calmed)
        return None

    def _news(self, now: float) -> str:
        (first_at, first), latest = self._untold[0], self._untold[-1][1]
        if now - first_at < LATE_S and len(self._untold) == 1:
            return latest.message
        bouts = f"{len(self._untold)} bouts since" if len(self._untold) > 1 else "It began at"
        if self._stopped is None:
            return f"{latest.message} {bouts} {time_of_day(first)}."
        return f"A baby cried. {bouts} {time_of_day(first)}. {self._stopped[1].message}"

    def _alerted(self, now: float, gap_s: int) -> None:
        self._untold, self._reminder, self._alerted_at, self._gap_s = [], None, now, gap_s

    def _calmed(self) -> None:
        self._stopped = self._alerted_at = None


class Deafness:
    """The more often the sound is lost, the longer it must be back before the phone is told that all is well."""

    def __init__(self) -> None:
        self._first: Event | None = None
        self._latest: Event | None = None
        self._back_at: float | None = None
        self._alerted_at = self._cleared_at = 0.0
        self._alerts = self._drops = 0
        self._proof_s = FIRST_PROOF_S

    def add(self, event: Event, now: float) -> None:
        if event.event == "hearing_again":
            self._back_at = now
        elif event.event == "cant_hear":
            if self._first is None:
                is_fresh = not self._cleared_at or now - self._cleared_at >= CALM_S
                self._proof_s = FIRST_PROOF_S if is_fresh else min(4 * self._proof_s, LAST_PROOF_S)
                self._first = event
            if self._latest is None or self._back_at is not None:
                self._drops += 1
            self._latest, self._back_at = event, None

    def due(self, now: float, is_last: bool) -> Message | None:
        if self._first is None or self._latest is None:
            return None
        since = f"{self._drops} times since" if self._drops > 1 else "at"
        history = f"The sound was lost {since} {time_of_day(self._first)}."
        if not self._alerts:
            text = self._latest.message if self._back_at is None else f"{history} It is back."
            return Message(text, "high" if self._back_at is None else "default", True, lambda: self._alerted(now))
        if is_last:
            return None
        if self._back_at is None:
            if now - self._alerted_at >= DEAF_REMINDERS_S[min(self._alerts, len(DEAF_REMINDERS_S)) - 1]:
                return Message(f"{self._latest.message} {history}", "high", False, lambda: self._alerted(now))
        elif now - self._back_at >= self._proof_s:
            steady = f"Hearing again, for {span(self._proof_s)} now."
            return Message(f"{steady} {history}", "low", False, lambda: self._cleared(now))
        return None

    def _alerted(self, now: float) -> None:
        self._alerts, self._alerted_at = self._alerts + 1, now

    def _cleared(self, now: float) -> None:
        self._first = self._latest = self._back_at = None
        self._alerts, self._drops, self._cleared_at = 0, 0, now


class Notices:
    """The monitor's start, and what it has to say of itself. Those that wait together go as one."""

    def __init__(self) -> None:
        self._texts: dict[str, None] = {}

    def add(self, event: Event, now: float) -> None:
        if event.event in ("listening", "notice"):
            self._texts.pop(event.message, None)
            self._texts[event.message] = None

    def due(self, now: float, is_last: bool) -> Message | None:
        return Message(" ".join(list(self._texts)[-5:]), "low", False, self._texts.clear) if self._texts else None
