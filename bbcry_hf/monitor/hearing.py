"""Whether a monitor hears: about as much live sound must arrive as the clock has run."""

from collections import deque

from ..audio import SAMPLE_RATE, Samples
from ..audio.silence import DEAD_AFTER_S, is_flat
from .clock import TOO_FAST, Pace

ENOUGH = 0.9  # of the clock's time
RECOVERY_S = 2.0  # sound must keep up for this long to count as back, or each scrap of it would be an all-clear
NO_SOUND, ONLY_ZEROS = "no sound is arriving", "the source gives only digital silence"
TOO_LITTLE = "only part of the sound is arriving, as with a weak network or a wrong sample rate"


class Hearing:
    """Starts out trusting the source, for as long as it would any pause.

    Attributes:
        problem: Why the monitor can't hear, or None while it can.
        whole_until: When the sound last kept up with the clock.
        sound_s: How much live sound has arrived.
    """

    def __init__(self, now: float) -> None:
        self.problem: str | None = None
        self.whole_until = self._checked = self._last_sound = now
        self.sound_s = self._behind_s = 0.0
        self._silence_cause = NO_SOUND
        self._recent: deque[tuple[float, float]] = deque()
        self._pace = Pace()

    def add(self, block: Samples, now: float) -> None:
        self._advance(now)
        if is_flat(block):
            self._silence_cause = ONLY_ZEROS
            return
        length_s = len(block) / SAMPLE_RATE
        self.sound_s += length_s
        self._last_sound, self._silence_cause = now, NO_SOUND
        self._behind_s = max(self._behind_s - length_s, 0.0)
        self._recent.append((now, length_s))
        self._pace.add(length_s, now)

    def blame(self, cause: str) -> None:
        """Notes why the source broke. A quick reconnection then raises no alarm."""
        self._silence_cause = cause

    def judge(self, now: float) -> None:
        """Brings `problem` up to date."""
        self._advance(now)
        while self._recent and self._recent[0][0] <= now - RECOVERY_S:
            self._recent.popleft()
        if self.problem and sum(length_s for _, length_s in self._recent) >= ENOUGH * RECOVERY_S:
            self._behind_s = 0.0
        if (speed := self._pace.speed(now)) and speed > TOO_FAST:
            self.problem = f"sound arrives at {speed:.1f} times the clock's speed, so its sample rate must be wrong"
        elif self._behind_s >= ENOUGH * DEAD_AFTER_S or (self.problem and self._behind_s):
            is_silent = now - self._last_sound >= DEAD_AFTER_S - 1 or self._silence_cause != NO_SOUND
            self.problem = self._silence_cause if is_silent else TOO_LITTLE
            self._behind_s = ENOUGH * DEAD_AFTER_S
        else:
            self.problem = None
            if not self._behind_s:
                self.whole_until = now

    def _advance(self, now: float) -> None:
        self._behind_s += ENOUGH * (now - self._checked)
        self._checked = now
