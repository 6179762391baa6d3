"""Keeps a clip of each episode, for users who ask for that."""

import os
import re
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from ..audio import Samples
from ..audio.encoding import encode
from ..errors import BbcryError
from ..files import numbered, write_bytes
from .retention import PRUNE_EVERY_S, is_expired

STAMP = "%Y%m%d-%H%M%S%z"
CLIP_NAME = re.compile(r"cry-(?P<began>\d{8}-\d{6}[+-]\d{4})( \(\d+\))?\.flac")


class ClipFolder:
    """`report` is told when clips begin to fail. With `keep_days`, older clips are deleted."""

    def __init__(self, folder: Path, report: Callable[[str], None], keep_days: int | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()  # fail now, not at the first cry
        self.folder, self._report, self._keep_days = folder, report, keep_days
        self._is_failing = False

    def path_for(self, began: float) -> Path:
        wanted = self.folder / f"cry-{datetime.fromtimestamp(began).astimezone():{STAMP}}.flac"
        return next(path for path in numbered(wanted) if not os.path.lexists(path))

    def write(self, path: Path, audio: Samples) -> None:
        try:
            write_bytes(path, encode(audio))
        except BbcryError as error:
            if not self._is_failing:
                self._report(f"Clips can't be kept: {getattr(error.__cause__, 'strerror', 'the file is read-only')}.")
            self._is_failing = True
        else:
            self._is_failing = False

    def prune_until(self, stop: threading.Event) -> None:
        self.prune()
        while not stop.wait(PRUNE_EVERY_S):
            self.prune()

    def prune(self) -> None:
        """Only files with a clip's own name go, so one that the user has renamed stays."""
        for path in self.folder.glob("cry-*.flac") if self._keep_days else ():
            with suppress(OSError, ValueError):
                match = CLIP_NAME.fullmatch(path.name)
                if match and is_expired(datetime.strptime(match["began"], STAMP), self._keep_days):
                    path.unlink()
