"""Sends a phone plain messages, as ntfy wants them, and leaves word on the server in case the monitor dies."""

import hashlib
import logging
import platform
from collections import deque
from contextlib import suppress
from typing import Any

from ...text import span
from ..events import Event
from ..outbox import Receiver, RefusedError
from ..trust import Trust
from .phone import Crying, Deafness, Message, Notices
from .webhook import Endpoint

logger = logging.getLogger(__name__)

DAY_S, HEARTBEAT_S = 86_400, 3600
# ntfy.sh allows 250 messages a day. Past this many, only new cries, new losses of sound and the switch go.
ALLOWANCE = 150
RENEW_SHARE = 5 / 6


class Push(Receiver):
    """ntfy replaces a scheduled message that is sent again under its sequence id, which makes a dead man's switch.

    An older server would deliver each one, so the switch is used only if the server has echoed a sequence id.

    Args:
        monitor: The monitor's name.
        source: What it listens to. With the name and the machine, it lets a restarted monitor find its own switch.
        dead_after_s: How long after its last word the server reports the monitor dead. 0 does without.
    """

    name = "push service"

    def __init__(self, url: str, trust: Trust, monitor: str, source: str, dead_after_s: int) -> None:
        self._endpoint, self._monitor, self._dead_after_s = Endpoint(url, trust, "a push"), monitor, dead_after_s
        self._switch_id = hashlib.sha256(ascii((platform.node(), monitor, source)).encode()).hexdigest()[:24]
        self._topics = (Notices(), Crying(), Deafness())
        self._latest: Event | None = None
        self._sent_at: deque[float] = deque()
        self._has_switch: bool | None = None if dead_after_s else False
        self._armed_at: float | None = None

    def test(self, event: Event) -> None:
        self._post(event.message, "high")

    def deliver(self, waiting: deque[Event], now: float) -> None:
        while waiting:
            self._latest = waiting.popleft()
            for topic in self._topics:
                topic.add(self._latest, now)
        if self._latest is None:
            return
        is_last = self._latest.event == "exited"
        while self._sent_at and self._sent_at[0] < now - DAY_S:
            self._sent_at.popleft()
        for topic in self._topics:
            while message := topic.due(now, is_last):
                self._tell(message, now)
        if is_last:
            self._post(self._latest.message, "high", self._switch_id)  # which also withdraws the scheduled one
            self._latest = None
        elif self._has_switch:
            self._renew_switch(now)
        elif self._sent_at and now - self._sent_at[-1] >= HEARTBEAT_S:
            text = "Running." if self._latest.hearing else "Running, but it can't hear."
            self._tell(Message(text, "low", False, lambda: None), now)

    def _tell(self, message: Message, now: float) -> None:
        if message.is_essential or len(self._sent_at) < ALLOWANCE:
            try:
                # The first one takes the place of a message that a crashed monitor left scheduled.
                answer = self._post(message.text, message.priority, self._switch_id if self._has_switch is None else "")
            except RefusedError as error:
                logger.warning("%s: %s", self.name, error)
            else:
                if self._has_switch is None:
                    self._has_switch = echoed_sequence_id(answer) == self._switch_id
            self._sent_at.append(now)
        message.told()

    def _renew_switch(self, now: float) -> None:
        if self._armed_at is not None and now - self._armed_at >= self._dead_after_s:
            self._tell(Message("Running again.", "default", True, self._disarmed), now)
        if self._armed_at is None or now - self._armed_at >= RENEW_SHARE * self._dead_after_s:
            text = f"The monitor has been silent for {span(self._dead_after_s)}: it may have lost power or network."
            try:
                self._post(text, "high", self._switch_id, {"X-Delay": f"{self._dead_after_s}s"})
            except RefusedError:  # a server with no cache can't schedule
                self._has_switch = False
            self._armed_at = now
            self._sent_at.append(now)

    def _disarmed(self) -> None:
        self._armed_at = None

    def _post(self, text: str, priority: str, sequence_id: str = "", more: dict[str, str] | None = None) -> Any:
        headers = {"Content-Type": "text/plain; charset=utf-8", "Priority": priority} | (more or {})
        if sequence_id:
            headers["X-Sequence-ID"] = sequence_id
        return self._endpoint.post(f"{self._monitor}: {text}", headers)


def echoed_sequence_id(answer: Any) -> str | None:
    with suppress(ValueError, AttributeError):
        return answer.json().get("sequence_id")
    return None
