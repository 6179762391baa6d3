"""Cuts a file into the recordings that were joined in it, which FFmpeg would stop at or stumble over."""

import io
import os
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, BinaryIO

from .chunks import LAYOUTS, Part, chunked_part

# How a stream begins: Ogg's first page, and FLAC's stream info.
START_MARKS = {b"OggS": b"OggS\0\2" + bytes(8), b"fLaC": b"fLaC\0\0\0\x22"}
MIN_PART_BYTES = 512  # first pages closer than this open the tracks of one recording
SEARCH_BYTES = 1 << 20


def find_parts(file: BinaryIO) -> Iterator[Part]:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    magic = file.read(4)
    if magic in LAYOUTS:
        start = 0
        while start < size:
            part = chunked_part(file, start, size)
            yield part
            start = part.end
    elif magic in START_MARKS:
        marks = [0, *positions_of(START_MARKS[magic], file, size)]
        starts = [later for earlier, later in pairwise(marks) if later - earlier >= MIN_PART_BYTES]
        yield from (Part(start, end) for start, end in pairwise([0, *starts, size]))
    else:
        yield Part(0, size)


def positions_of(mark: bytes, file: BinaryIO, size: int) -> Iterator[int]:
    for offset in range(0, size, SEARCH_BYTES):
        file.seek(offset)
        block = file.read(SEARCH_BYTES + len(mark) - 1)
        found = -1
        while (found := block.find(mark, found + 1)) >= 0:
            yield offset + found


class PartReader(io.RawIOBase):
    """A part as a file of its own, with its header put right."""

    def __init__(self, file: BinaryIO, part: Part) -> None:
        self._file, self._part, self._position = file, part, part.start

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: self._part.start, os.SEEK_CUR: self._position, os.SEEK_END: self._part.end}[whence]
        self._position = max(origin + offset, self._part.start)
        return self._position - self._part.start

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._part.end:
            return 0
        self._file.seek(self._position)
        content = self._file.read(min(len(buffer), self._part.end - self._position))
        buffer[: len(content)] = content
        for index, byte in enumerate(self._part.correction, self._part.correction_at - self._position):
            if 0 <= index < len(content):
                buffer[index] = byte
        self._position += len(content)
        return len(content)
