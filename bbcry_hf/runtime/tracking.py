"""Turns a stream's window logits into episodes of crying."""

import math
from array import array
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..audio import HOP_S, WINDOW_S, Samples
from .decision import Decision, cry_probability, log_odds
from .numpy_pooling import HYSTERESIS, QUIET, RECENT_WINDOWS, STRONGEST_WINDOWS, pool_clip
from .rules import EpisodeRules

EDGE_S = WINDOW_S / 2  # a window starts to score when about half of it is crying


@dataclass(frozen=True)
class Episode:
    """One bout of crying.

    Attributes:
        start_s: When it began, in seconds from the start of the audio.
        end_s: When it ended, or how far it has got.
        cry_probability: From its five most cry-like windows.
        reason: What it sounds like, or None where the model can't say.
    """

    start_s: float
    end_s: float
    cry_probability: float
    reason: str | None

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s


@dataclass(frozen=True)
class Change:
    """The start or the end of an episode.

    Attributes:
        began: True when the episode has just begun, and False when it has ended.
        episode: The episode, as far as it has got.
        at_s: How many seconds of audio had been heard when this became known.
    """

    began: bool
    episode: Episode
    at_s: float


class ScoredWindow(NamedTuple):
    log_odds: float
    start_s: float
    logits: list[float]


class EpisodeTracker:
    def __init__(self, decision: Decision, rules: EpisodeRules) -> None:
        self.decision, self.rules = decision, rules
        self.crying = False
        self._on = log_odds(rules.threshold or decision.threshold)
        self._off = self._on - HYSTERESIS
        self._windows = 0
        self._recent: deque[ScoredWindow] = deque(maxlen=RECENT_WINDOWS)
        self._logits = array("f")  # of the open episode's crying windows
        self._start_s = self._end_s = 0.0

    def push(self, window_logits: Samples, heard_s: float) -> list[Change]:
        """Takes the stream's next windows. Only the very last may end between two hops, at `heard_s`."""
        changes = []
        for logits in window_logits.tolist():
            until_s = min(self._windows * HOP_S + WINDOW_S, heard_s)
            self._windows += 1
            if change := self._take(ScoredWindow(max(-logits[0], QUIET), max(until_s - WINDOW_S, 0), logits), until_s):
                changes.append(change)
        return changes

    def close(self, at_s: float) -> Change | None:
        """Ends the open episode, if there is one."""
        change = Change(False, self.episode(at_s), at_s) if self.crying else None
        self._logits, self.crying = array("f"), False
        self._recent.clear()
        return change

    def episode(self, at_s: float = math.inf) -> Episode:
        """The open episode so far. One whose last window ends at `at_s`, where the audio does, lasts until then."""
        window_logits = np.array(self._logits, np.float32).reshape(-1, 1 + len(self.decision.reasons))
        logits = pool_clip(window_logits, self.decision.pooled_windows)
        end_s = at_s if math.isclose(self._end_s + EDGE_S, at_s) else self._end_s
        return Episode(self._start_s, end_s, cry_probability(logits[0]), self.decision.reason(logits))

    def _take(self, window: ScoredWindow, until_s: float) -> Change | None:
        self._recent.append(window)
        is_open = bool(self._logits)
        if window.log_odds >= self._off and self._level() >= (self._off if is_open else self._on):
            return self._extend([window] if is_open else self._open(), until_s)
        if is_open and until_s - EDGE_S - self._end_s > self.rules.max_pause_s:
            return self.close(until_s)
        return None

    def _level(self) -> float:
        strongest = sorted((window.log_odds for window in self._recent), reverse=True)[:STRONGEST_WINDOWS]
        return (sum(strongest) + QUIET * (STRONGEST_WINDOWS - len(strongest))) / STRONGEST_WINDOWS

    def _open(self) -> list[ScoredWindow]:
        """Dates a new episode back to its first crying window since the last long pause, and returns those windows."""
        windows: list[ScoredWindow] = []
        for window in self._recent:
            if window.log_odds >= self._off:
                if windows and window.start_s - windows[-1].start_s > self.rules.max_pause_s + HOP_S:
                    windows.clear()
                windows.append(window)
        first_s = windows[0].start_s
        self._start_s = first_s + EDGE_S if first_s else 0.0
        return windows

    def _extend(self, windows: Iterable[ScoredWindow], until_s: float) -> Change | None:
        for window in windows:
            self._logits.extend(window.logits)
        self._end_s = until_s - EDGE_S
        if self.crying or self._end_s - self._start_s < self.rules.min_duration_s:
            return None
        self.crying = True
        return Change(True, self.episode(), until_s)


def episodes_in(decision: Decision, window_logits: Samples, duration_s: float, rules: EpisodeRules) -> list[Episode]:
    """The episodes of a recording that is already scored."""
    tracker = EpisodeTracker(decision, rules)
    changes = [*tracker.push(window_logits, duration_s), tracker.close(duration_s)]
    return [change.episode for change in changes if change and not change.began]
