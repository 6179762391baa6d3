"""Where a monitor's events go, as the user gave it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from ..errors import BbcryError, needs_extra
from . import receivers
from .events import Kind
from .trust import Trust


@dataclass(frozen=True)
class Destinations:
    log: Path | None = None
    webhooks: Sequence[str] = ()
    pushes: Sequence[str] = ()
    command: str | None = None
    command_on: Sequence[str] = ()
    mqtt: str | None = None
    trust: Trust = field(default_factory=Trust)

    def open(self, name: str) -> list[tuple[str, receivers.Receiver]]:
        """Named receivers for one monitor. A mistake raises `BbcryError` here, and nothing is sent yet."""
        if unknown := set(self.command_on) - set(get_args(Kind)):
            raise BbcryError(f"there is no event {unknown.pop()!r}; choose from {', '.join(get_args(Kind))}")
        chosen = [("webhook", receivers.webhook(url, self.trust)) for url in self.webhooks]
        chosen += [("push", receivers.webhook(url, self.trust, plain=True)) for url in self.pushes]
        if self.log:
            chosen.append(("log", receivers.event_log(self.log)))
        if self.command:
            chosen.append(("command", receivers.command(self.command, self.command_on)))
        if self.mqtt:
            with needs_extra("monitor"):
                from .mqtt import MqttReceiver

            chosen.append(("MQTT", MqttReceiver(self.mqtt, name, self.trust)))
        return chosen
