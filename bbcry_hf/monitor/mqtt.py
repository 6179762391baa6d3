"""MQTT, with Home Assistant's discovery."""

import json
import logging
import re
import sys
import threading
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from .. import __version__
from ..errors import BbcryError
from .events import Event
from .trust import Trust, refused_certificate

logger = logging.getLogger(__name__)

PORTS = {"mqtt": 1883, "mqtts": 8883}
DISCOVERY = "homeassistant"
KEEPALIVE_S = 10
SENSORS = {"crying": ("Crying", "sound"), "cant_hear": ("Can't hear", "problem")}


class MqttReceiver:
    def __init__(self, url: str, name: str, trust: Trust) -> None:
        try:
            address = urlsplit(url)
            host, port = address.hostname, address.port or PORTS[address.scheme]
        except (ValueError, KeyError):
            host = None
        if not host or address.scheme not in PORTS:
            raise BbcryError(
                "a broker's address must look like mqtt://user:password@host:1883, odd characters percent-encoded"
            )
        self.name = name
        self.node = re.sub(r"[^a-z0-9-]", lambda match: f"_{ord(match[0]):x}", name.lower())  # safe in topics
        self.topic = f"bbcry/{self.node}"
        self._state = {"crying": "OFF", "cant_hear": "OFF"}
        self._lock = threading.Lock()  # an older state must never be published after a newer one
        self._connected = threading.Event()
        self._complained = False

        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id=f"bbcry-{self.node}")
        if address.username:
            client.username_pw_set(unquote(address.username), unquote(address.password or ""))
        if address.scheme == "mqtts":
            client.tls_set_context(trust.context())
        client.will_set(f"{self.topic}/availability", "offline", qos=1, retain=True)
        client.on_connect, client.on_message = self._on_connect, self._on_message
        client.on_connect_fail = self._on_connect_fail
        client.on_disconnect = lambda *_: self._connected.clear()
        client.reconnect_delay_set(1, 5)
        client.connect_async(host, port, KEEPALIVE_S)

    def __call__(self, event: Event) -> None:
        if event.event == "listening":
            self._client.loop_start()  # only now, or the broker would show a quiet room that nobody is listening to
            self._connected.wait(2)
        with self._lock:
            self._state = {"crying": "ON" if event.crying else "OFF", "cant_hear": "OFF" if event.hearing else "ON"}
            if not self._connected.is_set():
                return  # the state goes out on reconnecting; queued alarms would arrive stale
            self._publish_state()
            self._client.publish(f"{self.topic}/event", event.as_json(), qos=1)
        if event.event == "exited":
            with suppress(RuntimeError):  # the connection was lost, and the will says the same
                self._client.publish(f"{self.topic}/availability", "offline", qos=1, retain=True).wait_for_publish(2)
            self._client.disconnect()

    def _on_connect(self, client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            self._complain(f"the broker refused the connection ({reason})")
            return
        self._complained = False
        client.subscribe(f"{DISCOVERY}/status")
        self._introduce()

    def _on_connect_fail(self, *_: Any) -> None:
        # paho passes no error, but calls this while it handles one.
        self._complain(refused_certificate(sys.exception()) or "the broker can't be reached")

    def _on_message(self, _client: Client, _data: Any, message: Any) -> None:
        if message.payload == b"online":  # Home Assistant has started
            self._introduce()

    def _introduce(self) -> None:
        device = {
            "identifiers": [f"bbcry_{self.node}"],
            "name": self.name,
            "manufacturer": "Bbcry",
            "sw_version": __version__,
        }
        with self._lock:
            for key, (title, device_class) in SENSORS.items():
                config = {
                    "name": title,
                    "unique_id": f"bbcry_{self.node}_{key}",
                    "device_class": device_class,
                    "state_topic": f"{self.topic}/{key}",
                    "availability_topic": f"{self.topic}/availability",
                    "device": device,
                }
                self._client.publish(
                    f"{DISCOVERY}/binary_sensor/bbcry_{self.node}/{key}/config", json.dumps(config), 1, True
                )
            self._publish_state()  # before "online", so that a state left by a crash is never shown as live
            self._client.publish(f"{self.topic}/availability", "online", qos=1, retain=True)
            self._connected.set()

    def _publish_state(self) -> None:
        for key, value in self._state.items():
            self._client.publish(f"{self.topic}/{key}", value, qos=1, retain=True)

    def _complain(self, problem: str) -> None:
        if not self._complained:
            logger.warning("MQTT: %s; trying again", problem)
        self._complained = True
