"""Monitors for the tests: a watch on a made-up clock, and `bbcry listen` in a process of its own."""

import json
import subprocess
import threading
import time
from contextlib import contextmanager

from helpers import BBCRY, RATE, hiss, running, wait_for

from bbcry_hf.monitor.settings import WatchSettings
from bbcry_hf.monitor.watch import Watch
from bbcry_hf.runtime.rules import EpisodeRules

SECRET = "hunter2"
BLOCK = RATE // 4


def pcm(audio):
    return (audio * 32767).astype("<i2").tobytes()


def watched(classifier, audio, began=1e9, arrives=lambda _: True, speed=1, episode_audio=None, **settings):
    """The events, where `arrives` says of each moment whether its sound gets through."""
    events = []
    watch = Watch(classifier, EpisodeRules(), WatchSettings(**settings), events.append, began, float, episode_audio)
    for number, block in enumerate(audio.reshape(-1, BLOCK)):
        now = began + (number + 1) / 4 / speed
        if arrives(number / 4):
            watch.hear(block, now)
        else:
            watch.tick(now)
    return events


class Monitor:
    def __init__(self, process):
        self.process, self.events, self.seen = process, [], 0
        self._coming = bytearray()
        threading.Thread(
            target=lambda: [self.events.append(json.loads(line)) for line in process.stdout], daemon=True
        ).start()

    def expect(self, kind):
        """The next event of this kind."""
        index, event = wait_for(
            lambda: next(((i, e) for i, e in enumerate(self.events) if i >= self.seen and e["event"] == kind), None)
        )
        self.seen = index + 1
        return event

    def play(self, audio):
        """All at once."""
        self.process.stdin.write(pcm(audio))
        self.process.stdin.flush()

    def keep_playing(self, audio, speed=1):
        """At a steady pace, and then hiss until the monitor ends."""

        def run():
            began = time.monotonic()
            for number in range(10_000):
                block = audio[number * BLOCK :][:BLOCK]
                try:
                    self.play(block if len(block) == BLOCK else hiss(0.25, number))
                except OSError, ValueError:
                    return
                time.sleep(max(began + (number + 1) / 4 / speed - time.monotonic(), 0))

        threading.Thread(target=run, daemon=True).start()


@contextmanager
def listening(*arguments, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with running([*BBCRY, "listen", "--json", *arguments], **pipes, **options) as process:
        monitor = Monitor(process)
        yield monitor
    monitor.errors = process.stderr.read().decode()
    assert SECRET not in monitor.errors + json.dumps(monitor.events)
    assert "Traceback" not in monitor.errors, monitor.errors
