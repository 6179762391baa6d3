"""What every reader returns."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np

from ..audio import SAMPLE_RATE, Recording, Samples
from ..errors import AudioError, CorpusError
from ..names import NO_CRY, SOME_CRY, UNSURE

EACH_FILE, WHOLE_FILES = "none, so each file is its own", "none, so each clip is a whole file"
UNGROUPED_CAUTION = (
    "Each file is its own group, so nothing rules out one infant, or pieces of one recording, on both sides of a split."
    " Figures may then measure memory of voices and rooms, and they prove no reason."
)
MODEL_LABELLED_CAUTION = "Labels from `bbcry scan` that nobody has corrected are model-labelled, and prove nothing."
ONE_BABY_CAUTION = (
    "All of this is one baby or one recording, so it is split by time. "
    "The figures are about that baby at other times, and say nothing of other babies."
)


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
    tune: bool = False
    """For making choices: always in validation, where it stands for sources that a model never heard."""
    model_label: str | None = None
    """What a model made of an `unsure` clip. It may be trained on, and is never used for measuring."""
    part: str = ""
    """The corpus's own split, such as `train`. Only `inspect` looks at it."""
    session: str = ""

    @property
    def training_label(self) -> str:
        return self.model_label or self.label

    @property
    def has_reason(self) -> bool:
        return self.label not in (NO_CRY, SOME_CRY, UNSURE)

    def load(self) -> Samples:
        return next(cut_clips(Recording(self.path), [self]))[1]


def cut_clips(recording: Recording, clips: Sequence[Clip]) -> Iterator[tuple[int, Samples]]:
    """Each clip's number and audio, from one pass over their file that holds only the clips under way."""
    spans = [(round(clip.start_s * SAMPLE_RATE), (clip.end_s or math.inf) * SAMPLE_RATE) for clip in clips]
    waiting = sorted(range(len(clips)), key=spans.__getitem__, reverse=True)
    parts: dict[int, list[Samples]] = {}
    position = 0
    for block in recording.blocks():
        while waiting and spans[waiting[-1]][0] < position + len(block):
            parts[waiting.pop()] = []
        for number in list(parts):
            start, end = spans[number]
            parts[number].append(block[max(start - position, 0) : max(round(min(end - position, len(block))), 1)])
            if end <= position + len(block):
                yield number, np.concatenate(parts.pop(number))
        position += len(block)
        if not waiting and not parts:
            return
    if waiting:
        start_s = clips[waiting[-1]].start_s
        raise AudioError(f"it ends at {position / SAMPLE_RATE:.1f} s, before a clip's start ({start_s:g} s)")
    for number, pieces in parts.items():
        yield number, np.concatenate(pieces)


def load_clips(clips: Sequence[Clip]) -> Iterator[Samples]:
    """The clips' audio in order. Neighbours from one file share a pass over it."""
    for path, neighbours in groupby(clips, key=lambda clip: clip.path):
        early: dict[int, Samples] = {}
        due = 0
        try:
            for number, audio in cut_clips(Recording(path), list(neighbours)):
                early[number] = audio
                while due in early:
                    yield early.pop(due)
                    due += 1
        except AudioError as error:
            raise CorpusError(f"{path}: {error}") from error


@dataclass(frozen=True)
class Annotated:
    group: str
    marks: list[tuple[float, float, str]]
    """Each label's start, end and text, with `not heard` among them."""


@dataclass(frozen=True)
class Corpus:
    name: str
    clips: list[Clip]
    group_source: str = "given with the clips"
    """What says which clips share an infant, in words."""
    time_source: str = WHOLE_FILES
    renamed: dict[str, str] = field(default_factory=dict)
    """The labels that were written otherwise, and what each was read as."""
    rooms: list[Clip] = field(default_factory=list)
    credits: list[str] = field(default_factory=list)
    tables: Path | None = None
    """The folder of `yamnet.csv` and `noisy.csv`, for the open audio."""
    cautions: list[str] = field(default_factory=list)
    annotated: dict[str, Annotated] = field(default_factory=dict)
    """By path, the long recordings that came with a label file."""
    fixed_labels: list[str] | None = None
    """A model's labels, where they don't follow from the clips."""

    @cached_property
    def labels(self) -> list[str]:
        """The labels of a model trained on it."""
        if self.fixed_labels:
            return self.fixed_labels
        present = {clip.label for clip in self.clips}
        reasons = sorted({clip.label for clip in self.clips if clip.has_reason}) or sorted(present & {SOME_CRY})
        return [NO_CRY, *reasons] if NO_CRY in present else reasons

    @cached_property
    def has_real_groups(self) -> bool:
        """One clip a group is no evidence that infants are kept apart. Nor is one file, unless it is an infant's."""
        groups, files = {clip.group for clip in self.clips}, {clip.path for clip in self.clips}
        names_infants = not any(word in self.group_source.casefold() for word in ("'recording", "'group"))
        return EACH_FILE not in self.group_source and len(groups) < len(self.clips if names_infants else files)

    def allowed(self, label: str) -> list[bool]:
        """Which of the model's labels are right for a clip with this label."""
        return [name == label or (label == SOME_CRY and name != NO_CRY) for name in self.labels]
