"""Where a monitor's events go, as the user gave it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from ...errors import BbcryError, needs_extra
from ..events import Kind
from ..outbox import Receiver
from ..remote import Remote
from ..settings import MIN_SWITCH_S, SWITCH_S
from ..trust import Trust
from .command import Command
from .log_file import LogFile
from .push import Push
from .webhook import Webhook


@dataclass(frozen=True)
class Destinations:
    log: Path | None = None
    webhooks: Sequence[str] = ()
    pushes: Sequence[str] = ()
    command: str | None = None
    command_on: Sequence[str] = ()
    mqtt: str | None = None
    trust: Trust = field(default_factory=Trust)
    keep_days: int | None = None
    dead_after_s: int = SWITCH_S

    def open(self, name: str, source: str = "", remote: Remote | None = None) -> list[Receiver]:
        """The receivers of one monitor. A mistake raises `BbcryError` here, and nothing is sent yet."""
        if unknown := set(self.command_on) - set(get_args(Kind)):
            raise BbcryError(f"there is no event {unknown.pop()!r}; choose from {', '.join(get_args(Kind))}")
        if 0 < self.dead_after_s < MIN_SWITCH_S:
            raise BbcryError(f"--dead-after must be 0 or at least {MIN_SWITCH_S}, the shortest delay that ntfy takes")
        chosen: list[Receiver] = [Webhook(url, self.trust) for url in self.webhooks]
        chosen += [Push(url, self.trust, name, source, self.dead_after_s) for url in self.pushes]
        if self.log:
            chosen.append(LogFile(self.log, self.keep_days))
        if self.command:
            chosen.append(Command(self.command, self.command_on))
        if self.mqtt:
            with needs_extra("monitor"):
                from .mqtt import MqttReceiver

            chosen.append(MqttReceiver(self.mqtt, name, self.trust, remote))
        return chosen
