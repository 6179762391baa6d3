"""FFmpeg's small frames, in any sample format, gathered into mono 16 kHz blocks."""

from collections.abc import Iterator

import av

from ..errors import AudioError
from .arrays import as_float
from .mono import MonoResampler, Samples


class FrameConverter:
    """Converts frames while their rate, layout and sample format stay the same."""

    def __init__(self, frame: av.AudioFrame, block_samples: int) -> None:
        if frame.format.name.startswith("s64"):
            raise AudioError("its samples are 64-bit integers, which can't be read")
        self._shape, self._block_samples = shape_of(frame), block_samples
        self._mono = MonoResampler(frame.sample_rate, frame.layout.nb_channels)
        self._queue = av.AudioFifo()  # not an AudioResampler, whose set-up takes as long as decoding a short clip

    def accepts(self, frame: av.AudioFrame) -> bool:
        return shape_of(frame) == self._shape

    def push(self, frame: av.AudioFrame) -> Iterator[Samples]:
        frame.pts = None  # or the queue refuses the slightest jitter
        self._queue.write(frame)
        while block := self._queue.read(self._block_samples):
            yield self._convert(block)

    def finish(self) -> Iterator[Samples]:
        if rest := self._queue.read():
            yield self._convert(rest)
        yield self._mono.finish()

    def _convert(self, block: av.AudioFrame) -> Samples:
        samples = as_float(block.to_ndarray())
        return self._mono.push(samples if block.format.is_planar else samples.reshape(block.samples, -1).T)


def shape_of(frame: av.AudioFrame) -> tuple[int, str, str]:
    return frame.sample_rate, frame.layout.name, frame.format.name
