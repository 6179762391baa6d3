"""Where the samples of a WAV, AIFF, CAF or Wave64 file really end, whatever its header says.

A recorder that loses power leaves the size that it last wrote, and a 32-bit size wraps round at 4 GB.
"""

import struct
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

UNKNOWN_SIZE = 0x7FFF0000  # recorders that can't seek back write about 2 or 4 GB
MAX_CHUNKS = 1000
STRAY_BYTES = 256  # some writers miscount by a header
MAX_PADDING_BYTES = 1 << 20
TAG_MARKS = (b"ID3", b"TAG", b"APETAGEX")
RF64_SIZE_AT, RF64_SIZE = 28, struct.Struct("<Q")


@dataclass(frozen=True)
class Layout:
    first_chunk_at: int
    name_bytes: int
    size: struct.Struct
    samples_name: bytes
    alignment: int
    size_counts_header: bool = False

    @property
    def header_bytes(self) -> int:
        return self.name_bytes + self.size.size


WAV = Layout(12, 4, struct.Struct("<I"), b"data", 2)
LAYOUTS = {
    b"RIFF": WAV,
    b"RF64": WAV,
    b"BW64": WAV,
    b"RIFX": Layout(12, 4, struct.Struct(">I"), b"data", 2),
    b"FORM": Layout(12, 4, struct.Struct(">I"), b"SSND", 2),
    b"caff": Layout(8, 4, struct.Struct(">Q"), b"data", 1),
    b"riff": Layout(40, 16, struct.Struct("<Q"), b"data", 8, size_counts_header=True),
}


class Chunk(NamedTuple):
    name: bytes
    start: int
    end: int


@dataclass(frozen=True)
class Part:
    """A stretch of a file that is a recording of its own. Positions are in bytes."""

    start: int
    end: int
    correction_at: int = 0
    correction: bytes = b""
    """What to read at `correction_at`, in place of a wrong size."""
    present_share: float = 1.0
    """How much is there of the samples that the header promises."""


def chunked_part(file: BinaryIO, start: int, file_size: int) -> Part:
    """The recording that begins at `start`: up to the next one, if files were joined, or else to the file's end."""
    file.seek(start)
    magic = file.read(4)
    layout = LAYOUTS[magic]
    samples = find_samples(file, layout, start + layout.first_chunk_at)
    if samples is None:  # an AVI: its own size is all there is to go by
        whole = read_chunk(file, layout, start)
        return Part(start, file_size, present_share=share_present(whole, file_size) if whole else 1.0)
    size_at, size_field = samples.start - layout.size.size, layout.size
    if magic in (b"RF64", b"BW64"):
        size_at, size_field = start + RF64_SIZE_AT, RF64_SIZE
        file.seek(size_at)
        samples = samples._replace(end=samples.start + size_field.unpack(file.read(size_field.size))[0])

    if samples.end > file_size:
        return Part(start, file_size, present_share=share_present(samples, file_size))
    # Not every writer pads an odd size.
    for after in (aligned(samples.end, start, layout), samples.end):
        if end := end_of_trailers(file, layout, magic, after, file_size):
            return Part(start, end)
    true_size = file_size - samples.start + (layout.header_bytes if layout.size_counts_header else 0)
    largest = 256**size_field.size - 1  # which FFmpeg takes for "to the end"
    return Part(start, file_size, size_at, size_field.pack(min(true_size, largest)))


def share_present(chunk: Chunk, file_size: int) -> float:
    promised = chunk.end - chunk.start
    is_cut = chunk.end - file_size > STRAY_BYTES and promised < UNKNOWN_SIZE
    return (file_size - chunk.start) / promised if is_cut else 1.0


def find_samples(file: BinaryIO, layout: Layout, first_at: int) -> Chunk | None:
    position = first_at
    for _ in range(MAX_CHUNKS):
        chunk = read_chunk(file, layout, position)
        if chunk is None or chunk.name == layout.samples_name:
            return chunk
        position = aligned(chunk.end, first_at, layout)
    return None


def end_of_trailers(file: BinaryIO, layout: Layout, magic: bytes, first_at: int, file_size: int) -> int | None:
    """Where the tags, chunks and padding from `first_at` on end. None if what lies there is more sound."""
    position = first_at
    for _ in range(MAX_CHUNKS):
        if file_size - position < STRAY_BYTES:
            return file_size
        file.seek(position)
        ahead = file.read(MAX_PADDING_BYTES)
        if ahead.startswith(magic):
            return position
        if ahead.startswith(TAG_MARKS) or (len(ahead) < MAX_PADDING_BYTES and not ahead.strip(b"\0")):
            return file_size
        chunk = read_chunk(file, layout, position)
        if chunk is None or chunk.end > file_size:
            return None
        position = aligned(chunk.end, first_at, layout)
    return None


def read_chunk(file: BinaryIO, layout: Layout, position: int) -> Chunk | None:
    file.seek(min(position, 1 << 40))  # a damaged size may point further than a file system can seek
    header = file.read(layout.header_bytes)
    name = header[:4]
    if len(header) < layout.header_bytes or not (name.isascii() and name.decode().isprintable()):
        return None
    (size,) = layout.size.unpack(header[layout.name_bytes :])
    start = position + layout.header_bytes
    return Chunk(name, start, max(position + size, start) if layout.size_counts_header else start + size)


def aligned(position: int, origin: int, layout: Layout) -> int:
    return position + (origin - position) % layout.alignment
