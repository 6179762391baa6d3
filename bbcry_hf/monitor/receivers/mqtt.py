"""A monitor's state and events on MQTT, and Home Assistant's commands back."""

import logging
import re
import secrets
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client

from ..events import Event
from ..outbox import DeliveryError, Receiver
from ..remote import Remote
from ..trust import Trust
from .broker import Broker
from .home_assistant import DISCOVERY, States, discovery_messages

logger = logging.getLogger(__name__)

CLAIM_S = 0.5  # for another monitor to answer that the name is taken
PATIENCE_S, TEST_PATIENCE_S = 3, 8
LEVEL_EVERY_S, LEVEL_FLOOR_DB = 10, -100


class MqttReceiver(Receiver):
    """States go at QoS 0 and afresh on each connection: at QoS 1, paho would resend old ones after the new.

    Of two monitors with one name, the one that started later becomes `NAME 2`.
    """

    name = "MQTT broker"

    def __init__(self, url: str, monitor: str, trust: Trust, remote: Remote | None = None) -> None:
        self._broker, self._remote = Broker(url, trust), remote
        self._given_name, self._number = monitor, 1
        self._claim = f"{time.time_ns():020}-{secrets.token_hex(4)}".encode()
        self._states = States()
        self._lock = threading.RLock()  # an older state must never be published after a newer one
        self._client: Client | None = None
        self._ready = threading.Event()
        self._is_introduced = self._has_exited = False
        self._level_at = 0.0

    @property
    def _monitor(self) -> str:
        return self._given_name if self._number == 1 else f"{self._given_name} {self._number}"

    @property
    def _node(self) -> str:
        return re.sub(r"[^a-z0-9-]", lambda match: f"_{ord(match[0]):x}", self._monitor.lower())  # safe in topics

    def _topic(self, key: str) -> str:
        return f"bbcry/{self._node}/{key}"

    def follow(self, event: Event) -> None:
        with self._lock:
            self._states.follow(event)

    def deliver(self, waiting: deque[Event], now: float) -> None:
        if self._client is None:
            if not waiting:
                return  # or the broker would show a quiet room that nobody is listening to
            self._connect()
            self._ready.wait(PATIENCE_S)
        with self._lock:
            client = self._client
            if self._has_exited:
                return
            if client is None or not self._ready.is_set():
                raise DeliveryError(self._broker.problem)
            if waiting:
                self._states.catch_up(waiting)
                self._publish_states(client)
            while waiting:
                event = waiting.popleft()
                client.publish(self._topic("event"), event.as_json(), qos=1)
                self._has_exited = event.event == "exited"
            if self._remote and now >= self._level_at:
                self._level_at = now + LEVEL_EVERY_S
                client.publish(self._topic("level"), round(max(self._remote.level_db, LEVEL_FLOOR_DB)))
        if self._has_exited:
            with suppress(RuntimeError):  # the connection was lost, and the will says the same
                client.publish(self._topic("availability"), "offline", 1, True).wait_for_publish(PATIENCE_S)
            client.disconnect()

    def test(self, event: Event) -> None:
        """Leaves the states alone, since a monitor of this name may be running."""
        connected = threading.Event()
        client = self._broker.client(lambda _: connected.set())
        client.loop_start()
        if not connected.wait(TEST_PATIENCE_S):
            client.disconnect()
            raise DeliveryError(self._broker.problem)
        client.publish(self._topic("test"), "ON", qos=1)
        sent = client.publish(self._topic("event"), event.as_json(), qos=1)
        sent.wait_for_publish(PATIENCE_S)
        client.disconnect()
        if not sent.is_published():
            raise DeliveryError("the broker did not confirm the message")

    def _connect(self) -> None:
        self._client = client = self._broker.client(self._on_connected)
        client.will_set(self._topic("availability"), "offline", qos=1, retain=True)
        client.on_message, client.on_disconnect = self._on_message, self._on_disconnect
        client.loop_start()

    def _on_connected(self, client: Client) -> None:
        topics = ["claim", "availability", "cried_today", "snooze/set", "not_crying/set"]
        client.subscribe([(f"{DISCOVERY}/status", 0), *((self._topic(key), 0) for key in topics)])
        client.publish(self._topic("claim"), self._claim)
        timer = threading.Timer(CLAIM_S, self._introduce, [client])
        timer.daemon = True
        timer.start()

    def _on_disconnect(self, client: Client, *_: Any) -> None:
        if client is self._client:
            self._ready.clear()

    def _on_message(self, client: Client, _data: Any, message: Any) -> None:
        key, payload = message.topic.removeprefix(self._topic("")), message.payload
        if client is not self._client:
            return
        if key == "cried_today" and message.retain and not self._is_introduced:
            with self._lock:
                self._states.resume(payload)
        elif message.retain:
            return  # an old command is no command
        elif key == "claim" and payload != self._claim:
            self._settle_name(client, theirs=payload)
        elif (key, payload) in ((f"{DISCOVERY}/status", b"online"), ("availability", b"offline")):
            # Home Assistant has started, or the broker has only now noticed that an old connection is dead.
            if self._ready.is_set():
                self._introduce(client)
        elif key == "snooze/set" and self._remote:
            self._remote.snooze(payload == b"ON")
        elif key == "not_crying/set" and self._remote and self._remote.not_crying:
            threading.Thread(target=self._remote.not_crying, daemon=True).start()

    def _settle_name(self, client: Client, theirs: bytes) -> None:
        if self._claim < theirs:
            client.publish(self._topic("claim"), self._claim)
            return
        with self._lock:
            self._ready.clear()
            client.disconnect()
            self._number += 1
            self._states.resume(b"")  # the other monitor's minutes
            self._connect()
        message = f"Another monitor has this name, so on MQTT this one is '{self._monitor}'. Give each its own --name."
        logger.warning("%s", message)

    def _introduce(self, client: Client) -> None:
        lacking = set() if self._remote else {"level", "snooze"}
        if not (self._remote and self._remote.not_crying):
            lacking.add("not_crying")
        with self._lock:
            if client is not self._client or self._has_exited or not client.is_connected():
                return
            for topic, config in discovery_messages(self._monitor, self._node, lacking).items():
                client.publish(topic, config, retain=True)
            self._publish_states(client)  # before "online", so that a state left by a crash is never shown as live
            client.publish(self._topic("availability"), "online", retain=True)
            self._is_introduced = True
            self._ready.set()

    def _publish_states(self, client: Client) -> None:
        for key, payload in self._states.payloads.items():
            client.publish(self._topic(key), payload, retain=True)
