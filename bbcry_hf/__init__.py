"""Bbcry hears a baby cry, says when, and says why only as far as the evidence goes. It is not a medical device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import AudioError, BbcryError, CheckpointError

if TYPE_CHECKING:
    from .audio import load_audio
    from .runtime.checkpoint import checkpoint_path
    from .runtime.classifier import Classifier, load
    from .runtime.verdict import Verdict

__version__ = "0.2.0"
__all__ = [
    "AudioError",
    "BbcryError",
    "CheckpointError",
    "Classifier",
    "Verdict",
    "checkpoint_path",
    "load",
    "load_audio",
]

# Imported on first use, so that `bbcry --help` starts at once.
_HOMES = {
    "Classifier": "runtime.classifier",
    "Verdict": "runtime.verdict",
    "checkpoint_path": "runtime.checkpoint",
    "load": "runtime.classifier",
    "load_audio": "audio",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
