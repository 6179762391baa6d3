"""How PyAV is to open a file, and which sound track to take."""

import warnings

import av
from av.container import InputContainer
from av.stream import Disposition

from ..errors import AudioError

# Containers that hold their own audio. Playlists and the like, which name other files and URLs, are left out.
FORMATS = "aac,ac3,aiff,amr,asf,au,avi,caf,flac,flv,matroska,mov,mp3,mpeg,mpegts,nistsphere,ogg,w64,wav,wv"
ADTS_MARKS = (b"\xff\xf0", b"\xff\xf1", b"\xff\xf8", b"\xff\xf9")  # raw AAC
# Options must be given before the format is known, so some are bound not to apply.
warnings.filterwarnings("ignore", "The demuxer did not use", module=r"bbcry_hf\.")


def file_options(head: bytes = b"") -> dict[str, str]:
    """How to open a file that begins with these 12 bytes."""
    options = {"protocol_whitelist": "file", "format_whitelist": FORMATS}
    if head[8:] == b"WAVE":  # its header says all, and FFmpeg's search of the samples takes as long as scoring 7 s
        options["probesize"] = "4096"
    if head.startswith(ADTS_MARKS):  # the parser would hide how many bytes of a hole were skipped
        options["fflags"] = "+noparse+nofillin"
    return options


def sound_tracks(container: InputContainer) -> list[av.AudioStream]:
    """The tracks that can be decoded, starting with the one that a player would choose."""
    if not container.streams.audio:
        raise AudioError("there is no sound track in it")
    # A phone's video may hold its sound a second time, as spatial audio in a codec that only its maker reads.
    readable = [stream for stream in container.streams.audio if stream.codec_context is not None]
    if not readable:
        raise AudioError("its sound track is in a codec that can't be decoded")
    return sorted(readable, key=lambda stream: not stream.disposition & Disposition.default)
