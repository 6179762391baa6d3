"""Feeds a watch from a source. The source has its own thread, so that nothing it does can hold up an alarm."""

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress

from ..audio import SAMPLE_RATE, Samples
from ..errors import AudioError
from ..runtime.classifier import Classifier
from ..runtime.rules import EpisodeRules
from .clock import SourceClock, steady_time
from .episode_audio import EpisodeAudio
from .events import Event
from .hearing import NO_SOUND
from .remote import Remote
from .settings import WatchSettings
from .sources import Source
from .watch import Watch

TICK_S, RECONNECT_S, FIRST_SOUND_S = 0.25, 1.0, 35
QUEUED_BLOCKS = 64

Arrival = Samples | AudioError | None  # None: the source has ended for good


def read_forever(source: Source, arrivals: queue.Queue[Arrival], stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            for block in source.blocks():
                arrivals.put(block)
                if stop.is_set():
                    return
        except AudioError as error:
            arrivals.put(error)
        except Exception as error:  # whatever broke, the monitor must say so and try again
            arrivals.put(AudioError(f"the source failed ({type(error).__name__})"))
        if not source.reconnects:
            arrivals.put(None)
            return
        stop.wait(RECONNECT_S)


def arrivals_from(source: Source, stop: threading.Event) -> queue.Queue[Arrival]:
    arrivals: queue.Queue[Arrival] = queue.Queue(QUEUED_BLOCKS)
    threading.Thread(target=read_forever, args=(source, arrivals, stop), daemon=True).start()
    return arrivals


def blocks_for(source: Source, seconds: float) -> Iterator[Samples]:
    """What arrives in this time, across reconnections. Raises `AudioError` if no sound comes to begin with."""
    stop, began, has_sound = threading.Event(), steady_time(), False
    arrivals, failure = arrivals_from(source, stop), AudioError(NO_SOUND)
    try:
        while steady_time() - began < (seconds if has_sound else min(seconds, FIRST_SOUND_S)):
            with suppress(queue.Empty):
                arrival = arrivals.get(timeout=TICK_S)
                if arrival is None:
                    break
                if isinstance(arrival, AudioError):
                    failure = arrival
                elif len(arrival):
                    has_sound = True
                    yield arrival
    finally:
        stop.set()
    if not has_sound:
        raise failure


def listen(
    source: Source,
    classifier: Classifier,
    rules: EpisodeRules,
    settings: WatchSettings,
    emit: Callable[[Event], None],
    stop: threading.Event,
    remote: Remote,
    episode_audio: EpisodeAudio | None = None,
) -> None:
    """Listens until `stop` is set or the source ends for good. Raises `AudioError` if it ended in a failure."""
    arrivals, clock = arrivals_from(source, stop), SourceClock(not source.reconnects, source.states_its_rate)
    watch = Watch(classifier, rules, settings, emit, clock.now(), clock.wall, episode_audio)
    failure, cause = None, None
    try:
        while not stop.is_set():
            remote.serve(watch, clock.now())
            try:
                arrival = arrivals.get(timeout=TICK_S)
            except queue.Empty:
                watch.tick(clock.now())
                continue
            if arrival is None:
                cause = str(failure or "the input ended")
                break
            if isinstance(arrival, AudioError):
                failure = arrival
                watch.fail(str(failure))
                watch.tick(clock.now())
            else:
                clock.count(len(arrival) / SAMPLE_RATE, is_backed_up=arrivals.qsize() > QUEUED_BLOCKS // 2)
                watch.hear(arrival, clock.now())
    finally:
        stop.set()
        watch.close(clock.now(), cause)
    if cause and failure:
        raise failure
