"""The entities that Home Assistant discovers, and their states."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from ... import __version__
from ..events import Event

DISCOVERY = "homeassistant"
MISSED_CRY_SHOWN = timedelta(minutes=5)  # Home Assistant may take that long to be back itself
MAX_STATE_LENGTH = 255  # Home Assistant's own limit
# Each has its state in the topic of its key, and takes commands in KEY/set.
ENTITIES: dict[str, tuple[str, dict[str, Any]]] = {
    "crying": ("binary_sensor", {"name": "Crying", "device_class": "sound"}),
    "cant_hear": ("binary_sensor", {"name": "Can't hear", "device_class": "problem"}),
    "missed_cry": ("binary_sensor", {"name": "Cried while offline"}),
    "test": ("binary_sensor", {"name": "Test alert", "off_delay": 5, "entity_category": "diagnostic"}),
    "last_cry": ("sensor", {"name": "Last cry", "device_class": "timestamp"}),
    "cried_today": (
        "sensor",
        {
            "name": "Cried today",
            "device_class": "duration",
            "unit_of_measurement": "min",
            "state_class": "total_increasing",
            "value_template": "{{ value_json.minutes }}",
        },
    ),
    "notice": ("sensor", {"name": "Notice", "entity_category": "diagnostic"}),
    "level": ("sensor", {"name": "Sound level", "unit_of_measurement": "dB", "state_class": "measurement"}),
    "snooze": ("switch", {"name": "Snooze", "icon": "mdi:sleep"}),
    "not_crying": ("button", {"name": "That wasn't crying", "icon": "mdi:thumb-down"}),
}


def discovery_messages(name: str, node: str, lacking: set[str]) -> dict[str, str]:
    """By topic. An empty one withdraws an entity that an earlier monitor of this name had."""
    device = {"identifiers": [f"bbcry_{node}"], "name": name, "manufacturer": "Bbcry", "sw_version": __version__}
    messages = {}
    for key, (platform, settings) in ENTITIES.items():
        config = settings | {"unique_id": f"bbcry_{node}_{key}", "device": device}
        if key != "test":  # a test must get through while no monitor runs
            config["availability_topic"] = f"bbcry/{node}/availability"
        if platform != "button":
            config["state_topic"] = f"bbcry/{node}/{key}"
        if platform in ("switch", "button"):
            config["command_topic"] = f"bbcry/{node}/{key}/set"
        messages[f"{DISCOVERY}/{platform}/bbcry_{node}/{key}/config"] = "" if key in lacking else json.dumps(config)
    return messages


class States:
    """The payload of each state's topic, from the events so far."""

    def __init__(self) -> None:
        self.payloads: dict[str, str] = {}
        self._day, self._earlier_s = "", 0.0
        self._bouts_s: list[float] = []
        self._missed_at: datetime | None = None

    def follow(self, event: Event) -> None:
        now = datetime.fromisoformat(event.time)
        if self._day != now.date().isoformat():
            self._day, self._earlier_s = now.date().isoformat(), 0.0
            self._bouts_s = [0.0] if event.event != "started" else []  # one may be under way at midnight
        if event.event == "started":
            self._bouts_s.append(0.0)
        if event.since and event.duration_s is not None:
            began, midnight = datetime.fromisoformat(event.since), now.replace(hour=0, minute=0, second=0)
            ended = began + timedelta(seconds=event.duration_s)
            self._bouts_s[-1] = max((ended - max(began, midnight)).total_seconds(), 0.0)
            self.payloads["last_cry"] = event.since
        if event.event in ("listening", "notice"):
            self.payloads["notice"] = event.message[:MAX_STATE_LENGTH]
        for key, is_on in (("crying", event.crying), ("cant_hear", not event.hearing), ("snooze", event.snoozed)):
            self.payloads[key] = "ON" if is_on else "OFF"
        is_recent = self._missed_at and abs(now - self._missed_at) < MISSED_CRY_SHOWN
        self.payloads["missed_cry"] = "ON" if is_recent else "OFF"
        self._add_up()

    def catch_up(self, unsent: Sequence[Event]) -> None:
        """A bout that began and ended in events that have not gone out would leave no trace in `crying`."""
        kinds = [event.event for event in unsent if not event.snoozed]
        if "started" in kinds and "stopped" in kinds[kinds.index("started") :]:
            self._missed_at, self.payloads["missed_cry"] = datetime.fromisoformat(unsent[-1].time), "ON"

    def resume(self, retained: bytes) -> None:
        """Goes on from the minutes that the broker kept for a monitor that has since restarted."""
        self._earlier_s = 0.0
        with suppress(ValueError, KeyError, TypeError):
            earlier = json.loads(retained)
            if earlier["day"] == self._day:
                self._earlier_s = 60 * float(earlier["minutes"])
        self._add_up()

    def _add_up(self) -> None:
        minutes = round((self._earlier_s + sum(self._bouts_s)) / 60, 2)
        self.payloads["cried_today"] = json.dumps({"day": self._day, "minutes": minutes})
