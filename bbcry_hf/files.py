"""Writes that leave either the whole new file or the old one, and no file more readable than it was."""

import json
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from .errors import BbcryError

OWNER_ONLY = 0o600


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that becomes `path` if the block ends well, with the owner and rights of what was there."""
    try:
        if path.exists() and not path.is_file() and not path.is_dir():  # /dev/stdout and the like can't be replaced
            yield path
            return
        target = path.resolve()
        partial = target.with_name(f".{os.getpid()}.{target.name[-50:]}")
        target.parent.mkdir(parents=True, exist_ok=True)
        earlier = target.stat() if target.is_file() else None
        if earlier and not earlier.st_mode & stat.S_IWUSR:
            raise BbcryError(f"{path} can't be written: it is read-only")
        try:
            if earlier:
                partial.touch(OWNER_ONLY)
            yield partial
            if earlier:
                copy_rights(earlier, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise BbcryError(f"{path} can't be written: {error.strerror}") from error


def copy_rights(source: os.stat_result, path: Path) -> None:
    with suppress(OSError, AttributeError):  # only root may give a file away, and Windows has no owners
        os.chown(path, source.st_uid, source.st_gid)
    with suppress(PermissionError):  # a memory card has no rights to set
        path.chmod(stat.S_IMODE(source.st_mode))


def copy_file(source: Path, target: Path) -> None:
    """A new copy is no more readable than its source."""
    with replacing(target) as partial:
        partial.touch(source.stat().st_mode & 0o666 | OWNER_ONLY)
        shutil.copyfile(source, partial)


def files_under(folder: Path) -> list[Path]:
    """Relative to the folder."""
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def copy_files(source: Path, target: Path) -> None:
    for name in files_under(source):
        copy_file(source / name, target / name)


def numbered(path: Path) -> Iterator[Path]:
    """`a.txt`, `a (2).txt`, `a (3).txt` and so on."""
    yield path
    yield from (path.with_stem(f"{path.stem} ({number})") for number in count(2))


def backup_path(path: Path) -> Path:
    """`NAME.1`, or the next number that is free."""
    names = (path.with_name(f"{path.name}.{number}") for number in count(1))
    return next(name for name in names if not name.exists())


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # a file's name may hold bytes that are no text


def as_json(value: Any) -> str:
    return json.dumps(value, indent=1) + "\n"


def write_text(path: Path, text: str) -> None:
    write_bytes(path, encoded(text))


def write_json(path: Path, value: Any) -> None:
    write_text(path, as_json(value))
