"""The bedtime check: does sound arrive, and does each receiver accept an alert?"""

import queue
import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..audio import Samples
from ..errors import AudioError
from .clock import steady_time
from .events import Event, timestamp
from .hearing import NO_SOUND, TOO_LITTLE, Hearing
from .listener import TICK_S, arrivals_from
from .outbox import Receiver, cause_of
from .sources import Source
from .watch import level_db

LIMIT_S, LISTEN_S = 13.0, 7.5
ENOUGH = 0.7  # of the clock's time: lower than a monitor's own bar, since a few seconds are a rough measure
TEST_MESSAGE = "TEST: this is how an alert arrives. No baby is crying."


class Finding(NamedTuple):
    part: str
    ok: bool
    detail: str


def check_monitor(source: Source, receivers: Sequence[Receiver], name: str) -> list[Finding]:
    """The sound first, and then each receiver. All are tried at once."""
    deadline = steady_time() + LIMIT_S
    event = Event("test", timestamp(time.time()), name, crying=False, hearing=False, message=TEST_MESSAGE)
    findings = [Finding(receiver.name, False, "it did not answer in time") for receiver in receivers]

    def test(number: int) -> None:
        try:
            receivers[number].test(event)
            findings[number] = Finding(receivers[number].name, True, "it accepted a test alert")
        except Exception as error:  # whatever it is, it is the finding
            findings[number] = Finding(receivers[number].name, False, cause_of(error))

    threads = [threading.Thread(target=test, args=(number,), daemon=True) for number in range(len(receivers))]
    for thread in threads:
        thread.start()
    sound = check_sound(source, deadline)
    for thread in threads:
        thread.join(max(deadline - steady_time(), 0))
    return [sound, *findings]


def check_sound(source: Source, deadline: float) -> Finding:
    stop = threading.Event()
    arrivals, failure = arrivals_from(source, stop), NO_SOUND
    blocks: list[Samples] = []
    hearing, first_at = Hearing(steady_time()), 0.0
    try:
        while steady_time() < deadline:
            try:
                arrival = arrivals.get(timeout=TICK_S)
            except queue.Empty:
                continue
            if arrival is None:
                return Finding("sound", False, "the input ended" if failure == NO_SOUND else failure)
            if isinstance(arrival, AudioError):
                failure = str(arrival)
            elif len(arrival):
                if not blocks:  # a camera may take its time to start
                    first_at = steady_time()
                    hearing, deadline = Hearing(first_at), min(deadline, first_at + LISTEN_S)
                blocks.append(arrival)
                hearing.add(arrival, steady_time())
    finally:
        stop.set()
    if not blocks:
        return Finding("sound", False, failure)
    hearing.judge(steady_time())
    if hearing.problem or hearing.sound_s < ENOUGH * (steady_time() - first_at):
        return Finding("sound", False, hearing.problem or TOO_LITTLE)
    average, loudest = level_db(np.concatenate(blocks)), max(map(level_db, blocks))
    return Finding("sound", True, f"it arrives, at {average:.0f} dB and up to {loudest:.0f} dB (0 is full scale)")
