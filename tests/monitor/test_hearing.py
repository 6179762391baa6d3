"""A monitor is never deaf in silence."""

import threading
import time
from datetime import datetime
from http.server import BaseHTTPRequestHandler

import pytest
from helpers import RATE, ffmpeg, hiss, needs_program, room_with_cries, serving
from monitors import listening, watched

from bbcry_hf.errors import AudioError
from bbcry_hf.monitor import sources
from bbcry_hf.monitor.trust import Trust


def states(events):
    return [(event.event, event.hearing) for event in events]


@pytest.mark.parametrize(("on_s", "every_s"), [(0.25, 4), (1, 2), (0.5, 0.75)])
def test_part_of_the_sound_is_not_hearing(edge, on_s, every_s):
    events = watched(edge, hiss(55), arrives=lambda at_s: at_s < 10 or at_s % every_s < on_s)
    assert states(events) == [("listening", True), ("cant_hear", False)]
    assert "only part" in events[1].message
    assert datetime.fromisoformat(events[1].since).timestamp() - 1e9 == pytest.approx(10, abs=1.5)


def test_brief_gaps_and_a_clock_that_drifts_raise_no_alarm(edge):
    assert states(watched(edge, hiss(55), arrives=lambda at_s: at_s % 25 < 23)) == [("listening", True)]
    for speed in (0.95, 1.1):
        assert states(watched(edge, hiss(50), speed=speed)) == [("listening", True)]


@pytest.mark.parametrize("speed", [0.5, 1.5, 3])
def test_a_wrong_sample_rate_is_named(edge, speed):
    deaf = watched(edge, hiss(28), speed=speed)[1]
    assert (deaf.event, "sample rate" in deaf.message) == ("cant_hear", True)


def test_nothing_says_hearing_before_sound_has_come(edge):
    events = watched(edge, hiss(20), arrives=lambda at_s: at_s > 10, heartbeat_s=4)
    assert states(events)[:2] == [("listening", False), ("cant_hear", False)]
    assert next(event.event for event in events if event.hearing) == "hearing_again"


def test_raw_samples_at_the_wrong_rate_are_reported_on_the_true_clock():
    with listening("-", "--rate", RATE) as monitor:
        monitor.keep_playing(hiss(1), speed=3)
        deaf = monitor.expect("cant_hear")
        assert "sample rate" in deaf["message"]
        assert datetime.fromisoformat(deaf["time"]).timestamp() == pytest.approx(time.time(), abs=3)


def test_a_piped_recording_keeps_its_own_time():
    with listening("-", "--rate", RATE) as monitor:
        monitor.play(room_with_cries(600, (580, 8)))
        first, started = monitor.expect("listening"), monitor.expect("started")
    assert (datetime.fromisoformat(started["since"]) - datetime.fromisoformat(first["time"])).seconds in range(578, 582)
    assert all(event["hearing"] for event in monitor.events[: monitor.seen])


@needs_program("ffmpeg")
def test_a_stream_whose_sound_dies_while_its_picture_goes_on_is_given_up(tmp_path):
    inputs = ["-f", "lavfi", "-i", "testsrc=size=160x120:duration=40", "-f", "lavfi", "-i", "anoisesrc=duration=2"]
    ffmpeg(*inputs, "-c:v", "flv", "-c:a", "aac", tmp_path / "cot.flv")
    content, done = (tmp_path / "cot.flv").read_bytes(), threading.Event()

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            for start in range(0, len(content), step := len(content) // 200):
                if not done.wait(0.1):
                    self.wfile.write(content[start : start + step])

    with serving(Camera) as address, pytest.raises(AudioError, match="while its picture goes on"):
        try:
            list(sources.NetworkStream(address, Trust()).blocks())
        finally:
            done.set()


def test_a_camera_is_asked_for_sound_alone_and_for_all_if_it_refuses(monkeypatch):
    asked = []

    def camera(_url, _what, _patience_s, container_options, **_):
        asked.append(container_options.get("allowed_media_types"))
        if failure:
            raise failure.pop()
        yield hiss(1)

    monkeypatch.setattr(sources, "decoded", camera)
    stream = sources.NetworkStream("rtsp://127.0.0.1:1/cot", Trust())
    failure = [sources.TurnedAwayError("off")]
    with pytest.raises(AudioError, match="off"):
        next(stream.blocks())
    failure = [AudioError("459")]
    assert len(next(stream.blocks())) == len(next(stream.blocks())) == RATE
    assert asked == ["audio", "audio", None, None]
