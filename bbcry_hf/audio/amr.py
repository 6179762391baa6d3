"""Phones save AMR's quiet stretches as frames with no sound in them, which FFmpeg rejects as if they were damage."""

import av
import numpy as np

NO_DATA = 15  # a frame type: RFC 4867, section 5.3


def amr_pause(packet: av.Packet, error: av.FFmpegError) -> list[av.AudioFrame]:
    """The silence that a rejected packet stands for, or nothing if it is no such pause."""
    stream = packet.stream
    if not (isinstance(stream, av.AudioStream) and stream.codec_context.name.startswith("amr") and packet.duration):
        return []
    describes_noise = isinstance(error, av.PatchWelcomeError)
    if not (describes_noise or bytes(packet)[0] >> 3 == NO_DATA):
        return []
    samples = round(packet.duration * float(packet.time_base) * stream.codec_context.sample_rate)
    frame = av.AudioFrame.from_ndarray(np.zeros((1, samples), np.float32), format="fltp", layout="mono")
    frame.sample_rate = stream.codec_context.sample_rate
    return [frame]
