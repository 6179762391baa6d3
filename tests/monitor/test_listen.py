import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler

import numpy as np
import pytest
from camera import camera, needs_rtsp
from helpers import (
    BBCRY,
    RATE,
    bbcry,
    free_port,
    hiss,
    json_lines,
    needs_program,
    room_with_cries,
    running,
    serving,
    wait_for,
    write_audio,
)
from monitors import SECRET, listening, watched
from servers import mosquitto, subscriber

from bbcry_hf import load_audio
from bbcry_hf.monitor.log import read_log


def deaf_after_s(event):
    return (datetime.fromisoformat(event["time"]) - datetime.fromisoformat(event["since"])).total_seconds()


def test_reminders_come_while_it_lasts_and_a_new_bout_is_never_hidden(edge):
    events = watched(edge, room_with_cries(60, (5, 25), (38, 8)), reminder_s=10, heartbeat_s=1000)
    assert [event.event for event in events] == [
        "listening",
        "started",
        "reminder",
        "reminder",
        "stopped",
        "started",
        "stopped",
    ]
    assert [event.crying for event in events] == [False, True, True, True, False, True, False]


def test_digital_silence_is_cant_hear_and_clears_the_alarm(edge):
    events = watched(edge, np.r_[room_with_cries(10, (4, 6)), np.zeros(20 * RATE, "f4"), hiss(3)])
    assert [event.event for event in events] == ["listening", "started", "stopped", "cant_hear", "hearing_again"]
    assert deaf_after_s(vars(events[3])) <= 10
    assert "digital silence" in events[3].message


def test_the_log_opens_as_a_diary_with_unheard_time(edge, tmp_path):
    crashed = watched(
        edge, np.r_[hiss(10), np.zeros(20 * RATE, "f4"), room_with_cries(30, (10, 20))], heartbeat_s=5, reminder_s=5
    )
    restarted = watched(edge, hiss(20), began=1e9 + 100, heartbeat_s=5)
    log = tmp_path / "log.jsonl"
    log.write_text("\n".join([*(e.as_json() for e in crashed), '{"event": "hea', *(e.as_json() for e in restarted)]))
    (night,) = read_log(log)
    assert night.unheard == [pytest.approx((10, 31.75), abs=0.5), pytest.approx((60, 100), abs=0.5)]
    assert [episode.start_s for episode in night.episodes] == [pytest.approx(40, abs=1)]
    bbcry("diary", log, "--out", tmp_path)
    assert "<b>1 min 2 s</b>not heard" in (tmp_path / "diary.html").read_text()


def test_every_channel_gets_the_events_and_a_dead_one_delays_none(tmp_path):
    posts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path == "/slow":
                time.sleep(30)
            posts.append((self.path, body.decode()))
            self.send_response(204)
            self.end_headers()

    script = "import os; print(os.environ['BBCRY_EVENT'], os.environ['BBCRY_NAME'], file=open('ran', 'a'))"
    audio = write_audio(tmp_path / "in.wav", room_with_cries(30, (10, 8)))
    with serving(Handler) as address, audio.open("rb") as stdin:
        hooks = [f"{address}/slow", f"http://me:{SECRET}@127.0.0.1:{free_port()}/", f"{address}/json"]
        done = bbcry(
            *(
                "listen",
                "-",
                "--json",
                "--name",
                "$(touch hacked)",
                "--log",
                "log",
                "--clips",
                "clips",
                "--push",
                f"{address}/push",
            ),
            *("--command", f'{sys.executable} -c "{script}"', *(f"--webhook={hook}" for hook in hooks)),
            stdin=stdin,
            cwd=tmp_path,
        )
    events, kinds = json_lines(done.stdout), ["listening", "started", "stopped", "cant_hear", "exited"]
    assert [event["event"] for event in events] == kinds
    assert (
        events
        == json_lines((tmp_path / "log").read_text())
        == [json.loads(body) for path, body in posts if path == "/json"]
    )
    assert any("A baby" in body for path, body in posts if path == "/push")
    assert (tmp_path / "ran").read_text().splitlines() == [f"{kind} $(touch hacked)" for kind in kinds]
    assert 10 < len(load_audio(tmp_path / events[2]["clip"])) / RATE < 25
    assert SECRET not in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["clips", "in.wav", "log", "ran"]


@pytest.mark.parametrize(
    "arguments",
    [
        [f"ftp://me:{SECRET}@127.0.0.1"],
        ["-", f"rtsp://me:{SECRET}@127.0.0.1"],
        ["-", f"--mqtt=mqtt://me:{SECRET}/x@127.0.0.1"],
        [f"rtsp://127.0.0.1:1#{SECRET}@127.0.0.1/cot"],
        ["-", f"--webhook=me:{SECRET}@127.0.0.1"],
    ],
)
def test_a_bad_address_is_refused_without_being_repeated(arguments):
    assert SECRET not in bbcry("listen", *arguments, status=1).stderr


@needs_program("mosquitto")
def test_mqtt_survives_restarts_of_everything():
    port = free_port()
    config = "homeassistant/binary_sensor/bbcry_cot/crying/config"
    arguments = ["-", "--rate", RATE, "--name", "cot", "--mqtt", f"mqtt://me:{SECRET}@127.0.0.1:{port}"]

    def sees(**states):
        wait_for(
            lambda: config in latest and all(latest.get(f"bbcry/cot/{key}") == value for key, value in states.items())
        )

    with subscriber(port) as home, listening(*arguments) as monitor:
        latest = home.latest
        with mosquitto(port):
            sees(availability="online", crying="OFF", cant_hear="ON")
            assert json.loads(latest[config])["state_topic"] == "bbcry/cot/crying"
        latest.clear()
        with mosquitto(port):
            sees(availability="online", cant_hear="ON")
            latest.clear()
            home.publish("homeassistant/status", "online")
            sees(availability="online")
            monitor.play(room_with_cries(8, (1, 7)))
            sees(crying="ON", cant_hear="OFF")
            monitor.process.kill()
            sees(availability="offline", crying="ON")
            minutes = json.loads(latest["bbcry/cot/cried_today"])["minutes"]
            with listening(*arguments) as restarted:
                sees(availability="online", crying="OFF")
                assert json.loads(latest["bbcry/cot/cried_today"])["minutes"] == minutes > 0
                restarted.process.terminate()
                sees(availability="offline")
                assert restarted.process.wait(20) == 0


@needs_rtsp
def test_a_stalled_camera_is_cant_hear_and_is_heard_again(tmp_path):
    port, audio = free_port(), write_audio(tmp_path / "cot.wav", room_with_cries(60, (2, 58)))
    pipeline = f"filesrc location={audio} ! wavparse ! audioresample ! mulawenc ! rtppcmupay"
    with listening(f"rtsp://me:{SECRET}@127.0.0.1:{port}/cot") as monitor:
        with camera(port, pipeline) as server:
            monitor.expect("started")
            server.send_signal(signal.SIGSTOP)
            event = monitor.expect("cant_hear")
            assert (deaf_after_s(event) <= 10, event["crying"]) == (True, False)
        with camera(port, pipeline):
            monitor.expect("hearing_again")
            monitor.expect("started")


@needs_rtsp
def test_a_camera_with_no_audio_is_cant_hear():
    port = free_port()
    with (
        camera(port, "videotestsrc is-live=1 ! jpegenc ! rtpjpegpay"),
        listening(f"rtsp://127.0.0.1:{port}/cot") as monitor,
    ):
        assert "no sound track" in monitor.expect("cant_hear")["message"]


def test_an_http_stream_is_heard(tmp_path):
    content = write_audio(tmp_path / "cot.wav", room_with_cries(12, (2, 10))).read_bytes()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(content)
            time.sleep(20)

    with serving(Handler) as address, listening(f"{address}/audio?password={SECRET}") as monitor:
        assert monitor.expect("started")["crying"]


@needs_program("pulseaudio", "paplay")
def test_a_microphone_is_heard_lost_and_heard_again(cry_file, tmp_path):
    environment = os.environ | {
        "PULSE_SERVER": f"unix:{tmp_path}/socket",
        "HOME": str(tmp_path),
        "XDG_RUNTIME_DIR": str(tmp_path),
    }
    (tmp_path / ".asoundrc").write_text("pcm.cot { type pulse\n device cot.monitor\n hint.description cot }\n")
    modules = [
        "module-null-sink sink_name=cot rate=48000 norewinds=1",
        f"module-native-protocol-unix auth-anonymous=1 socket={tmp_path}/socket",
    ]

    @contextmanager
    def plugged_in():
        (tmp_path / "socket").unlink(missing_ok=True)
        command = [
            "pulseaudio",
            "-n",
            "--exit-idle-time=-1",
            "--use-pid-file=no",
            *(f"--load={module}" for module in modules),
        ]
        with running(command, env=environment):
            wait_for((tmp_path / "socket").exists)
            yield

    def cry_until_heard():
        def heard():
            subprocess.run(["paplay", cry_file], env=environment, check=True)
            return any(event["event"] == "started" for event in monitor.events[monitor.seen :])

        wait_for(heard, 90)
        monitor.expect("started")

    with listening("cot", env=environment) as monitor:
        with plugged_in():
            assert "cot" in bbcry("listen", "--list", env=environment).stdout
            monitor.expect("cant_hear")  # an idle virtual microphone gives only zeros
            cry_until_heard()
        assert deaf_after_s(monitor.expect("cant_hear")) <= 10
        with plugged_in():
            cry_until_heard()


def test_ctrl_c_on_a_stalled_source_ends_cleanly():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with running([*BBCRY, "listen", "-", "--rate", 8000, "--json"], **pipes) as process:
        process.stdin.write((room_with_cries(8, (1, 6))[::2] * 2**15).astype("<i2").tobytes())
        process.stdin.flush()
        wait_for(lambda: b"started" in process.stdout.readline())
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 0)
