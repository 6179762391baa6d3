"""What a file says about its own length, for telling a recording that was cut short or whose sound ends early."""

from typing import BinaryIO

import av
from av.container import InputContainer

from .chunks import Part

MAX_OGG_PAGE, OGG_LAST_PAGE = 65_307, 0x04
GUESSED_LENGTHS = ("aac", "ac3", "amr")
# How far a stated length may be off. Codecs pad their ends, and a video's tracks don't start and stop together.
PADDING_S, TRACK_SKEW_S = 0.25, 1.0


def declared_seconds(container: InputContainer, stream: av.AudioStream) -> float:
    """The length that the file states, its picture included; 0 where FFmpeg could only guess it from the bit rate."""
    kind = container.format.name
    if kind in GUESSED_LENGTHS or (kind == "mp3" and is_guessed_mp3(container, stream)):
        return 0.0
    if kind == "caf" and stream.codec_context.sample_rate:
        return stream.frames / stream.codec_context.sample_rate
    length = container.duration or 0
    if kind.startswith(("matroska", "flv", "asf")):  # these state when they end, and not how long they last
        length -= max(container.start_time or 0, 0)
    return length / av.time_base


def is_guessed_mp3(container: InputContainer, stream: av.AudioStream) -> bool:
    """One with no header, or several files joined, of which FFmpeg rightly distrusts the first one's."""
    stated_bytes = (container.duration or 0) / av.time_base * (stream.codec_context.bit_rate or 0) / 8
    size = container.size or 0
    return not stream.start_time or 0.99 * size < stated_bytes <= size


def tolerance_seconds(container: InputContainer) -> float:
    is_for_video = len(container.streams) > 1 or container.format.name in ("avi", "mpeg", "mpegts")
    return TRACK_SKEW_S if is_for_video else PADDING_S


def lacks_last_page(file: BinaryIO, part: Part) -> bool:
    """For Ogg, where FFmpeg reports the length of what is left as if it were the whole."""
    start = max(part.end - MAX_OGG_PAGE, part.start)
    file.seek(start)
    flags = file.read(part.end - start).rpartition(b"OggS\0")[2][:1]
    return not flags or not flags[0] & OGG_LAST_PAGE
