"""Any file, array or stream in; mono 16 kHz blocks and 1 s windows out."""

from .arrays import array_blocks, to_waveform
from .discovery import find_audio
from .mono import SAMPLE_RATE, MonoResampler, Samples
from .recording import Recording, load_audio
from .windows import CONTEXT_SAMPLES, HOP_S, HOP_SAMPLES, WINDOW_S, WINDOW_SAMPLES, Windower, Windows

__all__ = [
    "CONTEXT_SAMPLES",
    "HOP_S",
    "HOP_SAMPLES",
    "SAMPLE_RATE",
    "WINDOW_S",
    "WINDOW_SAMPLES",
    "MonoResampler",
    "Recording",
    "Samples",
    "Windower",
    "Windows",
    "array_blocks",
    "find_audio",
    "load_audio",
    "to_waveform",
]
