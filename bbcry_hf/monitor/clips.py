"""Keeps a clip of each episode, for users who ask for that."""

import logging
import os
import tempfile
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import numpy as np

from ..audio import SAMPLE_RATE, Samples
from ..audio.encoding import encode
from ..errors import BbcryError
from ..files import numbered, write_bytes

logger = logging.getLogger(__name__)

LEAD_S, MAX_CLIP_S = 8, 120


class ClipRecorder:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()  # fail now, not at the first cry
        self.folder = folder
        self._blocks: deque[Samples] = deque()
        self._samples = 0
        self._recording = False
        self._writer = ThreadPoolExecutor(1)  # a slow card must not delay listening

    def push(self, block: Samples) -> None:
        if self._recording and self._samples >= MAX_CLIP_S * SAMPLE_RATE:
            return
        self._blocks.append(block)
        self._samples += len(block)
        while not self._recording and self._samples - len(self._blocks[0]) >= LEAD_S * SAMPLE_RATE:
            self._samples -= len(self._blocks.popleft())

    def start(self) -> None:
        self._recording = True

    def save(self, began: float) -> str | None:
        if not self._blocks:
            return None
        wanted = self.folder / f"cry-{datetime.fromtimestamp(began).astimezone():%Y%m%d-%H%M%S%z}.flac"
        path = next(path for path in numbered(wanted) if not os.path.lexists(path))
        self._writer.submit(write_clip, path, np.concatenate(self._blocks))
        self._blocks, self._samples, self._recording = deque(), 0, False
        return str(path)


def write_clip(path: Path, audio: Samples) -> None:
    try:
        write_bytes(path, encode(audio))
    except BbcryError as error:
        logger.warning("%s", error)
