"""Mono 16 kHz audio to a file's bytes."""

import io
from fractions import Fraction

import av
import numpy as np

from .mono import SAMPLE_RATE, Samples


def encode(
    audio: Samples,
    container: str = "flac",
    codec: str = "flac",
    sample_rate: int = SAMPLE_RATE,
    bit_rate: int | None = None,
    options: dict[str, str] | None = None,
) -> bytes:
    """Audio beyond full scale is turned down, not clipped."""
    audio = audio / np.float32(max(np.abs(audio).max(), 1))
    frame = av.AudioFrame.from_ndarray(audio[None], format="flt", layout="mono")
    frame.sample_rate, frame.pts, frame.time_base = SAMPLE_RATE, 0, Fraction(1, SAMPLE_RATE)
    buffer = io.BytesIO()
    with av.open(buffer, "w", format=container) as output:
        stream = output.add_stream(codec, sample_rate, options, layout="mono")
        assert isinstance(stream, av.AudioStream)
        if bit_rate:
            stream.codec_context.bit_rate = bit_rate
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return buffer.getvalue()
