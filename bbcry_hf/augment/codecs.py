"""Round trips through the real codecs of phones, cameras and monitors."""

import io
import shutil
import subprocess
from typing import Literal, get_args

import av
import numpy as np
import soxr

from ..audio import SAMPLE_RATE, Samples
from ..audio.decoding import Decoder
from ..audio.encoding import encode
from ..errors import BbcryError

# name: container, encoder, sample rate, bit rates
ENCODERS = {
    "g711": ("wav", "pcm_mulaw", 8_000, (64_000,)),
    "aac": ("adts", "aac", 16_000, (12_000, 16_000, 24_000)),
    "opus": ("ogg", "libopus", 16_000, (8_000, 12_000, 16_000)),
    "mp3": ("mp3", "libmp3lame", 16_000, (16_000, 24_000, 32_000)),
}
# PyAV's wheel can't encode these, so sox does. name: file type, sample rate, quality settings
SOX_ENCODERS = {
    "amr": ("amr-nb", 8_000, (0, 4, 7, 7)),  # 4.75, 7.4 and, as phones mostly record, 12.2 kbit/s
    "vorbis": ("ogg", 16_000, (0, 2, 3, 4, 5)),
}
Codec = Literal["amr", "g711", "aac", "opus", "vorbis", "mp3"]
CODECS: tuple[Codec, ...] = get_args(Codec)
FAST_ENCODING = {
    "aac": {"aac_coder": "fast"},
    "libopus": {"compression_level": "0"},
    "libmp3lame": {"compression_level": "7"},
}


def through_codec(audio: Samples, codec: str, rng: np.random.Generator) -> Samples:
    """`audio` after encoding and decoding at one of the codec's low bit rates, at its old length and level."""
    gain = np.float32(rng.uniform(0.2, 0.9) / max(np.abs(audio).max(), 1e-9))
    if codec in SOX_ENCODERS:
        encoded = encode_with_sox(audio * gain, codec, rng)
    else:
        container_name, encoder, rate, bit_rates = ENCODERS[codec]
        encoded = encode(
            audio * gain, container_name, encoder, rate, int(rng.choice(bit_rates)), FAST_ENCODING.get(encoder)
        )
    with av.open(io.BytesIO(encoded), "r") as container:
        decoded = np.concatenate(list(Decoder(container).blocks()))[: len(audio)]
    return np.pad(decoded, (0, len(audio) - len(decoded))) / gain


def encode_with_sox(audio: Samples, codec: str, rng: np.random.Generator) -> bytes:
    file_type, rate, qualities = SOX_ENCODERS[codec]
    advice = f"the {codec} codec needs sox (Debian: apt install sox libsox-fmt-base), or leave it out of the recipe"
    if shutil.which("sox") is None:
        raise BbcryError(advice)
    raw = ["-t", "f32", "-r", str(rate), "-c", "1", "-"]
    command = ["sox", "-D", *raw, "-t", file_type, "-C", str(rng.choice(qualities)), "-"]
    done = subprocess.run(command, input=soxr.resample(audio, SAMPLE_RATE, rate).tobytes(), capture_output=True)
    if done.returncode:
        raise BbcryError(f"{advice}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout
