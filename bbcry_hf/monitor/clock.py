"""A monitor's time: steady while the wall's clock is set, and a piped recording's own."""

import statistics
import sys
import time

STEADY_S = 6
TOO_FAST = 1.3  # times the clock's speed: more than jitter, and less than any mix-up of sample rates
MAX_WRONG_RATE = 30  # times the clock's speed: no mix-up of rates, channels and widths gives more


def steady_time() -> float:
    """On Linux it runs on while the machine sleeps, so that the monitor can say afterwards that it was deaf."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.monotonic()


def wall_time(steady_s: float) -> float:
    return steady_s + time.time() - steady_time()


class Pace:
    """How fast sound arrives, beside the clock."""

    def __init__(self) -> None:
        self._by_second: dict[int, float] = {}

    def add(self, sound_s: float, now: float) -> None:
        second = int(now)
        if second not in self._by_second:
            self._by_second = {at: self._by_second.get(at, 0.0) for at in range(second - STEADY_S, second + 1)}
        self._by_second[second] += sound_s

    def speed(self, now: float) -> float | None:
        """Seconds of sound for each of the clock's. None unless some came in each of the last six."""
        seconds = [self._by_second.get(at, 0.0) for at in range(int(now) - STEADY_S, int(now))]
        return statistics.median(seconds) if all(seconds) else None


class SourceClock:
    """Runs ahead with a recording that is piped in, until a steady pace shows that the pipe is live after all.

    Args:
        may_replay: The source may be a recording.
        rate_is_stated: It states its own sample rate, so a pace well above the clock's is no mistake.
    """

    def __init__(self, may_replay: bool, rate_is_stated: bool) -> None:
        self._replaying = may_replay
        self._max_live_speed = TOO_FAST if rate_is_stated else MAX_WRONG_RATE
        self._sound_until = steady_time()
        self._ahead_s = 0.0
        self._pace = Pace()

    def now(self) -> float:
        return steady_time() + self._ahead_s

    def wall(self, at: float) -> float:
        return wall_time(at if self._replaying else at - self._ahead_s)

    def count(self, sound_s: float, is_backed_up: bool) -> None:
        """`is_backed_up`: more sound is waiting than the model gets through, so the pace is the model's."""
        if not self._replaying:
            return
        real = steady_time()
        self._sound_until += sound_s
        self._ahead_s = max(self._ahead_s, self._sound_until - real)
        if is_backed_up:
            self._pace = Pace()
        self._pace.add(sound_s, real)
        speed = self._pace.speed(real)
        self._replaying = speed is None or speed > self._max_live_speed
