"""The one decoder: files and network streams, through PyAV."""

import os
import stat
import warnings
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.audio.frame import AudioFrame
from av.container import InputContainer

from ..errors import AudioError
from .amr import amr_pause
from .arrays import BLOCK_SAMPLES
from .frames import FrameConverter
from .headers import declared_seconds, is_wav, lacks_its_end
from .mono import MAX_DURATION_S, SAMPLE_RATE, Samples, check_duration

# Containers that hold their own audio. Playlists and the like, which name other files and URLs, are left out.
FORMATS = "aac,ac3,aiff,amr,asf,au,avi,caf,flac,flv,matroska,mov,mp3,mpeg,mpegts,nistsphere,ogg,w64,wav,wv"
UNTIMED_FORMATS = ("aac", "mp3")  # their timestamps are only counted, so lost time must be judged from lost bytes
MAX_UNTIMED_PACKET = 2048  # a longer one has junk in it
MIN_GAP_S = 0.2  # a shorter jump in timestamps is jitter
MIN_SHORTFALL_S = 0.25  # codecs' own padding makes declared lengths a little too long


class Decoder:
    """Decodes a container's audio to mono 16 kHz blocks. Lost stretches become silence, so that times stay true."""

    def __init__(self, container: InputContainer, block_samples: int = BLOCK_SAMPLES // 4, live: bool = False) -> None:
        if not container.streams.audio:
            raise AudioError("there is no sound track in it")
        # A phone's video may also hold spatial sound, in a codec that only its maker reads.
        if not (readable := [stream for stream in container.streams.audio if stream.codec_context is not None]):
            raise AudioError("its sound track is in a codec that can't be decoded")
        self.stream = readable[0]
        if self.stream.codec_context.name == "flac":  # or a damaged frame comes out as a burst of noise
            self.stream.codec_context.options = {"err_detect": "crccheck+explode"}
        self.container = container
        self._untimed = container.format.name in UNTIMED_FORMATS
        self._good_bytes = self._lost_bytes = 0
        self.block_samples = block_samples
        self.live = live  # then a gap has already passed on the clock
        self.position_s = 0.0
        self.damage: list[tuple[float, float]] = []
        self._converter: FrameConverter | None = None
        self._origin_s: float | None = None

    def blocks(self) -> Iterator[Samples]:
        for frame in self._frames():
            if not self.live and (gap_s := self._gap_before(frame)):
                yield from self._skip(gap_s)
            if self._converter is None or not self._converter.accepts(frame):
                yield from self._flush()
                self._converter = FrameConverter(frame, self.block_samples)
            self.position_s += frame.samples / frame.sample_rate
            yield from self._converter.push(frame)
        yield from self._flush()

    def _frames(self) -> Iterator[AudioFrame]:
        try:
            for packet in self.container.demux(self.stream):
                junk = self._untimed and packet.size > MAX_UNTIMED_PACKET
                try:
                    frames = packet.decode()
                except av.FFmpegError as error:
                    frames = amr_pause(packet, error)
                    junk = not frames
                if not junk:
                    self._good_bytes += packet.size
                elif not (self._untimed and bytes(packet).startswith((b"ID3", b"TAG", b"APETAG"))):  # tags are no loss
                    self._lost_bytes += packet.size
                    self._mark_damage(0.0)
                yield from frames
        except (av.InvalidDataError, av.EOFError):
            self._mark_damage(0.0)

    def _gap_before(self, frame: AudioFrame) -> float:
        if self._untimed:
            lost_bytes, self._lost_bytes = self._lost_bytes, 0
            return lost_bytes and lost_bytes * self._decoded_s() / max(self._good_bytes, 1)
        if frame.time is None:
            return 0.0
        if self._origin_s is None:
            self._origin_s = frame.time - self.position_s
        gap_s = frame.time - self._origin_s - self.position_s
        return gap_s if gap_s > MIN_GAP_S or (gap_s > 0 and self._just_damaged()) else 0.0

    def _decoded_s(self) -> float:
        return self.position_s - sum(end - start for start, end in self.damage)

    def _skip(self, gap_s: float) -> Iterator[Samples]:
        yield from self._flush()
        self._mark_damage(gap_s)
        self.position_s += gap_s
        for missing in range(round(gap_s * SAMPLE_RATE), 0, -BLOCK_SAMPLES):
            yield np.zeros(min(missing, BLOCK_SAMPLES), np.float32)

    def _just_damaged(self) -> bool:
        return bool(self.damage) and self.damage[-1][1] == self.position_s

    def _mark_damage(self, length_s: float) -> None:
        if self.live:
            return
        start_s = self.damage.pop()[0] if self._just_damaged() else self.position_s
        self.damage.append((start_s, self.position_s + length_s))

    def _flush(self) -> Iterator[Samples]:
        converter, self._converter = self._converter, None
        if converter is not None:
            yield from converter.finish()


class Recording:
    """A local file. After `blocks` has run, `damage` and `warnings` tell what was lost."""

    def __init__(self, path: str | os.PathLike[str], max_duration_s: float = MAX_DURATION_S) -> None:
        self.path, self.max_duration_s = Path(path), max_duration_s
        self.damage: list[tuple[float, float]] = []
        self.warnings: list[str] = []
        self.sample_rate = 0

    def blocks(self) -> Iterator[Samples]:
        try:
            with self._open() as container:
                decoder = Decoder(container)
                self.sample_rate = decoder.stream.sample_rate
                declared_s = declared_seconds(container, decoder.stream)
                check_duration(declared_s, self.max_duration_s)
                for block in decoder.blocks():
                    check_duration(decoder.position_s, self.max_duration_s)
                    yield block
        except OSError as error:
            raise AudioError(f"it can't be read: {error.strerror}") from error
        except av.FFmpegError as error:
            raise AudioError("it is not audio, or is damaged beyond reading") from error
        if not decoder.position_s:
            raise AudioError("it is damaged beyond reading" if decoder.damage else "it holds no audio samples")
        self._report(decoder, declared_s)

    def waveform(self) -> Samples:
        samples = bytearray()  # grows in place, where joining the blocks would need room for two copies
        for block in self.blocks():
            samples += block.tobytes()
        return np.frombuffer(samples, np.float32)

    def _open(self) -> InputContainer:
        status = self.path.stat()
        if stat.S_ISDIR(status.st_mode):
            next(self.path.iterdir(), None)  # a folder that can't be listed says so here
            raise AudioError("it is a folder with no recordings in it")
        if stat.S_ISREG(status.st_mode) and not status.st_size:
            raise AudioError("the file is empty")
        options = {"protocol_whitelist": "file", "format_whitelist": FORMATS}
        if is_wav(self.path):  # its header says all, and FFmpeg's search of the samples takes as long as scoring 7 s
            options["probesize"] = "4096"
        return av.open(f"file:{self.path}", container_options=options, metadata_errors="replace")

    def _report(self, decoder: Decoder, declared_s: float) -> None:
        end_s = decoder.position_s
        self.damage = [stretch for stretch in decoder.damage if stretch[0] < end_s]
        if self.damage:
            lost_s = sum(end - start for start, end in self.damage)
            self.warnings.append(
                f"damaged in {len(self.damage)} place(s), first at {self.damage[0][0]:.1f} s; "
                f"{lost_s:.1f} s known to be lost"
            )
        if len(self.damage) < len(decoder.damage) or declared_s - end_s > MIN_SHORTFALL_S or lacks_its_end(self.path):
            self.warnings.append(f"the recording is cut short: only its first {end_s:.1f} s could be read")


def load_audio(path: str | os.PathLike[str]) -> Samples:
    """A whole recording as mono float32 at 16 kHz. Warns if part of it was lost."""
    recording = Recording(path)
    waveform = recording.waveform()
    for warning in recording.warnings:
        warnings.warn(f"{path}: {warning}", stacklevel=2)
    return waveform
