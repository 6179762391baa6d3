"""The page's server: its API, its door, and the Space."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import httpx
import pytest
from gradio_client import Client, handle_file
from helpers import BBCRY, RATE, ROOT, bbcry, free_port, hiss, needs_program, room_with_cries, running
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from bbcry_hf.app import Address
from bbcry_hf.audio import find_audio


@needs_program("ffmpeg")
def test_the_api_hears_every_ordinary_file_as_the_command_line_does(port, edge, ordinary_files):
    client = Client(f"http://127.0.0.1:{port}", verbose=False, analytics_enabled=False, download_files=False)
    for path in find_audio([ordinary_files]):
        _, fields = client.predict(handle_file(path), api_name="/classify")
        assert fields["cry_probability"] == edge.classify(path).cry_probability
    assert "1 bout" in client.predict(handle_file(path), api_name="/diary")[0]


def test_twenty_listeners_each_have_their_own_state(port):
    sounds = [room_with_cries(5, (0, 5)), hiss(5)] * 10
    with ExitStack() as stack:
        sockets = [stack.enter_context(connect(f"ws://127.0.0.1:{port}/live", proxy=None)) for _ in sounds]
        for number, socket in enumerate(sockets):
            socket.send(json.dumps({"session": number, "model": "bbcry-edge", "rate": RATE}))
        for second in range(5):
            for socket, sound in zip(sockets, sounds, strict=True):
                socket.send((sound[second * RATE :][:RATE] * 2**15).astype("<i2").tobytes())
            states = [json.loads(socket.recv())["crying"] for socket in sockets]
    assert states == [True, False] * 10


def test_another_site_is_turned_away(port):
    with pytest.raises(InvalidStatus):
        connect(f"ws://127.0.0.1:{port}/live", origin="http://elsewhere.invalid", proxy=None)


@needs_program("openssl")
def test_https_with_a_password(phone, tmp_path):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=bbcry"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    options = ["--certificate", tmp_path / "cert.pem", "--key", tmp_path / "key.pem", "--password", "hunter2"]
    with running([*BBCRY, "demo", "--port", (port := free_port()), *options], port):
        for path in ("/", "/config", "/page/examples/0"):
            answer = httpx.get(f"https://127.0.0.1:{port}{path}", verify=False, auth=("me", "wrong"))
            assert answer.status_code == 401
        login = {"username": "me", "password": "hunter2"}
        page = phone(port, scheme="https", ignore_https_errors=True, http_credentials=login)
        page.get_by_role("tab", name="Live").click()
        page.locator("#live-button").click()
        expect(page.locator("#live .state")).to_have_text("A baby is crying.")


def test_only_loopback_counts_as_local():
    hosts = [None, "localhost", "127.0.0.1", "[::1]", "0.0.0.0", "192.168.1.2", "nursery.local", ""]
    assert [Address(host).is_local for host in hosts] == [True] * 4 + [False] * 4


@pytest.mark.parametrize("hosts_python", [sys.executable, ROOT / ".parts/zero-gpu/bin/python"], ids=["cpu", "zero-gpu"])
def test_the_staged_space_starts_from_its_own_requirements(hosts_python, edge, cry_file, tmp_path):
    if not shutil.which(hosts_python):
        pytest.skip("needs ZeroGPU's version of Python, which .ci/parts installs")
    shutil.copy(cry_file, tmp_path / "bath.wav")
    (tmp_path / "credits.txt").write_text("By Zoé")
    staging = ["--space", "--examples", tmp_path, "--dry-run", "--out", tmp_path / "space"]
    bbcry("publish", "bbcry-edge", "owner/page", *staging)
    subprocess.run([hosts_python, "-m", "venv", tmp_path / "venv"], check=True)
    python, port = tmp_path / "venv/bin/python", free_port()
    subprocess.run(
        [python, "-m", "pip", "install", "-q", "--no-compile", "-r", tmp_path / "space/requirements.txt"], check=True
    )
    with running([python, "app.py"], port, cwd=tmp_path / "space", env=os.environ | {"GRADIO_SERVER_PORT": str(port)}):
        client = Client(f"http://127.0.0.1:{port}", analytics_enabled=False)
        _, fields = client.predict(handle_file(cry_file), "bbcry-edge", api_name="/classify")
        assert "goes to this Space's server" in json.dumps(client.config)
        assert "bath.wav" in json.dumps(client.config)
        assert client.config["analytics_enabled"] is False
    assert fields["cry_probability"] == pytest.approx(edge.classify(cry_file).cry_probability)
