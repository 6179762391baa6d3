import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from gradio_client import Client, handle_file
from helpers import BBCRY, RATE, bbcry, ffmpeg, free_port, hiss, needs_program, room_with_cries, running, write_audio
from playwright.sync_api import expect, sync_playwright
from websockets.sync.client import connect

from bbcry_hf.audio import find_audio

pytestmark = needs_program("chromium", "ffmpeg")
expect.set_options(timeout=40_000)
QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def address():
    port = free_port()
    with running([*BBCRY, "demo", "--port", port], port):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def browser(cry_file):
    microphone = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={cry_file}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET_BROWSER + microphone)


@pytest.fixture
def page(browser, address):
    """A phone's screen. Nothing may be asked of any other host."""
    page, strangers = browser.new_page(viewport={"width": 375, "height": 740}), []
    page.route(
        lambda url: url.startswith("http") and not url.startswith(address),
        lambda route: (strangers.append(route.request.url), route.abort()),
    )
    page.goto(address)
    expect(page.locator("#upload")).to_be_visible()
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.close()
    assert not strangers


def upload(page, path, box="#upload"):
    if (clear := page.locator(box).get_by_label("Clear")).count():
        clear.click()
    page.locator(f"{box} input[type=file]").set_input_files(path)


def test_uploads_get_the_clis_scores_at_every_depth(page, edge, cry_file, tmp_path):
    for codec in ("pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_s32le"):
        for channels in (1, 2):
            path = tmp_path / f"{codec}-{channels}.wav"
            ffmpeg("-i", cry_file, "-c:a", codec, "-ac", channels, "-ar", 44100, path)
            upload(page, path)
            expect(page.locator("#answer")).to_contain_text(path.name)
            assert (
                float(page.locator("#answer .card").get_attribute("data-cry-probability"))
                == edge.classify(path).cry_probability
            )
    expect(page.locator("#answer h2")).to_have_text("A baby is crying.")
    expect(page.locator("#answer")).to_contain_text("not a medical device")
    assert page.locator("#answer .plot i").count()


def test_the_page_hears_every_ordinary_file_as_the_cli_does(address, edge, ordinary_files):
    client = Client(address, verbose=False, analytics_enabled=False, download_files=False)
    for path in find_audio([ordinary_files]):
        _, fields = client.predict(handle_file(path), api_name="/classify")
        assert fields["cry_probability"] == edge.classify(path).cry_probability


def test_quiet_and_bad_files_get_proper_answers(page, tmp_path):
    upload(page, write_audio(tmp_path / "quiet.wav", hiss(3)))
    expect(page.locator("#answer h2")).to_have_text("No baby crying heard.")
    (tmp_path / "<img src=x>.wav").write_text("words")
    upload(page, tmp_path / "<img src=x>.wav")
    expect(page.locator("#answer")).to_contain_text("not audio")
    assert page.locator("#answer img").count() == 0


def test_recording_from_the_microphone(page):
    page.locator("#record .record-button").click()
    time.sleep(5)
    page.locator("#record .stop-button").first.click()
    expect(page.locator("#answer h2")).to_have_text("A baby is crying.")


def test_live_mode_hears_a_cry_and_shows_when_it_cannot_hear(page):
    page.evaluate("""() => {
        navigator.wakeLock.request = async () => (window.awake = { release() { window.awake = null; } });
        const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
        navigator.mediaDevices.getUserMedia = async (wanted) => (window.microphone = await open(wanted));
    }""")
    page.get_by_role("tab", name="Live").click()
    page.locator("#live-button").click()
    expect(page.locator("#live .state")).to_have_text("A baby is crying.")
    assert page.evaluate("Boolean(window.awake)")
    page.evaluate("window.microphone.getTracks()[0].stop()")
    expect(page.locator("#live .state")).to_have_text("Can't hear")
    page.locator("#live-button").click()
    expect(page.locator("#live .state")).to_have_text("Not listening")


def test_a_night_gives_its_diary_and_downloads(page, tmp_path):
    page.get_by_role("tab", name="Night").click()
    upload(page, write_audio(tmp_path / "night.flac", room_with_cries(90, (30, 12))), "#night-upload")
    expect(page.frame_locator("#night iframe").locator(".totals")).to_contain_text("1bout")
    with page.expect_download() as download:
        page.locator("#downloads a[download='episodes.csv']").click()
    assert "night.flac" in download.value.path().read_text()
    page.get_by_role("tab", name="About").click()
    expect(page.get_by_text("When to call a doctor")).to_be_visible()


def test_twenty_listeners_each_have_their_own_state(address):
    sounds = [room_with_cries(5, (0, 5)), hiss(5)] * 10
    with ExitStack() as stack:
        sockets = [stack.enter_context(connect(address.replace("http", "ws") + "/live", proxy=None)) for _ in sounds]
        for socket in sockets:
            socket.send(json.dumps({"model": "bbcry-edge", "rate": RATE}))
        for second in range(5):
            for socket, sound in zip(sockets, sounds, strict=True):
                socket.send(sound[second * RATE :][:RATE].tobytes())
            states = [json.loads(socket.recv())["crying"] for socket in sockets]
    assert states == [True, False] * 10


def test_the_staged_space_starts_from_its_own_requirements(edge, cry_file, tmp_path):
    from gradio_client import Client, handle_file

    bbcry("publish", "bbcry-edge", "owner/page", "--space", "--dry-run", "--out", tmp_path / "space")
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    python, port = tmp_path / "venv/bin/python", free_port()
    subprocess.run(
        [python, "-m", "pip", "install", "-q", "--no-compile", "-r", tmp_path / "space/requirements.txt"], check=True
    )
    with running([python, "app.py"], port, cwd=tmp_path / "space", env=os.environ | {"GRADIO_SERVER_PORT": str(port)}):
        client = Client(f"http://127.0.0.1:{port}", analytics_enabled=False)
        _, fields = client.predict(handle_file(cry_file), "bbcry-edge", api_name="/classify")
        assert "goes to this Space's server" in json.dumps(client.config)
        assert client.config["analytics_enabled"] is False
    assert fields["cry_probability"] == pytest.approx(edge.classify(cry_file).cry_probability)
