"""Runs a program for each event, with no shell."""

import logging
import os
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Sequence
from dataclasses import asdict

from ...errors import BbcryError
from ..events import Event
from ..outbox import Receiver, RefusedError

logger = logging.getLogger(__name__)

TURN_S = 2  # quick runs keep their order, and a slow one holds up the next for no longer than this
TEST_PATIENCE_S, TIMEOUT_S = 10, 30


def split_command(line: str, windows: bool) -> list[str]:
    """On Windows a backslash separates folders, and escapes nothing."""
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if windows:
        words.escape, words.quotes = "", '"'
    try:
        return list(words)
    except ValueError as error:
        raise BbcryError(f"the command can't be read: {error}") from error


class Command(Receiver):
    """For these kinds of event, or all. The event's fields are in `BBCRY_*` variables."""

    name = "command"

    def __init__(self, line: str, kinds: Sequence[str] = ()) -> None:
        self._arguments, self._kinds = split_command(line, os.name == "nt"), kinds
        if not self._arguments or shutil.which(self._arguments[0]) is None:
            raise BbcryError("the command's program can't be found, or is not executable")

    def send(self, event: Event) -> None:
        if not self._kinds or event.event in self._kinds:
            self._start(event)[1].join(TURN_S)

    def test(self, event: Event) -> None:
        process, waiter = self._start(event)
        waiter.join(TEST_PATIENCE_S)
        if process.returncode:
            raise RefusedError(f"it exited with status {process.returncode}")

    def _start(self, event: Event) -> tuple["subprocess.Popen[bytes]", threading.Thread]:
        fields = {f"BBCRY_{key.upper()}": "" if value is None else str(value) for key, value in asdict(event).items()}
        # Its input and output stay apart from ours, which may be the audio and the JSON lines.
        process = subprocess.Popen(
            self._arguments, env=os.environ | fields, stdin=subprocess.DEVNULL, stdout=sys.stderr
        )
        waiter = threading.Thread(target=see_out, args=(process,), daemon=True)
        waiter.start()
        return process, waiter


def see_out(process: "subprocess.Popen[bytes]") -> None:
    try:
        if process.wait(TIMEOUT_S):
            logger.warning("command: exited with status %d", process.returncode)
    except subprocess.TimeoutExpired:
        logger.warning("command: stopped after %d s", TIMEOUT_S)
        process.kill()
        process.wait()
