"""Eight hours of synthetic sound on a made-up clock, with the camera, broker, push server and disk failing at random.

The watch, the model, the outboxes and the receivers are the real ones, and so is the broker.
"""

import json
import os
from contextlib import ExitStack
from datetime import datetime
from http.server import BaseHTTPRequestHandler

import numpy as np
from helpers import free_port, hiss, json_lines, needs_program, serving, wait_for
from monitors import BLOCK
from relay import relay
from servers import mosquitto, subscriber

from bbcry_hf.audio.example import synthetic_cry
from bbcry_hf.monitor.outbox import Outbox
from bbcry_hf.monitor.receivers.destinations import Destinations
from bbcry_hf.monitor.remote import Remote
from bbcry_hf.monitor.settings import WatchSettings
from bbcry_hf.monitor.watch import Watch
from bbcry_hf.runtime.rules import EpisodeRules
from bbcry_hf.spans import merged

BEGAN, NIGHT_S = 1_800_000_000, 8 * 3600
SEED = int(os.environ.get("NIGHT_SEED", 0))  # set it to try other nights


def stretches(rng, count, shortest_s, longest_s):
    starts = rng.integers(60, NIGHT_S - longest_s - 600, count)
    lengths = np.exp(rng.uniform(np.log(shortest_s), np.log(longest_s), count)).round()
    return merged(zip(starts.tolist(), (starts + lengths).tolist(), strict=True))


def by_second(spans):
    during = np.zeros(NIGHT_S, bool)
    for start_s, end_s in spans:
        during[int(start_s) : int(end_s)] = True
    return during


def second_of(event):
    return datetime.fromisoformat(event["time"]).timestamp() - BEGAN


@needs_program("mosquitto")
def test_every_bout_and_every_loss_of_sound_gets_through_in_under_100_pushes(edge, tmp_path):
    rng = np.random.default_rng(SEED)
    flaky_from = int(rng.integers(NIGHT_S - 3000))
    flapping = [(at, at + 12) for at in range(flaky_from, flaky_from + 1200, 30)]
    bouts, camera_off = stretches(rng, 12, 10, 400), merged(stretches(rng, 8, 3, 2400) + flapping)
    crying, deaf = by_second(bouts), by_second(camera_off)
    broker_off, push_off, disk_off = (by_second(stretches(rng, 5, 60, 2400)) for _ in range(3))
    sounds = {False: hiss(20).reshape(-1, BLOCK), True: (hiss(20) + synthetic_cry(20)).reshape(-1, BLOCK)}
    pushes, events, second = [], [], 0

    class Ntfy(BaseHTTPRequestHandler):
        def do_POST(self):
            text = self.rfile.read(int(self.headers["Content-Length"])).decode()
            if not push_off[second]:
                pushes.append((second, "X-Delay" in self.headers, text))
            self.send_response(rng.choice([429, 502]) if push_off[second] else 200)
            self.end_headers()
            self.wfile.write(json.dumps({"sequence_id": self.headers["X-Sequence-ID"]}).encode())

    port, disk = free_port(), tmp_path / "disk"
    with ExitStack() as stack:
        stack.enter_context(mosquitto(port))
        home, network, phone = (stack.enter_context(part) for part in (subscriber(port), relay(port), serving(Ntfy)))
        remote = Remote()
        destinations = Destinations(disk / "log", pushes=[phone], mqtt=f"mqtt://127.0.0.1:{network.port}")
        *_, mqtt = outboxes = [Outbox(each, remote.notify) for each in destinations.open("cot", "", remote)]

        def emit(event):
            events.append(json.loads(event.as_json()))
            for outbox in outboxes:
                outbox.add(event)

        watch = Watch(edge, EpisodeRules(), WatchSettings("cot"), emit, BEGAN)
        for second in range(NIGHT_S):
            if disk_off[second] != disk_off[second - 1]:
                disk.rename(tmp_path / "gone") if disk_off[second] else (tmp_path / "gone").rename(disk)
            if broker_off[second] != broker_off[second - 1]:
                wait_for(lambda: not mqtt.receiver._client._out_messages)
                network.set_down(broker_off[second])
                wait_for(lambda: mqtt.receiver._ready.is_set() != network.is_down)
            for quarter in range(4):
                now = BEGAN + second + (quarter + 1) / 4
                watch.tick(now) if deaf[second] else watch.hear(
                    sounds[crying[second]][(4 * second + quarter) % 80], now
                )
            remote.serve(watch, now)
            for outbox in outboxes:
                while outbox.work(now):
                    pass
        watch.close(now)
        for outbox in outboxes:
            outbox.work(now)
        wait_for(
            lambda: home.latest["bbcry/cot/availability"] == "offline" and "exited" in home.latest["bbcry/cot/event"]
        )

    def news(received, kind):
        return {(event["since"] or "") for event in received if event["event"] == kind}

    on_mqtt = [json.loads(text) for topic, text in home.history if topic.endswith("/event")]
    for received in (on_mqtt, json_lines((disk / "log").read_text())):
        assert all(news(received, kind) == news(events, kind) for kind in ("started", "stopped", "cant_hear"))
        assert any("is getting no events" in event["message"] for event in received)
    finished_unseen = any(
        broker_off[int(start_s) : int(end_s) + 7].all() and not deaf[int(start_s)] for start_s, end_s in bouts
    )
    assert not finished_unseen or ("bbcry/cot/missed_cry", "ON") in home.history
    alerts, losses = ([second_of(e) for e in events if e["event"] == kind] for kind in ("started", "cant_hear"))
    for start_s, end_s in bouts:
        if (~deaf[int(start_s) : int(end_s)]).sum() >= 10:
            assert any(start_s <= at_s <= end_s + 1 for at_s in alerts)
    for start_s, end_s in camera_off:
        assert end_s - start_s <= 10 or any(start_s - 60 < at_s <= start_s + 10 for at_s in losses)
    for at_s in alerts:
        reachable_s = at_s + np.convolve(push_off[int(at_s) :], np.ones(200), "valid").argmin()
        assert any(at_s - 1 <= sent_s <= reachable_s + 200 and "A baby" in text for sent_s, _, text in pushes)
    print(f"{len(alerts)} bouts, {len(losses)} reports of lost sound, {len(pushes)} pushes")
    assert len(pushes) < 100
