"""Holds the sound of the episode that is under way, for those who want it, and then forgets it."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from ..audio import SAMPLE_RATE, Samples
from .clips import ClipFolder

LEAD_S, MAX_CLIP_S = 8, 120
SAVE_EVERY_S = 10  # a crash costs a clip no more than this


class EpisodeAudio:
    """`clips` and `study` get the sound so far at an episode's start and end, and `clips` also as it grows."""

    def __init__(self, clips: ClipFolder | None = None, study: Callable[[Samples], None] | None = None) -> None:
        self._clips, self._study = clips, study
        self._blocks: deque[Samples] = deque()
        self._samples = self._saved_samples = 0
        self._recording = False
        self._clip: Path | None = None
        self._worker = ThreadPoolExecutor(1)  # a slow card must not delay listening

    def push(self, block: Samples) -> None:
        if self._recording and self._samples >= MAX_CLIP_S * SAMPLE_RATE:
            return
        self._blocks.append(block)
        self._samples += len(block)
        while not self._recording and self._samples - len(self._blocks[0]) >= LEAD_S * SAMPLE_RATE:
            self._samples -= len(self._blocks.popleft())
        if self._clip and self._recording and self._samples - self._saved_samples >= SAVE_EVERY_S * SAMPLE_RATE:
            self._hand_over(to_study=False)

    def start(self, began: float) -> str | None:
        """Returns the clip's path, if clips are kept."""
        self._recording, self._clip = True, self._clips.path_for(began) if self._clips else None
        self._hand_over()
        return str(self._clip) if self._clip else None

    def finish(self) -> str | None:
        self._hand_over()
        self._blocks, self._samples, self._recording = deque(), 0, False
        return str(self._clip) if self._clip else None

    def _hand_over(self, to_study: bool = True) -> None:
        if not self._blocks:
            return
        audio, self._saved_samples = np.concatenate(self._blocks), self._samples
        if self._clips and self._clip:
            self._worker.submit(self._clips.write, self._clip, audio)
        if self._study and to_study:
            self._worker.submit(self._study, audio)
