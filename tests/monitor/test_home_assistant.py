"""Home Assistant itself discovers the entities, sends commands, and runs the blueprint."""

import json
import subprocess
import threading

import pytest
from helpers import RATE, ROOT, bbcry, free_port, needs_program, room_with_cries, running, wait_for
from monitors import listening
from servers import mosquitto

PYTHON = ROOT / ".parts/bin/python"
pytestmark = [
    needs_program("mosquitto"),
    pytest.mark.skipif(not PYTHON.exists(), reason="needs Home Assistant, which .ci/parts installs"),
]


def test_home_assistant_finds_the_monitor_and_alerts(tmp_path):
    port, states, alerts, home = free_port(), {}, [], tmp_path / "home.json"
    bbcry("teach", "--out", home)
    arguments = ["-", "--rate", RATE, "--name", "cot", "--mqtt", f"mqtt://127.0.0.1:{port}", "--calibration", home]
    command = [PYTHON, ROOT / "tests/home_assistant.py", tmp_path, port, ROOT / "home_assistant/bbcry_alerts.yaml"]
    with mosquitto(port), running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as assistant:

        def follow():
            for entity, value in map(json.loads, assistant.stdout):
                alerts.append(value) if entity == "alert" else states.update({entity: value})

        def call(service, entity):
            print(service, entity, file=assistant.stdin, flush=True)

        threading.Thread(target=follow, daemon=True).start()
        wait_for(lambda: states.get("ready") or assistant.poll() is not None, 120)
        assert assistant.poll() is None
        with listening(*arguments) as monitor:
            wait_for(lambda: "cot: Bbcry can't hear." in alerts)
            monitor.keep_playing(room_with_cries(34, (3, 5), (22, 12)))
            wait_for(lambda: "cot: A baby is crying." in alerts)
            call("switch.turn_on", "switch.cot_snooze")
            monitor.expect("stopped")
            assert monitor.expect("started")["snoozed"]
            wait_for(lambda: states["binary_sensor.cot_crying"] == "on")
            assert (states["switch.cot_snooze"], len(alerts)) == ("on", 2)
            call("switch.turn_off", "switch.cot_snooze")
            wait_for(lambda: len(alerts) == 3)
            assert -70 < float(states["sensor.cot_sound_level"]) < 0
            assert float(states["sensor.cot_cried_today"]) > 0.05
            assert states["sensor.cot_last_cry"].startswith("20")
            call("button.press", "button.cot_that_wasn_t_crying")
            wait_for(lambda: "earned" in states["sensor.cot_notice"])
        wait_for(lambda: "unavailable" in alerts[-1])
        bbcry("listen", *arguments, "--check", status=1, stdin=subprocess.DEVNULL)
        wait_for(lambda: "TEST" in alerts[-1])
