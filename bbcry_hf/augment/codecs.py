"""Round trips through the real codecs of phones, cameras and monitors."""

import io
import shutil
import subprocess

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
}
CODECS = ("amr", *ENCODERS)
AMR_RATE = 8_000
AMR_MODES = (0, 4, 7, 7)  # 4.75, 7.4 and, as phones mostly record, 12.2 kbit/s
FAST_ENCODING = {"aac": {"aac_coder": "fast"}, "libopus": {"compression_level": "0"}}


def through_codec(audio: Samples, codec: str, rng: np.random.Generator) -> Samples:
    """`audio` after encoding and decoding at one of the codec's low bit rates, at its old length and level."""
    gain = np.float32(rng.uniform(0.2, 0.9) / max(np.abs(audio).max(), 1e-9))
    if codec == "amr":
        encoded = encode_amr(audio * gain, rng)
    else:
        container_name, encoder, rate, bit_rates = ENCODERS[codec]
        encoded = encode(
            audio * gain, container_name, encoder, rate, int(rng.choice(bit_rates)), FAST_ENCODING.get(encoder)
        )
    with av.open(io.BytesIO(encoded), "r") as container:
        decoded = np.concatenate(list(Decoder(container).blocks()))[: len(audio)]
    return np.pad(decoded, (0, len(audio) - len(decoded))) / gain


def encode_amr(audio: Samples, rng: np.random.Generator) -> bytes:
    """PyAV's wheel only decodes AMR, so sox encodes it."""
    advice = "AMR augmentation needs sox with AMR support (Debian: apt install sox libsox-fmt-base)"
    if shutil.which("sox") is None:
        raise BbcryError(f"{advice}; or leave 'amr' out of the recipe's codecs")
    raw = ["-t", "f32", "-r", str(AMR_RATE), "-c", "1", "-"]
    command = ["sox", "-D", *raw, "-t", "amr-nb", "-C", str(rng.choice(AMR_MODES)), "-"]
    done = subprocess.run(command, input=soxr.resample(audio, SAMPLE_RATE, AMR_RATE).tobytes(), capture_output=True)
    if done.returncode:
        raise BbcryError(f"{advice}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout
