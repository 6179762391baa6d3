"""Connections to an MQTT broker."""

import secrets
import sys
from typing import Any
from urllib.parse import unquote

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from ..addresses import split_address
from ..trust import Trust, refused_certificate

PORTS = {"mqtt": 1883, "mqtts": 8883}
KEEPALIVE_S = 10
UNREACHABLE = "the broker can't be reached"


class Broker:
    """`problem` says why the latest connection failed."""

    def __init__(self, url: str, trust: Trust) -> None:
        self._address, self._trust = split_address(url, "a broker", PORTS), trust
        self.problem = UNREACHABLE

    def client(self, on_connected: Any) -> Client:
        """Once its loop is started, it connects, and connects again whenever it must."""
        address = self._address

        def on_connect(client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
            self.problem = f"the broker refused the connection ({reason})" if reason.is_failure else UNREACHABLE
            if not reason.is_failure:
                on_connected(client)

        def on_connect_fail(*_: Any) -> None:
            self.problem = refused_certificate(sys.exception()) or UNREACHABLE  # paho passes no error, but handles one

        # A broker evicts a client when another comes with its id.
        client = Client(CallbackAPIVersion.VERSION2, client_id=f"bbcry-{secrets.token_hex(8)}")
        if address.username:
            client.username_pw_set(unquote(address.username), unquote(address.password or ""))
        if address.scheme == "mqtts":
            client.tls_set_context(self._trust.context())
        client.on_connect, client.on_connect_fail = on_connect, on_connect_fail
        client.reconnect_delay_set(1, 5)
        client.connect_async(address.hostname or "", address.port or PORTS[address.scheme], KEEPALIVE_S)
        return client
