"""Live never looks calm while it is deaf."""

import json
import time
from http.server import BaseHTTPRequestHandler

import numpy as np
import pytest
from helpers import BBCRY, RATE, free_port, hiss, room_with_cries, running, serving, wait_for, write_audio
from playwright.sync_api import expect
from relay import relay

import bbcry_hf
from bbcry_hf.audio.example import synthetic_cry
from bbcry_hf.augment import effects, synthetic

CALM, CRYING, DEAF = "Listening. No baby crying heard.", "A baby is crying.", "Can't hear"
SPIES = """
window.spied = { microphones: [], notifications: [], tones: 0 };
const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (wanted) => {
  spied.microphones.push(await open(wanted));
  return spied.microphones.at(-1);
};
navigator.wakeLock.request = async () => {
  spied.lockedInTap = window.event?.type === "click";
  return { release() { spied.lockedInTap = null; } };
};
const { start, stop } = AudioBufferSourceNode.prototype;
ServiceWorkerRegistration.prototype.showNotification = function (title) { spied.notifications.push(title); };
AudioBufferSourceNode.prototype.start = function () { spied.tones += this.loop; start.call(this); };
AudioBufferSourceNode.prototype.stop = function () { spied.tones -= 1; stop.call(this); };
"""
LIVE_TRACKS = "spied.microphones.filter((stream) => stream.getTracks()[0].readyState === 'live').length"


@pytest.fixture
def quiet_room(tmp_path):
    return write_audio(tmp_path / "quiet.wav", hiss(10))


def listen(page):
    page.get_by_role("tab", name="Live").click()
    page.get_by_role("button", name="Start listening").click()
    return page.locator("#live .state")


def test_a_cry_calls_for_attention_until_it_is_dismissed_and_shows_on_every_tab(phone, port, tmp_path):
    page = phone(port, write_audio(tmp_path / "once.wav", room_with_cries(90, (1, 5))), script=SPIES)
    state = listen(page)
    expect(state).to_have_text(CRYING)
    page.wait_for_function("spied.notifications.length")
    assert page.evaluate("[spied.tones, spied.notifications, spied.lockedInTap]") == [1, [CRYING], True]
    page.get_by_role("tab", name="About").click()
    expect(page.locator("#status")).to_contain_text("A baby was crying.")
    assert (page.evaluate("spied.tones"), page.title().startswith(CRYING)) == (1, True)
    page.get_by_role("button", name="Silence the alarm").click()
    assert (page.evaluate("spied.tones"), page.title()) == (0, "Bbcry")

    other = page.context.new_page()
    other.goto(page.url)
    expect(other.locator("#status")).to_contain_text(f"In another tab: {CALM}")
    page.get_by_text("What it gets wrong").scroll_into_view_if_needed()
    expect(page.locator("#status-stop")).to_be_in_viewport()
    assert "medical" not in page.locator(".news").text_content()
    page.locator("#status-stop").click()
    expect(other.locator("#status")).to_be_hidden()
    assert page.evaluate(f"[{LIVE_TRACKS}, spied.lockedInTap]") == [0, None]


def test_each_signal_can_be_turned_off_and_stays_off(phone, port):
    page = phone(port, script=SPIES)
    page.get_by_role("tab", name="Live").click()
    for box in page.locator("#panel-live").get_by_role("checkbox").all():
        box.uncheck()
    page.reload()
    expect(listen(page)).to_have_text(CRYING)
    assert (page.evaluate("[spied.tones, spied.notifications]"), page.title()) == ([0, []], "Bbcry")


@pytest.mark.parametrize("status", ["crying", "deaf"])
def test_its_own_alarm_is_no_cry_and_hides_none(status, phone, port, edge):
    script = f"import('/page/static/alarm.js').then((alarm) => [...alarm.alarmSound('{status}', {RATE})])"
    pips, rng = np.tile(np.float32(phone(port).evaluate(script)), 6), np.random.default_rng(0)
    for classifier in (edge, bbcry_hf.load("bbcry-v4")):
        for overdrive_db in (0, 0, 10, 20):
            heard = effects.overdriven(effects.reverberate(pips, synthetic.room(rng)), overdrive_db)
            assert not classifier.classify(effects.mix(heard, hiss(12), 25), RATE).crying
    assert edge.classify(effects.mix(synthetic_cry(12), pips, 0), RATE).crying


def test_a_withdrawn_microphone_is_deaf_at_once_and_recovers(phone, port, quiet_room):
    page = phone(port, quiet_room, script=SPIES)
    state = listen(page)
    expect(state).to_have_text(CALM)
    page.context.clear_permissions()
    page.context.grant_permissions(["notifications"])
    expect(state).to_have_text(DEAF, timeout=2500)
    expect(page.locator("#live .detail")).to_contain_text("no longer allowed")
    page.context.grant_permissions(["microphone"])
    expect(state).to_have_text(CALM)
    expect(page.locator(".news")).to_contain_text("Hearing again, after a gap of")


def test_a_muted_microphone_is_never_calm(phone, port, tmp_path):
    page = phone(port, write_audio(tmp_path / "muted.wav", np.zeros(RATE, "f4")))
    state, seen = listen(page), set()
    wait_for(lambda: seen.add(state.inner_text()) or DEAF in seen)
    assert CALM not in seen
    expect(page.locator("#live .detail")).to_contain_text("muted")


def test_a_thin_connection_is_enough_and_a_thinner_or_hung_one_is_deaf(phone, port):
    with relay(port) as network:
        page = phone(network.port)
        network.bits_per_s = 500_000
        state = listen(page)
        expect(state).to_have_text(CRYING)
        sent, since = network.bytes_up, time.monotonic()
        time.sleep(4)
        assert 8 * (network.bytes_up - sent) / (time.monotonic() - since) <= 300_000

        network.hang()
        expect(state).to_have_text(DEAF, timeout=5000)
        expect(state).to_have_text(CRYING)
        expect(page.locator(".news")).to_contain_text("after a gap of")
        network.bits_per_s = 60_000
        expect(state).to_have_text(DEAF, timeout=8000)


def test_it_survives_a_restart_and_a_change_of_model_and_tells_the_receivers(phone):
    events, port = [], free_port()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            events.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["event"])
            self.send_response(204)
            self.end_headers()

    with serving(Handler) as address:
        command = [*BBCRY, "demo", "--port", port, "--webhook", address]
        with running(command, port):
            page, openings = phone(port, script=SPIES), []
            page.on(
                "websocket", lambda socket: socket.once("framesent", lambda text: openings.append(json.loads(text)))
            )
            assert not events
        state = listen(page)  # with the server down
        expect(state).to_have_text(DEAF)
        expect(page.locator("#live .detail")).to_contain_text("server can't be reached")
        page.get_by_role("radio", name="bbcry-v4").check()
        with running(command, port):
            expect(state).to_have_text(CRYING)
            page.get_by_role("radio", name="bbcry-edge").check()
            wait_for(lambda: page.wait_for_timeout(50) or len(openings) == 2)
            assert ([opening["model"] for opening in openings], page.evaluate(LIVE_TRACKS)) == (
                ["bbcry-v4", "bbcry-edge"],
                1,
            )
            page.evaluate("spied.microphones[0].getTracks()[0].stop()")  # as if the phone had gone to sleep
            wait_for(lambda: "cant_hear" in events)
            page.locator("#live-button").click()
            wait_for(lambda: "exited" in events)
    assert events[:2] == ["listening", "started"]


def test_a_double_tap_starts_once_and_a_refusal_is_named(phone, port, quiet_room):
    page = phone(port, quiet_room, script=SPIES)
    page.get_by_role("tab", name="Live").click()
    page.locator("#live-button").dblclick()
    expect(page.locator("#live .state")).to_have_text(CALM)
    assert page.evaluate(LIVE_TRACKS) == 1
    page = phone(port, allowed=False)
    state = listen(page)
    expect(page.locator("#live .detail")).to_contain_text("not allowed")
    expect(state).to_have_text("Not listening")
