"""Errors whose message is meant for the user."""

from importlib.util import find_spec

EXTRA_MODULES = {
    "torch": ("torch", "transformers"),
    "export": ("torch", "transformers", "onnx", "onnxscript", "scipy"),
    "train": (
        "torch",
        "transformers",
        "onnx",
        "onnxscript",
        "accelerate",
        "datasets",
        "evaluate",
        "sklearn",
        "librosa",
        "pooch",
        "matplotlib",
    ),
    "monitor": ("paho", "sounddevice", "httpx"),
    "cluster": ("distributed",),
    "demo": ("gradio", "websockets", "wheel"),
}


class BbcryError(Exception):
    """A problem that the user can fix. The message names its cause in one line."""


class AudioError(BbcryError, ValueError):
    """Audio that can't be read, or that is past a limit."""


class CheckpointError(BbcryError):
    """A model that is missing, damaged or mismatched."""


class CorpusError(BbcryError):
    """A corpus that can't be read or split."""


def require_extra(extra: str) -> None:
    """Stops with the install command unless the extra's packages are there."""
    missing = [module for module in EXTRA_MODULES[extra] if find_spec(module) is None]
    if missing:
        raise BbcryError(
            f"this needs the '{extra}' extra ({missing[0]} is missing). "
            f'In your Bbcry checkout, run: pip install ".[{extra}]"'
        )
