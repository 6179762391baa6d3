"""A file's sound, and an account of all in it that could not be heard."""

import os
import stat
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from ..errors import AudioError
from ..spans import Span, merged, total_seconds
from .chunks import Part
from .containers import file_options
from .decoding import Decoder
from .headers import PADDING_S, declared_seconds, lacks_last_page, tolerance_seconds
from .mono import MAX_DURATION_S, Samples, check_duration
from .parts import PartReader, find_parts

Progress = Callable[[float | None], None]

MIN_READ_SHARE = 0.8  # of a file's bytes: sound that ends sooner has stopped before the file does


class Recording:
    """A local file, which is read once.

    Args:
        path: The file.
        max_duration_s: A longer one raises `TooLongError`.
        progress: Called for each block with the share that has been read, or with None if the file states no length.

    Attributes:
        unheard: After `blocks` has run, the stretches that were lost. One may lie beyond the last sample.
        warnings: The same in words, with any loss whose length is unknown.
        sample_rate: The file's own, in Hz.
    """

    def __init__(
        self, path: str | os.PathLike[str], max_duration_s: float = MAX_DURATION_S, progress: Progress | None = None
    ) -> None:
        self.path, self.max_duration_s, self._progress = Path(path), max_duration_s, progress
        self.unheard: list[Span] = []
        self.warnings: list[str] = []
        self.sample_rate = 0
        self._position_s = 0.0
        self._damage: list[Span] = []

    def blocks(self) -> Iterator[Samples]:
        """Mono 16 kHz blocks. Raises `AudioError` if nothing can be read, or past a limit."""
        try:
            yield from self._all_parts()
        except OSError as error:
            raise AudioError(f"it can't be read: {error.strerror}") from error
        except av.FFmpegError as error:
            raise AudioError("it is not audio, or is damaged beyond reading") from error
        if not self._position_s:
            raise AudioError("it is damaged beyond reading" if self.warnings else "it holds no audio samples")
        if self._damage:
            self.warnings.insert(
                0,
                f"damaged in {len(self._damage)} place(s), first at {self._damage[0][0]:.1f} s; "
                f"{total_seconds(self._damage):.1f} s known to be lost",
            )
        self.unheard = merged(self.unheard + self._damage)

    def waveform(self) -> Samples:
        samples = bytearray()  # grows in place, where joining the blocks would need room for two copies
        for block in self.blocks():
            samples += block.tobytes()
        return np.frombuffer(samples, np.float32)

    def _all_parts(self) -> Iterator[Samples]:
        status = self.path.stat()
        if stat.S_ISDIR(status.st_mode):
            next(self.path.iterdir(), None)  # a folder that can't be listed says so here
            raise AudioError("it is a folder with no recordings in it")
        if not stat.S_ISREG(status.st_mode):  # a pipe can be read only once
            with av.open(f"file:{self.path}", "r", container_options=file_options()) as container:
                yield from self._decode(container)
            return
        if not status.st_size:
            raise AudioError("the file is empty")
        with self.path.open("rb") as file:
            options = file_options(file.read(12))
            for part in find_parts(file):
                is_whole = (part.start, part.end) == (0, status.st_size)
                source = f"file:{self.path}" if is_whole and not part.correction else PartReader(file, part)
                try:
                    with av.open(source, "r", container_options=options) as container:
                        yield from self._decode(container, part.present_share, is_cut(container, file, part))
                except av.FFmpegError:
                    if is_whole and not self._position_s:
                        raise
                    self.warnings.append(f"a part of unknown length can't be read, at {self._position_s:.1f} s")

    def _decode(self, container: InputContainer, present_share: float = 1.0, cut: bool = False) -> Iterator[Samples]:
        decoder, start_s = Decoder(container), self._position_s
        self.sample_rate = self.sample_rate or decoder.stream.codec_context.sample_rate
        declared_s = declared_seconds(container, decoder.stream)
        check_duration(start_s + declared_s, self.max_duration_s)
        for block in decoder.blocks():
            self._position_s = start_s + decoder.position_s
            check_duration(self._position_s, self.max_duration_s)
            if self._progress:
                self._progress(min(decoder.position_s / declared_s, 1.0) if declared_s else None)
            yield block

        read_s, tolerance_s = decoder.position_s, tolerance_seconds(container)
        damage = [(start_s + first_s, start_s + last_s) for first_s, last_s in decoder.damage if first_s < read_s]
        self._damage += damage
        if decoder.late_s > tolerance_s:
            self.unheard.append((start_s, start_s + decoder.late_s))
            self.warnings.append(f"its sound starts late, at {start_s + decoder.late_s:.1f} s")
        if decoder.other_streams:
            self.warnings.append(f"only the default one of its {len(decoder.other_streams) + 1} sound tracks was heard")

        whole_s = min(full_length_s(decoder, declared_s, present_share), MAX_DURATION_S)
        if read_s and whole_s - read_s > tolerance_s:
            self.unheard.append((self._position_s, start_s + whole_s))
            self.warnings.append(
                f"the recording is cut short: only {self._position_s:.1f} s of {start_s + whole_s:.1f} s could be read"
            )
        elif cut or present_share < 1 or len(damage) < len(decoder.damage):
            self.warnings.append(f"the recording is cut short: only its first {self._position_s:.1f} s could be read")


def is_cut(container: InputContainer, file: BinaryIO, part: Part) -> bool:
    return container.format.name == "ogg" and lacks_last_page(file, part)


def full_length_s(decoder: Decoder, declared_s: float, present_share: float) -> float:
    """How long a decoded recording should have been, by its header and by the bytes that gave no sound."""
    container, read_s = decoder.container, decoder.position_s
    if decoder.clock_restarted:
        declared_s = 0.0
    # A transport stream's sound may move to another track, and a fragmented MP4 states only the length before a hole.
    understates = container.format.name == "mpegts" or (
        "mp4" in container.format.name and declared_s > read_s + PADDING_S
    )
    if understates and container.size and 0 < decoder.bytes_read < MIN_READ_SHARE * container.size:
        present_share = decoder.bytes_read / container.size
    return max(declared_s, read_s / present_share if present_share else 0.0)


def load_audio(path: str | os.PathLike[str]) -> Samples:
    """A whole recording as mono float32 at 16 kHz. Warns if part of it was lost, and raises `AudioError` if all was."""
    recording = Recording(path)
    waveform = recording.waveform()
    for warning in recording.warnings:
        warnings.warn(f"{path}: {warning}", stacklevel=2)
    return waveform
