"""What other threads may ask of a running monitor. The listening thread does it, between two blocks of sound."""

import math
from collections.abc import Callable
from queue import SimpleQueue

from ..runtime.classifier import Classifier
from .watch import Watch


class Remote:
    """A monitor's remote control.

    Attributes:
        watch: Once the monitor runs. Other threads only read from it.
        not_crying: Teaches that the last episode was no cry. None if there is no calibration to add that to.
    """

    def __init__(self) -> None:
        self.watch: Watch | None = None
        self.not_crying: Callable[[], None] | None = None
        self._requests: SimpleQueue[Callable[[Watch, float], None]] = SimpleQueue()

    @property
    def level_db(self) -> float:
        return self.watch.level_db if self.watch else -math.inf

    def notify(self, message: str) -> None:
        self._requests.put(lambda watch, now: watch.notify(message, now))

    def snooze(self, wanted: bool) -> None:
        self._requests.put(lambda watch, now: watch.snooze(wanted, now))

    def switch(self, classifier: Classifier) -> None:
        self._requests.put(lambda watch, now: watch.switch(classifier, now))

    def serve(self, watch: Watch, now: float) -> None:
        self.watch = watch
        while watch.has_begun and not self._requests.empty():
            self._requests.get()(watch, now)
