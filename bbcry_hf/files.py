"""Writes that leave either the whole new file or the old one."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import BbcryError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that becomes `path` if the block ends well."""
    if path.exists() and not path.is_file() and not path.is_dir():  # /dev/stdout and the like can't be replaced
        yield path
        return
    target = path.resolve()
    partial = target.with_name(f".{os.getpid()}.{target.name[-100:]}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise BbcryError(f"{path} can't be written: {error.strerror}") from error


def copy_files(source: Path, target: Path) -> None:
    for file in filter(Path.is_file, sorted(source.rglob("*"))):
        with replacing(target / file.relative_to(source)) as partial:
            shutil.copyfile(file, partial)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")
