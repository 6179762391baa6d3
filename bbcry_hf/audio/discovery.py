"""Finds the recordings in folders."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

SUFFIXES = frozenset(
    [
        ".3g2",
        ".3ga",
        ".3gp",
        ".3gpp",
        ".aac",
        ".ac3",
        ".aif",
        ".aifc",
        ".aiff",
        ".amr",
        ".au",
        ".avi",
        ".awb",
        ".caf",
        ".flac",
        ".flv",
        ".m4a",
        ".m4b",
        ".m4v",
        ".mka",
        ".mkv",
        ".mov",
        ".mp2",
        ".mp3",
        ".mp4",
        ".mpeg",
        ".mpg",
        ".mts",
        ".oga",
        ".ogg",
        ".opus",
        ".rf64",
        ".sph",
        ".ts",
        ".w64",
        ".wav",
        ".wave",
        ".webm",
        ".wma",
        ".wmv",
        ".wv",
    ]
)


def find_audio(paths: Iterable[str | os.PathLike[str]]) -> Iterator[str]:
    """Each path as given, with a folder replaced by the recordings under it, in order and without hidden ones.

    A folder with no recordings, or one that can't be listed, is passed on as it is, for the reader to report.
    """
    for path in (os.fspath(given) for given in paths):
        found: list[str] = []
        for folder, subfolders, names in os.walk(path, onerror=lambda error, add=found.append: add(error.filename)):  # type: ignore[misc]
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            found += [os.path.join(folder, name) for name in sorted(names) if is_recording(Path(folder, name))]  # noqa: PTH118 (keeps the spelling)
        yield from found or [path]


def is_recording(path: Path) -> bool:
    """A named pipe is left out, since opening it would hold up the whole folder."""
    return not path.name.startswith(".") and path.suffix.lower() in SUFFIXES and not is_pipe(path)


def is_pipe(path: Path) -> bool:
    with suppress(OSError):  # the reader reports a file that it can't reach
        return path.is_fifo()
    return False
