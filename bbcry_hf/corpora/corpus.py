"""What every reader returns."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..audio import SAMPLE_RATE, Recording, Samples
from ..errors import AudioError

NO_CRY = "no_cry"
SOME_CRY = "cry"  # beside named reasons, this means "one of them"
UNSURE = "unsure"


@dataclass(frozen=True)
class Clip:
    path: str
    label: str
    group: str
    kind: str = ""
    source: str = ""
    start_s: float = 0.0
    end_s: float | None = None
    check: bool = False
    """For measuring only: never trained on, nor mixed into training."""
    model_label: str | None = None
    """What a model made of an `unsure` clip. It may be trained on, and is never used for measuring."""

    @property
    def training_label(self) -> str:
        return self.model_label or self.label

    @property
    def has_reason(self) -> bool:
        return self.label not in (NO_CRY, SOME_CRY, UNSURE)

    def load(self) -> Samples:
        """The clip's stretch of its file, without ever holding the rest."""
        start = round(self.start_s * SAMPLE_RATE)
        end = None if self.end_s is None else round(self.end_s * SAMPLE_RATE)
        parts, position = [], 0
        for block in Recording(self.path).blocks():
            if position + len(block) > start:
                parts.append(block[max(start - position, 0) : None if end is None else end - position])
            position += len(block)
            if end is not None and position >= end:
                break
        if not parts:
            raise AudioError(f"it ends at {position / SAMPLE_RATE:.1f} s, before the clip's start ({self.start_s:g} s)")
        return np.concatenate(parts)


@dataclass(frozen=True)
class Corpus:
    name: str
    clips: list[Clip]
    grouped: bool = True
    """False when nothing says which clips share an infant, so that each file had to be its own group."""
    rooms: list[Clip] = field(default_factory=list)
    credits: list[str] = field(default_factory=list)

    @cached_property
    def labels(self) -> list[str]:
        """The labels of a model trained on it."""
        present = {clip.label for clip in self.clips}
        reasons = sorted({clip.label for clip in self.clips if clip.has_reason}) or sorted(present & {SOME_CRY})
        return [NO_CRY] * (NO_CRY in present) + reasons

    def allowed(self, label: str) -> list[bool]:
        """Which of the model's labels are right for a clip with this label."""
        return [name == label or (label == SOME_CRY and name != NO_CRY) for name in self.labels]
