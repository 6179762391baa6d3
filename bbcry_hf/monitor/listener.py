"""Feeds a watch from a source. The source has its own thread, so that nothing it does can hold up an alarm."""

import queue
import threading
import time
from collections.abc import Callable

from ..audio import Samples
from ..errors import AudioError
from ..runtime.classifier import Classifier
from ..runtime.rules import EpisodeRules
from .clips import ClipRecorder
from .events import Event
from .settings import WatchSettings
from .sources import Source
from .watch import Watch, duration_of

TICK_S, RECONNECT_S = 0.25, 1.0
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


def listen(
    source: Source,
    classifier: Classifier,
    rules: EpisodeRules,
    settings: WatchSettings,
    emit: Callable[[Event], None],
    stop: threading.Event,
    clips: ClipRecorder | None = None,
    show: Callable[[Watch], None] | None = None,
) -> None:
    """Listens until `stop` is set or the source ends for good. Raises `AudioError` if it ended in a failure."""
    arrivals: queue.Queue[Arrival] = queue.Queue(QUEUED_BLOCKS)
    threading.Thread(target=read_forever, args=(source, arrivals, stop), daemon=True).start()
    began, heard_s, ahead_s = time.monotonic(), 0.0, 0.0

    def now() -> float:
        return time.monotonic() + ahead_s

    watch = Watch(classifier, rules, settings, emit, now(), lambda at: at + time.time() - time.monotonic(), clips)
    failure, cause = None, None
    try:
        while not stop.is_set():
            try:
                arrival = arrivals.get(timeout=TICK_S)
            except queue.Empty:
                watch.tick(now())
            else:
                if arrival is None:
                    cause = str(failure or "the input ended")
                    break
                if isinstance(arrival, AudioError):
                    failure = arrival
                    watch.fail(str(failure))
                    watch.tick(now())
                else:
                    heard_s += duration_of(arrival)
                    if not source.reconnects:  # a piped recording may run faster than the clock, and keeps its own time
                        ahead_s = max(ahead_s, began + heard_s - time.monotonic())
                    watch.hear(arrival, now())
            if show:
                show(watch)
    finally:
        stop.set()
        watch.close(now(), cause)
    if cause and failure:
        raise failure
