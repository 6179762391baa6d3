"""A password goes only to a server whose certificate is trusted. Runs on the base and `monitor` installs too."""

import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from helpers import RATE, ffmpeg, free_port, needs_program, running, serving, wait_for

from bbcry_hf import AudioError
from bbcry_hf.monitor.events import Event
from bbcry_hf.monitor.outbox import DeliveryError
from bbcry_hf.monitor.receivers.mqtt import MqttReceiver
from bbcry_hf.monitor.receivers.webhook import Webhook
from bbcry_hf.monitor.sources import open_source
from bbcry_hf.monitor.trust import Trust

pytestmark = needs_program("openssl")

EVENT = Event("started", "", "cot", True, True, "A baby is crying.")


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """`camera` is self-signed for another name, as cameras' are. `home` signs `right` and `wrong`."""
    folder = tmp_path_factory.mktemp("certificates")
    signed = "-CA home.pem -CAkey home.key -addext basicConstraints=CA:FALSE -addext subjectAltName="
    options = {"camera": "", "home": "", "right": f"{signed}IP:127.0.0.1", "wrong": f"{signed}DNS:elsewhere"}
    for name, more in options.items():
        command = (
            f"openssl req -x509 -newkey rsa:2048 -nodes -keyout {name}.key -out {name}.pem -subj /CN={name} {more}"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


def server_context(certificates, name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates / f"{name}.pem", certificates / f"{name}.key")
    return context


@contextmanager
def https(certificates, name, files):
    """Asks for a password, and keeps the requests that gave one."""
    admitted = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            known = self.headers["Authorization"] == "Basic bWU6aHVudGVyMg=="
            content = (files / self.path[1:]).read_bytes() if known and self.command == "GET" else b""
            admitted.extend([self.path] if known else [])
            self.send_response(200 if known else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="cot"')
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = server_context(certificates, name).wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"https://me:hunter2@127.0.0.1:{server.server_port}", admitted
        server.shutdown()


def listened(url, trust):
    """Seconds heard, and why it ended."""
    blocks = [np.zeros(0)]
    with pytest.raises(AudioError) as ended:
        for block in open_source(url, trust).blocks():
            blocks.append(block)
    assert not any(secret in str(ended.value) for secret in ("hunter2", "127.0.0.1"))
    return round(len(np.concatenate(blocks)) / RATE), str(ended.value)


@pytest.mark.parametrize(
    ("shown", "trusted", "accepted"),
    [
        ("camera", None, False),
        ("camera", "home", False),
        ("camera", "camera", True),
        ("right", None, False),
        ("right", "home", True),
        ("wrong", "home", False),
    ],
)
def test_cameras(shown, trusted, accepted, certificates, cry_file):
    trust = Trust(trusted and certificates / f"{trusted}.pem")
    with https(certificates, shown, cry_file.parent) as (address, admitted):
        seconds, cause = listened(f"{address}/{cry_file.name}", trust)
    assert (bool(admitted), seconds, "certificate" in cause) == (accepted, 6 * accepted, not accepted)

    requests = []

    def answer(server):
        while server.fileno() >= 0:
            with suppress(OSError), server.accept()[0] as connection:
                requests.append(connection.recv(100))

    with server_context(certificates, shown).wrap_socket(socket.create_server(("127.0.0.1", 0)), True) as server:
        threading.Thread(target=answer, args=(server,), daemon=True).start()
        _, cause = listened(f"rtsps://me:hunter2@127.0.0.1:{server.getsockname()[1]}/cot", trust)
    assert (any(requests), "certificate" in cause) == (accepted, not accepted)


def test_the_systems_authorities_are_trusted(certificates, cry_file, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates / "home.pem"))
    with https(certificates, "right", cry_file.parent) as (address, _):
        for trust in (Trust(), Trust(certificates / "camera.pem")):
            assert listened(f"{address}/{cry_file.name}", trust)[0] == 6


@needs_program("ffmpeg")
def test_a_playlists_segments_are_checked_too(certificates, cry_file, tmp_path):
    ffmpeg("-i", cry_file, "-hls_time", 2, tmp_path / "cot.m3u8")
    with https(certificates, "right", tmp_path) as (address, admitted):

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.send_header("Content-Type", "application/vnd.apple.mpegurl")
                self.end_headers()
                self.wfile.write((tmp_path / "cot.m3u8").read_text().replace("\ncot", f"\n{address}/cot").encode())

        with serving(Handler) as plain:
            assert "certificate" in listened(f"{plain}/cot.m3u8", Trust())[1]
            assert (listened(f"{plain}/cot", Trust())[0], admitted) == (0, [])
        assert listened(f"{address}/cot.m3u8", Trust(certificates / "home.pem"))[0] == 6


def test_webhooks(certificates, tmp_path):
    with https(certificates, "right", tmp_path) as (address, admitted):
        with pytest.raises(DeliveryError, match="certificate is not trusted"):
            Webhook(f"{address}/refused", Trust()).send(EVENT)
        Webhook(f"{address}/accepted", Trust(certificates / "home.pem")).send(EVENT)
    assert admitted == ["/accepted"]


@needs_program("mosquitto")
def test_brokers(certificates, tmp_path):
    port, log = free_port(), tmp_path / "log"
    settings = f"certfile {certificates}/right.pem\nkeyfile {certificates}/right.key\nallow_anonymous true\nuser root"
    (tmp_path / "settings").write_text(f"listener {port} 127.0.0.1\n{settings}\n")
    with log.open("w") as output, running(["mosquitto", "-c", tmp_path / "settings"], port, stderr=output):
        address = f"mqtts://me:hunter2@127.0.0.1:{port}"
        with pytest.raises(DeliveryError, match="certificate is not trusted"):
            MqttReceiver(address, "cot", Trust()).test(EVENT)
        assert "as bbcry-" not in log.read_text()
        MqttReceiver(address, "cot", Trust(certificates / "home.pem")).test(EVENT)
        wait_for(lambda: "as bbcry-" in log.read_text())
