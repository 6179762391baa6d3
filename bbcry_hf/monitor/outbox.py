"""Delivers events. Each receiver has its own outbox and thread, so a slow or dead one delays nothing else."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Sequence

from ..errors import BbcryError
from .clock import steady_time
from .events import Event

logger = logging.getLogger(__name__)

BACKLOG = 10_000
RETRY_WAITS_S = (1, 3, 10, 15)
SLOW_S = 1  # a receiver that takes longer for an event is spared routine ones that later news has overtaken
REPORT_AFTER_S = 60
CLOSING_PATIENCE_S = 8  # without progress


class DeliveryError(BbcryError):
    """Worth trying again. The message never holds an address.

    Args:
        retry_s: How long to wait, unless there is news. By default, a few seconds.
        silence_s: How long the receiver has asked to be sent nothing at all.
    """

    def __init__(self, message: str, retry_s: float = 0.0, silence_s: float = 0.0) -> None:
        super().__init__(message)
        self.retry_s, self.silence_s = retry_s, silence_s


class RefusedError(BbcryError):
    """The receiver objects to this very event, so another try would only hold up the next."""


class Receiver:
    """Somewhere that events go. Most need only `send`."""

    name: str

    def send(self, event: Event) -> None:
        raise NotImplementedError

    def follow(self, event: Event) -> None:
        """Learns of each event at once, however long its delivery has to wait."""

    def deliver(self, waiting: deque[Event], now: float) -> None:
        """Takes from `waiting` what needs no other try. Called for each event, and every second besides."""
        if waiting:
            self.send(waiting[0])
            waiting.popleft()

    def test(self, event: Event) -> None:
        """Returns once the receiver has accepted a `test` event, and raises if it has not."""
        self.send(event)


def cause_of(error: Exception) -> str:
    """Other errors' own words may hold an address."""
    return str(error) if isinstance(error, BbcryError) else getattr(error, "strerror", None) or type(error).__name__


class Outbox:
    """One receiver's events, kept in order until it has taken them. It is given the time, and has no thread.

    `report` is told when the receiver has failed for a minute, so that the others can pass that on.
    """

    def __init__(self, receiver: Receiver, report: Callable[[str], None] | None = None) -> None:
        self.receiver, self._report = receiver, report
        self.waiting: deque[Event] = deque(maxlen=BACKLOG)
        self.failures = 0
        self.is_slow = False
        self._arrivals: deque[Event] = deque(maxlen=BACKLOG)
        self._retry_at = self._silent_until = self._failing_since = 0.0
        self._is_reported = self._ends_with_routine = self._is_deaf = False

    def add(self, event: Event) -> None:
        """From any thread."""
        self._arrivals.append(event)

    def work(self, now: float) -> bool:
        """Makes one attempt, if one is due. Returns whether there is more to do at once."""
        self._take_arrivals()
        if now < max(self._retry_at, self._silent_until):
            return False
        try:
            self.receiver.deliver(self.waiting, now)
        except (DeliveryError, OSError) as error:
            self._failed(error, now)
        except Exception as error:  # one bad event must not end all later ones
            if self.waiting:
                self.waiting.popleft()
            self._failed(error, now)
            return bool(self.waiting)
        else:
            self.failures, self._is_reported = 0, False
            return bool(self.waiting or self._arrivals)
        return False

    def _take_arrivals(self) -> None:
        while self._arrivals:
            event = self._arrivals.popleft()
            self.receiver.follow(event)
            if self.waiting and self._ends_with_routine and (self.failures or self.is_slow):
                self.waiting.pop()  # the new one carries the whole state
            is_repeat = event.event == "cant_hear" and self._is_deaf
            self._is_deaf = event.event == "cant_hear" or (self._is_deaf and not event.hearing)
            self._ends_with_routine = is_repeat or event.event in ("heartbeat", "reminder")
            self.waiting.append(event)
            if not self._ends_with_routine:
                self._retry_at = 0.0

    def _failed(self, error: Exception, now: float) -> None:
        if not self.failures:
            self._failing_since = now
            logger.warning("%s: %s", self.receiver.name, cause_of(error))
        wait_s: float = RETRY_WAITS_S[min(self.failures, len(RETRY_WAITS_S) - 1)]
        if isinstance(error, DeliveryError):
            wait_s, self._silent_until = max(wait_s, error.retry_s), now + error.silence_s
        self.failures += 1
        self._retry_at = now + wait_s if isinstance(error, DeliveryError | OSError) else 0.0
        if self._report and not self._is_reported and now - self._failing_since >= REPORT_AFTER_S:
            self._is_reported = True
            self._report(f"The {self.receiver.name} is getting no events: {cause_of(error)}.")


class Sink:
    """An outbox with a thread of its own."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox, self._wake = outbox, threading.Event()
        self._is_closing, self._progressed = False, steady_time()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def send(self, event: Event) -> None:
        self._outbox.add(event)
        self._wake.set()

    def close(self) -> None:
        self._is_closing, self._progressed = True, steady_time()
        self._wake.set()

    def wait(self) -> None:
        while self._thread.is_alive() and steady_time() - self._progressed < CLOSING_PATIENCE_S:
            self._thread.join(0.1)
        if self._thread.is_alive() or self._outbox.failures:
            logger.warning("%s: the last events could not be delivered", self._outbox.receiver.name)

    def _run(self) -> None:
        while True:
            self._wake.clear()
            is_last, began = self._is_closing, steady_time()
            has_more = self._outbox.work(began)
            self._outbox.is_slow = steady_time() - began > SLOW_S
            if has_more:
                self._progressed = steady_time()
            elif is_last:
                return
            else:
                self._wake.wait(1)


class Dispatcher:
    def __init__(self, receivers: Sequence[Receiver], report: Callable[[str], None] | None = None) -> None:
        self._sinks = [Sink(Outbox(receiver, report)) for receiver in receivers]

    def __call__(self, event: Event) -> None:
        for sink in self._sinks:
            sink.send(event)

    def close(self) -> None:
        """Waits for as long as any receiver is getting through its events."""
        for sink in self._sinks:
            sink.close()
        for sink in self._sinks:
            sink.wait()
