"""A broker and a push server on loopback, with what has reached them."""

import json
import subprocess
from contextlib import contextmanager
from urllib.request import urlopen

from helpers import free_port, running
from paho.mqtt import client as mqtt


def mosquitto(port):
    return running(["mosquitto", "-p", port], port, stderr=subprocess.DEVNULL)


@contextmanager
def subscriber(port):
    """Has `latest`, by topic, and `history`."""
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.latest, client.history = {}, []

    def on_message(_client, _data, message):
        client.history.append((message.topic, message.payload.decode()))
        client.latest[message.topic] = message.payload.decode()

    client.on_connect, client.on_message = lambda *_: client.subscribe("#"), on_message
    client.reconnect_delay_set(1, 1)
    client.connect_async("127.0.0.1", port)
    client.loop_start()
    try:
        yield client
    finally:
        client.disconnect()
        client.loop_stop()


@contextmanager
def ntfy(folder, *options):
    """Yields a topic's address."""
    port = free_port()
    (folder / "ntfy.yml").write_text(f"listen-http: 127.0.0.1:{port}\n")
    with running(["ntfy", "serve", "--config", folder / "ntfy.yml", *options], port, stderr=subprocess.DEVNULL):
        yield f"http://127.0.0.1:{port}/cot"


def pushed(topic, scheduled=False):
    """The messages that a phone has got, and if asked also those still to come."""
    with urlopen(f"{topic}/json?poll=1&sched={int(scheduled)}") as answer:
        return [json.loads(line)["message"] for line in answer]
