"""The streaming engine: blocks of audio in, episodes of crying out, the same however the audio is cut."""

import os
from collections.abc import Iterable
from typing import Any

from ..audio import SAMPLE_RATE, Recording, Samples
from ..audio.arrays import ArrayConverter, as_array
from ..errors import BbcryError
from ..spans import Span
from .classifier import Classifier
from .rules import EpisodeRules
from .scoring import WindowScorer
from .tracking import Change, EpisodeTracker


class Stream:
    """Follows one stream of audio, and reports when crying begins and ends.

    Args:
        classifier: From `bbcry_hf.load`. Any number of streams may share one.
        rules: What counts as an episode. By default, `EpisodeRules()`.
        sample_rate: The rate in Hz of the arrays that will be pushed. By default, 16,000.

    Attributes:
        warnings: What could not be read of the files that were pushed.
    """

    def __init__(
        self, classifier: Classifier, rules: EpisodeRules | None = None, sample_rate: float = SAMPLE_RATE
    ) -> None:
        self.classifier, self.sample_rate = classifier, sample_rate
        self.tracker = EpisodeTracker(classifier.decision, rules or EpisodeRules())
        self.warnings: list[str] = []
        self._converter = ArrayConverter()
        self._scorer = WindowScorer(classifier.backend, self.tracker.rules.threshold or classifier.threshold)
        self._finished = False

    @property
    def position_s(self) -> float:
        """How many seconds of audio have been heard."""
        return self._scorer.position_s

    @property
    def dead(self) -> list[Span]:
        """The stretches of digital silence so far, in seconds. No crying in them is no news."""
        return self._scorer.dead

    def push(self, audio: Any, sample_rate: float | None = None) -> list[Change]:
        """Hears the next audio.

        Args:
            audio: All that `Classifier.classify` takes: a file's path, or an array, tensor or list of any length,
                integer or float, shaped (samples), (samples, channels) or (channels, samples).
            sample_rate: The array's rate in Hz. By default, the stream's.

        Returns:
            The episodes that began or ended in it, in order.

        Raises:
            AudioError: The audio can't be read, holds NaN, or is past a limit.
            BbcryError: The stream has finished.
        """
        if self._finished:
            raise BbcryError("this stream has finished; make a new one for more audio")
        if isinstance(audio, str | os.PathLike):
            return self._hear(self._converter.finish()) + self.push_recording(Recording(audio))
        array = as_array(audio)
        rate = self.sample_rate if sample_rate is None else sample_rate
        return self._hear(self._converter.push(array, rate)) if array.size else []

    def push_recording(self, recording: Recording) -> list[Change]:
        changes = self._hear(self.classifier.read(recording))
        self.warnings += recording.warnings
        return changes

    def finish(self) -> list[Change]:
        """Hears the last part of a window, and ends the episode that is under way, if there is one."""
        if self._finished:
            return []
        self._finished = True
        changes = self._hear(self._converter.finish()) + self.tracker.push(self._scorer.finish(), self.position_s)
        if last := self.tracker.close(self.position_s):
            changes.append(last)
        return changes

    def _hear(self, blocks: Iterable[Samples]) -> list[Change]:
        changes = []
        for block in blocks:
            window_logits = self._scorer.push(block)
            changes += self.tracker.push(window_logits, self.position_s)
        return changes
