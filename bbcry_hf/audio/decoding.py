"""The one decoder, for files and network streams: a container's sound on the container's own clock."""

import time
from collections.abc import Iterator

import av
import numpy as np
from av.audio.frame import AudioFrame
from av.container import InputContainer

from ..errors import AudioError
from ..spans import Span
from .amr import amr_pause
from .arrays import BLOCK_SAMPLES
from .chunks import TAG_MARKS
from .containers import sound_tracks
from .frames import FrameConverter
from .mono import SAMPLE_RATE, Samples

# Raw streams only count their timestamps, so lost time is judged from lost bytes. A packet above its size holds junk.
MAX_UNTIMED_PACKET = {"aac": 2048, "ac3": 4096, "mp3": 2048}
MIN_GAP_S = 0.2  # a shorter jump in timestamps is jitter
SEARCHED_BYTES = 16_384  # a demuxer that has lost its place looks at least this far before it gives up
LOST_ITS_PLACE = (av.InvalidDataError, av.EOFError, av.BlockingIOError)


class Decoder:
    """Decodes a container's sound to mono 16 kHz blocks. Lost stretches become silence, so that times stay true.

    Args:
        container: An open file or stream.
        block_samples: The size of a block, at the source's own rate.
        live: Fill and record no gaps, which have already passed on the clock.
        patience_s: Raise `AudioError` when only other tracks have arrived for this long.
    """

    def __init__(
        self,
        container: InputContainer,
        block_samples: int = BLOCK_SAMPLES // 4,
        live: bool = False,
        patience_s: float | None = None,
    ) -> None:
        self.container, self.block_samples, self.live, self.patience_s = container, block_samples, live, patience_s
        self.stream, *self.other_streams = sound_tracks(container)
        if self.stream.codec_context.name == "flac":  # or a damaged frame comes out as a burst of noise
            self.stream.codec_context.options = {"err_detect": "crccheck+explode"}
        self.position_s = 0.0
        self.late_s = 0.0
        """How long after the picture the sound starts."""
        self.damage: list[Span] = []
        self.clock_restarted = False
        self.bytes_read = 0
        self._max_packet = MAX_UNTIMED_PACKET.get(container.format.name)
        self._good_bytes = self._lost_bytes = 0
        self._sound_s = 0.0
        self._converter: FrameConverter | None = None
        self._origin_s: float | None = None

    def blocks(self) -> Iterator[Samples]:
        for frame in self._frames():
            if not self.live and (gap_s := self._gap_before(frame)):
                yield from self._skip(gap_s)
            if self._converter is None or not self._converter.accepts(frame):
                yield from self._flush()
                self._converter = FrameConverter(frame, self.block_samples)
            length_s = frame.samples / frame.sample_rate
            self.position_s += length_s
            self._sound_s += length_s
            yield from self._converter.push(frame)
        yield from self._flush()

    def _frames(self) -> Iterator[AudioFrame]:
        """Each try goes on from where the last one gave up, and so gets across a hole of any size."""
        tries = 1 if self.live else 2 + max(self.container.size or 0, 0) // SEARCHED_BYTES
        for _ in range(tries):
            try:
                for packet in (
                    self._watched_packets(self.patience_s) if self.patience_s else self.container.demux(self.stream)
                ):
                    yield from self._decode(packet)
                return
            except LOST_ITS_PLACE:
                self._mark_damage(0.0)

    def _watched_packets(self, patience_s: float) -> Iterator[av.Packet]:
        """A picture that keeps coming would keep every timeout from noticing that the sound has died."""
        last_sound = time.monotonic()
        for packet in self.container.demux():
            if packet.stream_index == self.stream.index:
                yield packet
                last_sound = time.monotonic()
            elif time.monotonic() - last_sound > patience_s:
                raise AudioError("the stream's sound has stopped, while its picture goes on")

    def _decode(self, packet: av.Packet) -> list[AudioFrame]:
        size, position = packet.size, packet.pos
        is_junk = size > (self._max_packet or size)
        try:
            frames = packet.decode()
        except av.FFmpegError as error:
            frames = amr_pause(packet, error)
            is_junk = not frames
        if position is not None:
            if self._max_packet and self.bytes_read and position - self.bytes_read > 2 * self._max_packet:
                self._lost_bytes += position - self.bytes_read  # the demuxer has passed over them without a word
            self.bytes_read = position + size
        if not is_junk:
            self._good_bytes += size
        elif not (self._max_packet and bytes(packet).startswith(TAG_MARKS)):  # tags are no loss
            self._lost_bytes += size
            self._mark_damage(0.0)
        return frames

    def _gap_before(self, frame: AudioFrame) -> float:
        if self._max_packet:
            lost_bytes, self._lost_bytes = self._lost_bytes, 0
            return lost_bytes * self._sound_s / max(self._good_bytes, 1)
        if frame.time is None:
            return 0.0
        if self._origin_s is None:
            start = self.container.start_time
            self._origin_s = frame.time - self.position_s if start is None else start / av.time_base
        gap_s = frame.time - self._origin_s - self.position_s
        if gap_s < -1:  # recordings were joined, or the recorder's clock was set back
            self._origin_s += gap_s
            self.clock_restarted = True
        return gap_s if gap_s > MIN_GAP_S or (gap_s > 0 and self._just_damaged()) else 0.0

    def _skip(self, gap_s: float) -> Iterator[Samples]:
        yield from self._flush()
        if self.position_s or self.damage:
            self._mark_damage(gap_s)
        else:
            self.late_s = gap_s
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
