"""The streaming engine: blocks of audio in, episodes of crying out, the same however the audio is cut."""

import math
from array import array
from collections import deque
from dataclasses import dataclass

import numpy as np

from ..audio import HOP_S, SAMPLE_RATE, WINDOW_S, Samples, Windower
from .classifier import Classifier
from .rules import EpisodeRules

RECENT_WINDOWS, STRONGEST_WINDOWS = 20, 6
QUIET = -6.0  # log-odds: no window counts as less of a cry than this, so that silence can't outvote a cry beside it
HYSTERESIS = 1.5  # log-odds below the threshold at which an episode still goes on
EDGE_S = WINDOW_S / 2  # a window starts to score when about half of it is crying


@dataclass(frozen=True)
class Episode:
    start_s: float
    end_s: float
    cry_probability: float
    reason: str | None

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s


@dataclass(frozen=True)
class Change:
    """An episode has begun (and is given as far as it has got), or has ended."""

    began: bool
    episode: Episode
    at_s: float
    """How much audio had been heard when this became known."""


class EpisodeTracker:
    """Turns a stream's window logits into episodes."""

    def __init__(self, classifier: Classifier, rules: EpisodeRules) -> None:
        self.classifier, self.rules = classifier, rules
        threshold = rules.threshold or classifier.threshold
        self._on = math.log(threshold / (1 - threshold))
        self._off = self._on - HYSTERESIS
        self._recent: deque[tuple[float, float, list[float]]] = deque(maxlen=RECENT_WINDOWS)
        self._logits = array("f")  # of the open episode's crying windows
        self._start_s = self._end_s = 0.0
        self.crying = False

    def push(self, start_s: float, logits: list[float], until_s: float) -> Change | None:
        """Takes the window from `start_s` to `until_s`."""
        odds = max(-logits[0], QUIET)
        self._recent.append((odds, start_s, logits))
        if odds >= self._off:
            strongest = sorted((window[0] for window in self._recent), reverse=True)[:STRONGEST_WINDOWS]
            level = (sum(strongest) + QUIET * (STRONGEST_WINDOWS - len(strongest))) / STRONGEST_WINDOWS
            if level >= (self._off if self._logits else self._on):
                return self._extend(until_s)
        if self._logits and until_s - EDGE_S - self._end_s > self.rules.max_pause_s:
            return self.close(until_s)
        return None

    def close(self, at_s: float) -> Change | None:
        """Ends the open episode, if there is one."""
        change = Change(False, self.episode(at_s), at_s) if self.crying else None
        self._logits, self.crying = array("f"), False
        self._recent.clear()
        return change

    def episode(self, at_s: float = math.inf) -> Episode:
        """The open episode so far. One whose last window ends at `at_s`, where the audio does, lasts until then."""
        logits = np.array(self._logits, np.float32).reshape(-1, len(self.classifier.checkpoint.labels))
        verdict = self.classifier.judge(logits, 0.0, threshold=0.0)
        end_s = at_s if math.isclose(self._end_s + EDGE_S, at_s) else self._end_s
        return Episode(self._start_s, end_s, verdict.cry_probability, verdict.reason)

    def _extend(self, until_s: float) -> Change | None:
        windows = [self._recent[-1]]
        if not self._logits:
            windows = [window for window in self._recent if window[0] >= self._off]
            pauses = [
                i for i in range(1, len(windows)) if windows[i][1] - windows[i - 1][1] > self.rules.max_pause_s + HOP_S
            ]
            windows = windows[max(pauses, default=0) :]
            first_s = windows[0][1]
            self._start_s = first_s + EDGE_S if first_s else 0.0
        for _, _, logits in windows:
            self._logits.extend(logits)
        self._end_s = until_s - EDGE_S
        if self.crying or self._end_s - self._start_s < self.rules.min_duration_s:
            return None
        self.crying = True
        return Change(True, self.episode(), until_s)


class Stream:
    """One stream's state. Push mono 16 kHz blocks of any size, then call `finish`."""

    def __init__(self, classifier: Classifier, rules: EpisodeRules | None = None) -> None:
        self.classifier = classifier
        self.tracker = EpisodeTracker(classifier, rules or EpisodeRules())
        self._windower = Windower()

    @property
    def position_s(self) -> float:
        return self._windower.samples / SAMPLE_RATE

    def push(self, block: Samples) -> list[Change]:
        first = self._windower.windows
        windows = self._windower.push(block)
        return track(self.tracker, self.classifier.score_windows(windows), first) if len(windows) else []

    def finish(self) -> list[Change]:
        end_s, changes = self.position_s, []
        if len(windows := self._windower.finish()):
            changes.append(
                self.tracker.push(max(end_s - WINDOW_S, 0), self.classifier.score_windows(windows)[0].tolist(), end_s)
            )
        return [change for change in (*changes, self.tracker.close(end_s)) if change]


def track(tracker: EpisodeTracker, window_logits: Samples, first: int = 0) -> list[Change]:
    """Feeds the tracker consecutive windows, from number `first` on."""
    changes = (
        tracker.push(number * HOP_S, logits, number * HOP_S + WINDOW_S)
        for number, logits in enumerate(window_logits.tolist(), first)
    )
    return [change for change in changes if change]


def episodes_in(classifier: Classifier, window_logits: Samples, rules: EpisodeRules) -> list[Episode]:
    """The episodes of a recording that is already scored."""
    tracker = EpisodeTracker(classifier, rules)
    changes = [*track(tracker, window_logits), tracker.close((len(window_logits) - 1) * HOP_S + WINDOW_S)]
    return [change.episode for change in changes if change and not change.began]
