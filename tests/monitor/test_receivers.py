"""No alert is lost, and no phone is flooded."""

import json
import os
import signal
import subprocess
import sys
import time
from datetime import datetime, timedelta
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
from monitors import listening, pcm, watched
from relay import relay
from servers import mosquitto, ntfy, pushed, subscriber

from bbcry_hf import load_audio
from bbcry_hf.monitor.clips import ClipFolder
from bbcry_hf.monitor.episode_audio import EpisodeAudio
from bbcry_hf.monitor.events import Event, timestamp
from bbcry_hf.monitor.outbox import Outbox
from bbcry_hf.monitor.receivers.command import split_command
from bbcry_hf.monitor.receivers.log_file import LogFile
from bbcry_hf.monitor.receivers.push import Push
from bbcry_hf.monitor.trust import Trust

RAW = ["-", "--rate", RATE]


def event(kind, at_s=0.0, **fields):
    state = {"crying": kind in ("started", "reminder"), "hearing": kind not in ("cant_hear", "exited")}
    return Event(kind, timestamp(1e9 + at_s), "cot", message=kind, **state | fields)


def phone_gets(events, seconds, status=lambda _: (200, {})):
    """(time, priority, text) of each message, from (time, kind) pairs and a server that predates sequence ids."""
    got, now = [], 0

    class Phone(BaseHTTPRequestHandler):
        def do_POST(self):
            text, (code, headers) = self.rfile.read(int(self.headers["Content-Length"])).decode(), status(now)
            got.append((now, self.headers["Priority"] if code == 200 else "refused", text))
            assert "X-Delay" not in self.headers
            self.send_response(code)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()

    with serving(Phone) as address:
        outbox, due = Outbox(Push(address, Trust(), "cot", "", 1800)), dict(events)
        for now in range(seconds):
            if now in due:
                outbox.add(due[now] if isinstance(due[now], Event) else event(due[now], now))
            outbox.work(now + 1)
    return got


def test_a_camera_that_is_off_for_hours_or_flaps_costs_few_pushes():
    off = phone_gets([(at, "cant_hear") for at in range(0, 4 * 3600, 60)], 4 * 3600)
    assert (off[0][:2], len(off) <= 8) == ((0, "high"), True)
    for every_s in (12, 45, 200):
        flaps = [
            (at + n * 4, kind)
            for at in range(0, 4 * 3600, every_s)
            for n, kind in enumerate(("cant_hear", "hearing_again"))
        ]
        got = phone_gets(flaps, 5 * 3600)
        assert len(got) <= 16
        assert "Hearing again" in [text for _, _, text in got if "Running" not in text][-1]


def test_a_cry_during_an_outage_is_told_afterwards_and_retry_after_is_kept():
    events = [(10, "started"), (30, "stopped"), (200, "started"), (220, "stopped")]
    got = phone_gets(events, 700, lambda now: (429, {"Retry-After": "300"}) if now < 300 else (200, {}))
    assert [(at, priority) for at, priority, _ in got[:2]] == [(10, "refused"), (310, "high")]
    assert "A baby cried. 2 bouts since" in got[1][2]


def test_room_is_kept_for_cries():
    chatter = [(at, event("notice", at)) for at in range(1, 400)]
    got = phone_gets([*chatter, (500, "started")], 600)
    assert (len(got), got[-1][:2]) == (151, (500, "high"))


def test_a_snooze_hides_crying_until_it_ends_and_never_a_loss_of_sound():
    snoozed = [(1, event("started", snoozed=True)), (61, event("reminder", snoozed=True)), (121, "reminder")]
    assert [at for at, _, _ in phone_gets(snoozed, 200)] == [121]
    assert len(phone_gets([(1, event("cant_hear", snoozed=True))], 10)) == 1


@needs_program("ntfy")
def test_ntfy_reports_a_monitor_that_has_died_and_not_one_that_lives_or_was_stopped(tmp_path):
    def deaths():
        return [text for text in pushed(topic) if "lost power" in text]

    with ntfy(tmp_path, "--visitor-request-limit-exempt-hosts", "127.0.0.1") as topic:
        with listening(*RAW, "--push", topic, "--dead-after", 14) as monitor:
            monitor.keep_playing(hiss(1))
            wait_for(lambda: len(pushed(topic, scheduled=True)) == 2)
            time.sleep(26)  # ntfy looks for due messages every 10 s
            monitor.process.send_signal(signal.SIGHUP)  # as when the terminal is closed
            assert monitor.process.wait(20) == 0
        assert pushed(topic, scheduled=True) == ["bbcry: Listening.", "bbcry: No longer listening."]
        with listening(*RAW, "--push", topic, "--dead-after", 10) as monitor:
            monitor.keep_playing(hiss(1))
            wait_for(lambda: len(pushed(topic, scheduled=True)) == 4)
        assert len(wait_for(deaths)) == 1


@needs_program("mosquitto")
def test_after_a_connection_hangs_the_retained_state_is_the_latest_and_no_event_is_lost():
    port = free_port()
    with mosquitto(port), relay(port) as network, subscriber(port) as home:  # noqa: SIM117
        with listening(*RAW, "--mqtt", f"mqtt://127.0.0.1:{network.port}", "--cooldown", 1) as monitor:
            monitor.keep_playing(room_with_cries(70, (6, 4), (14, 56)))
            wait_for(lambda: home.latest.get("bbcry/bbcry/availability") == "online")
            network.hang()
            wait_for(lambda: sum('"started"' in text for _, text in home.history) >= 2, 60)
            time.sleep(3)
            with subscriber(port) as newcomer:
                wait_for(lambda: len(newcomer.latest) > 10)
                assert [newcomer.latest[f"bbcry/bbcry/{key}"] for key in ("crying", "availability")] == ["ON", "online"]
    kinds = [json.loads(text)["event"] for topic, text in home.history if topic.endswith("/event")]
    assert kinds[:4] == ["listening", "started", "stopped", "started"]


@needs_program("mosquitto")
def test_a_second_monitor_of_one_name_moves_aside():
    port = free_port()
    arguments = [*RAW, "--mqtt", f"mqtt://127.0.0.1:{port}"]
    with mosquitto(port), subscriber(port) as home, listening(*arguments) as first:
        first.keep_playing(room_with_cries(60, (1, 59)))
        wait_for(lambda: home.latest.get("bbcry/bbcry/crying") == "ON")
        home.history.clear()
        with listening(*arguments) as second:
            second.keep_playing(hiss(1))
            wait_for(lambda: home.latest.get("bbcry/bbcry_202/crying") == "OFF")
        assert not {("bbcry/bbcry/crying", "OFF"), ("bbcry/bbcry/availability", "offline")} & set(home.history)
    assert "--name" in second.errors


def test_a_slow_command_gets_every_event_and_a_closed_output_stops_nothing(tmp_path):
    script = "import os, time; print(os.environ['BBCRY_EVENT'], file=open('ran', 'a'), flush=True); time.sleep(6)"
    command = [*BBCRY, "listen", *RAW, "--command", f'{sys.executable} -c "{script}"']
    with running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=tmp_path) as process:
        process.stdout.close()
        process.stdin.write(pcm(hiss(1)))
        process.stdin.flush()
        wait_for((tmp_path / "ran").exists)
        process.stdin.write(pcm(room_with_cries(30, (10, 8))))
        process.stdin.close()
        assert process.wait(30) == 0
    assert (tmp_path / "ran").read_text().split() == ["listening", "started", "stopped", "cant_hear", "exited"]


def test_a_quoted_windows_path_is_one_word():
    line = r""" "C:\Program Files\Lamp\lamp.exe" --room "baby's room" #1 C:\x"""
    assert split_command(line, windows=True) == [
        r"C:\Program Files\Lamp\lamp.exe",
        "--room",
        "baby's room",
        "#1",
        r"C:\x",
    ]


def test_a_clip_is_on_disk_before_its_episode_ends(edge, tmp_path):
    audio = EpisodeAudio(ClipFolder(tmp_path, print))
    started = watched(edge, room_with_cries(45, (10, 35)), episode_audio=audio)[1]
    wait_for(lambda: os.path.exists(started.clip) and len(load_audio(started.clip)) > 30 * RATE)  # noqa: PTH110


@pytest.mark.parametrize(("keep_days", "left"), [(None, 4), (7, 3)])
def test_only_what_is_known_to_be_old_is_deleted_and_only_when_asked(keep_days, left, tmp_path):
    now = datetime.now().astimezone()
    moments = [now - timedelta(days=9), now - timedelta(days=6), now, now.replace(year=1972)]
    folder, log = ClipFolder(tmp_path / "clips", print, keep_days), tmp_path / "log"
    for moment in moments:
        folder.path_for(moment.timestamp()).touch()
        LogFile(log).send(event("heartbeat", moment.timestamp() - 1e9))
    (folder.folder / "cry-20200101-000000+0000 first night.flac").touch()
    folder.prune()
    Outbox(LogFile(log, keep_days)).work(1)
    assert (len(list(folder.folder.iterdir())) - 1, len(json_lines(log.read_text()))) == (left, left)


@needs_rtsp
@needs_program("mosquitto", "ntfy")
def test_the_bedtime_check(tmp_path):
    port, broker, audio = free_port(), free_port(), write_audio(tmp_path / "cot.wav", hiss(60, level=0.01))
    pipeline = f"filesrc location={audio} ! wavparse ! audioconvert ! rtpL16pay"
    with mosquitto(broker), subscriber(broker) as home, ntfy(tmp_path) as topic:
        arguments = [f"rtsp://127.0.0.1:{port}/cot", "--push", topic, "--mqtt", f"mqtt://127.0.0.1:{broker}", "--check"]
        with camera(port, pipeline):
            lines = bbcry("listen", *arguments).stdout.splitlines()
        assert ([line[:2] for line in lines], "at -40 dB" in lines[0]) == (["ok"] * 3, True)
        assert [text[:11] for text in pushed(topic, scheduled=True)] == ["bbcry: TEST"]
        assert sorted(home.latest) == ["bbcry/bbcry/event", "bbcry/bbcry/test"]
        broken = ["--webhook", f"http://127.0.0.1:{free_port()}", "--command", "false", "--json"]
        found = json_lines(bbcry("listen", *arguments, *broken, status=1).stdout)
    assert [finding["part"] for finding in found if not finding["ok"]] == ["sound", "webhook", "command"]


def test_the_check_fails_on_a_dead_microphone():
    with listening(*RAW, "--check") as monitor:
        monitor.keep_playing(np.zeros(30 * RATE, np.float32))
        assert monitor.process.wait(30) == 1
    assert "digital silence" in wait_for(lambda: monitor.events)[0]["detail"]
