"""What a file says about itself: chiefly its length, for telling a recording that was cut short."""

import os
from pathlib import Path

import av
from av.container import InputContainer

UNKNOWN_RIFF_SIZE = 0x7FFF0000  # recorders that can't seek back write about 2 or 4 GB
MAX_OGG_PAGE, OGG_LAST_PAGE = 65_307, 0x04


def declared_seconds(container: InputContainer, stream: av.AudioStream) -> float:
    """The length that the header states; 0 where FFmpeg could only guess it from the bit rate."""
    kind = container.format.name
    if kind in ("aac", "ac3", "amr", "mpeg", "mpegts") or (kind == "mp3" and not stream.start_time):
        return 0.0
    if kind == "caf" and stream.sample_rate:
        return stream.frames / stream.sample_rate
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0.0


def is_wav(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        return file.read(12)[8:] == b"WAVE"


def lacks_its_end(path: Path) -> bool:
    """For WAV and Ogg, where FFmpeg reports the length of what is left as if it were the whole."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head, size = file.read(8), file.seek(0, os.SEEK_END)
        if head.startswith(b"RIFF"):
            return size < int.from_bytes(head[4:], "little") < UNKNOWN_RIFF_SIZE
        if head.startswith(b"OggS"):
            file.seek(max(size - MAX_OGG_PAGE, 0))
            flags = file.read().rpartition(b"OggS\0")[2][:1]
            return not flags or not flags[0] & OGG_LAST_PAGE
    return False
