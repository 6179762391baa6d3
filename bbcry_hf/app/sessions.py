"""Live sessions. One outlives its connection, so that receivers hear of a phone that has gone silent."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from ..audio import Samples
from ..monitor.clock import steady_time, wall_time
from ..monitor.events import Event
from ..monitor.outbox import Dispatcher
from ..monitor.receivers.destinations import Destinations
from ..monitor.settings import WatchSettings
from ..monitor.watch import Watch
from ..reporting.wording import DISCLAIMER
from ..runtime.classifier import Classifier
from ..runtime.rules import EpisodeRules

TICK_S = 0.5
REMINDING_S, FORGETTING_S = 600, 30  # how long a silent session lasts, with receivers and without
MAX_SESSIONS = 200
NEWS = ("started", "stopped")  # the browser knows best when it can't hear, and logs that itself


class Session:
    def __init__(self, classifier: Classifier, name: str, dispatcher: Dispatcher) -> None:
        self.name, self.heard_at = name, steady_time()
        self._dispatcher, self._lock = dispatcher, threading.Lock()
        self._news: list[str] = []
        self._closed = False
        self._watch = Watch(classifier, EpisodeRules(), WatchSettings(name), self._emit, self.heard_at, wall_time)

    def hear(self, block: Samples, classifier: Classifier) -> dict[str, object]:
        """Returns the state. Raises `ValueError` once the session has ended."""
        with self._lock:
            if self._closed:
                raise ValueError("the session has ended")
            watch, self.heard_at = self._watch, steady_time()
            if classifier is not watch.classifier:
                watch.switch(classifier, self.heard_at)
            watch.hear(block, self.heard_at)
            news, self._news = self._news, []
            return {
                "crying": watch.crying,
                "hearing": watch.hearing,
                "level_db": max(watch.level_db, -100),
                "news": news,
            }

    def tick(self) -> None:
        with self._lock:
            if not self._closed:
                self._watch.tick(steady_time())

    def close(self, cause: str | None) -> None:
        with self._lock:
            self._closed = True
            self._watch.close(steady_time(), cause)
        self._dispatcher.close()

    def _emit(self, event: Event) -> None:
        self._dispatcher(event)
        if event.event in NEWS:
            self._news.append(event.message.removesuffix(DISCLAIMER).strip())  # the page says that once


class Sessions:
    """By the key that each browser makes up. Receivers know the first as `name`, a second at once as `name 2`."""

    def __init__(self, destinations: Destinations, name: str) -> None:
        has_receivers = bool(destinations.open(name))  # a mistake shows now, and not at the first cry
        self._patience_s = REMINDING_S if has_receivers else FORGETTING_S
        self._destinations, self._name = destinations, name
        self._open: dict[str, Session] = {}
        self._lock = threading.Lock()

    def find(self, key: str, classifier: Classifier) -> Session:
        with self._lock:
            if key not in self._open:
                if len(self._open) >= MAX_SESSIONS:
                    raise ValueError("there are too many listeners")
                taken = {session.name for session in self._open.values()}
                names = (self._name if number == 1 else f"{self._name} {number}" for number in count(1))
                name = next(name for name in names if name not in taken)
                self._open[key] = Session(classifier, name, Dispatcher(self._destinations.open(name)))
            return self._open[key]

    def end(self, key: str, cause: str | None = None) -> None:
        """`cause` says why, when nobody pressed Stop."""
        with self._lock:
            session = self._open.pop(key, None)
        if session:
            session.close(cause)

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Keeps every session's clock running, and ends them all with the block."""
        stop = threading.Event()
        threading.Thread(target=self._tick_until, args=(stop,), daemon=True).start()
        try:
            yield
        finally:
            stop.set()
            for key in list(self._open):
                self.end(key, "the page's server has stopped")

    def _tick_until(self, stop: threading.Event) -> None:
        while not stop.wait(TICK_S):
            for key, session in list(self._open.items()):
                session.tick()
                if steady_time() - session.heard_at > self._patience_s:
                    self.end(key, "the page has not come back")
