"""Writes results that people go on to edit, such as label files, and never over a file that they made or changed."""

import hashlib
import json
import logging
from pathlib import Path

from .errors import BbcryError
from .files import encoded, numbered, write_bytes
from .text import printable

logger = logging.getLogger(__name__)

LEDGER_NAME, LEDGER_HEADER = ".bbcry-written", b"format_version 1\n"
RECORDINGS_NAME = ".recordings.json"


class OutputFolder:
    """A hidden ledger lists the hash of each file that Bbcry wrote here. Only such a file is ever replaced."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._ledger = folder, folder / LEDGER_NAME
        self._marks = set(self._ledger.read_bytes().split()) if self._ledger.is_file() else set()

    def write(self, name: str, content: str | bytes) -> Path:
        """Returns where it went: to `name`, or beside it under a number if the user's own file is there."""
        content = encoded(content) if isinstance(content, str) else content
        wanted = self.folder / name
        try:
            path = next(path for path in numbered(wanted) if self._may_replace(path, content))
            write_bytes(path, content)
            if path.is_file():  # and not /dev/stdout
                self._record(mark_of(path, content))
        except OSError as error:
            raise BbcryError(f"{wanted} can't be written: {error.strerror}") from error
        if path != wanted:
            logger.warning("%s", printable(f"{wanted} is yours or has been edited, so the new one is {path.name}"))
        return path

    def is_unedited(self, path: Path) -> bool:
        """Whether Bbcry wrote this file, and nobody has changed it."""
        return mark_of(path, path.read_bytes()) in self._marks

    def _may_replace(self, path: Path, content: bytes) -> bool:
        if not path.is_file():
            return not path.is_dir()
        with path.open("rb") as file:
            mark = hashlib.file_digest(file, lambda: hashlib.sha256(encoded(path.name))).hexdigest().encode()
        return mark in self._marks or mark == mark_of(path, content)

    def _record(self, mark: bytes) -> None:
        if mark in self._marks:
            return
        self._marks.add(mark)
        with self._ledger.open("ab") as file:
            file.write((b"" if file.tell() else LEDGER_HEADER) + mark + b"\n")


def mark_of(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(encoded(path.name) + content).hexdigest().encode()


def scanned_files(folder: Path) -> dict[str, Path]:
    """The recording behind each name in a scan's folder: its label files' name, and its path as `scan` was given it."""
    try:
        return {name: Path(path) for name, path in json.loads((folder / RECORDINGS_NAME).read_bytes())["paths"].items()}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def write_output(path: Path, content: str | bytes) -> Path:
    return OutputFolder(path.parent).write(path.name, content)
