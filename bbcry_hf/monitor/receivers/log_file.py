"""Appends events to a file, as JSON lines."""

import json
import os
from collections import deque
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from ...errors import BbcryError
from ...files import replacing
from ..events import Event
from ..outbox import Receiver
from ..retention import PRUNE_EVERY_S, is_expired

LOG_START = b'{"event"'


class LogFile(Receiver):
    """The file is opened for each event, so it may be rotated. With `keep_days`, older lines are dropped."""

    name = "log"

    def __init__(self, path: Path, keep_days: int | None = None) -> None:
        self._path, self._keep_days, self._prune_at = path, keep_days, 0.0
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            file.seek(0)
            if not LOG_START.startswith(file.read(4096).lstrip(b"\0\r\n")[: len(LOG_START)]):
                raise BbcryError(f"{path} is not an event log, so nothing will be added to it; give another --log")

    def send(self, event: Event) -> None:
        with self._path.open("a+b") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
            ends_whole = file.read(1) in (b"", b"\n")  # a power cut or a full disk may have left half a line
            file.write((b"" if ends_whole else b"\n") + event.as_json().encode() + b"\n")

    def deliver(self, waiting: deque[Event], now: float) -> None:
        if self._keep_days and now >= self._prune_at:
            self._prune_at = now + PRUNE_EVERY_S
            with suppress(OSError, BbcryError):  # the next event will show a disk that is failing
                self._prune()
        super().deliver(waiting, now)

    def _prune(self) -> None:
        with self._path.open("rb") as file:
            if not any(map(self._is_expired, file)):
                return
            file.seek(0)
            with replacing(self._path) as partial, partial.open("wb") as kept:
                kept.writelines(line for line in file if not self._is_expired(line))

    def _is_expired(self, line: bytes) -> bool:
        try:
            return is_expired(datetime.fromisoformat(json.loads(line)["time"]), self._keep_days)
        except (ValueError, KeyError, TypeError):
            return False
