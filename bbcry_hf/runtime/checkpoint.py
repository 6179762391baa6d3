"""Finds a checkpoint by name, folder or Hub id, and reads its settings. None of its code is ever run."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import msgspec

from ..errors import CheckpointError
from ..hub import download, is_hub_id
from ..names import DEFAULT_MODEL, NO_CRY, SHIPPED_MODELS
from .evidence import Evidence

SHIPPED = Path(__file__).parent.parent / "checkpoints"
FORMAT_VERSION = 2  # version 1 had no context network
CONFIG_NAME, WEIGHTS_NAME, EVIDENCE_NAME = "config.json", "model.safetensors", "evidence.json"
HEARD_NAME, CRIES_NAME = "heard.npz", "cries.npz"
INT8_NAME, FP32_NAME, POOLING_NAME = "onnx/model_int8.onnx", "onnx/model.onnx", "onnx/pooling.onnx"
# The settings that each version of the digest covers. The latest has all that change what a model computes.
FIRST_SETTINGS = (
    "conv_stride",
    "hidden_act",
    "id2label",
    "max_frequency",
    "num_attention_heads",
    "pooled_windows",
    "reason_layer",
)
SECOND_SETTINGS = (
    *FIRST_SETTINGS,
    "classifier_proj_size",
    "conv_band_stride",
    "conv_dim",
    "conv_kernel",
    "detector_config",
    "front_end",
    "hidden_size",
    "intermediate_size",
    "num_conv_pos_embedding_groups",
    "num_conv_pos_embeddings",
    "num_hidden_layers",
    "num_mel_bins",
)
DIGEST_SETTINGS = (
    FIRST_SETTINGS,
    SECOND_SETTINGS,
    (*SECOND_SETTINGS, "context_config", "context_range", "context_weight"),
)
RUNTIME_SETTINGS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "cry_threshold": ("a number between 0 and 1", lambda value: isinstance(value, float) and 0 < value < 1),
    "reason_thresholds": (
        "a number for each reason",
        lambda value: isinstance(value, dict) and all(isinstance(limit, int | float) for limit in value.values()),
    ),
    "pooled_windows": ("a whole number from 1 up", lambda value: isinstance(value, int) and value >= 1),
    "id2label": (
        "a label for each number",
        lambda value: isinstance(value, dict) and bool(value) and all(map(str.isdigit, value)),
    ),
}


def context_graph(export: Path) -> Path:
    """The file that holds the context network, beside an ONNX export and at its precision."""
    return export.with_name(export.name.replace("model", "context"))


def checkpoint_path(name: str | os.PathLike[str] = DEFAULT_MODEL) -> str:
    """The folder that transformers loads for a shipped model's name, a folder, or a Hub id."""
    if isinstance(name, str) and name in SHIPPED_MODELS:
        return str(SHIPPED / name)
    if Path(name).is_dir():
        return os.fspath(name)
    if not (isinstance(name, str) and is_hub_id(name)):
        raise CheckpointError(f"there is no model {name}: give {' or '.join(SHIPPED_MODELS)}, a folder or a Hub id")
    return str(download(name, "model", CheckpointError, ["*.json", "*.safetensors", "*.onnx", CRIES_NAME]))


def is_stock_model(name: str) -> bool:
    """Whether it is a transformers model of another architecture."""
    folder = SHIPPED / name if name in SHIPPED_MODELS else Path(name)
    if not folder.is_dir() and is_hub_id(name):
        folder = download(name, "model", CheckpointError, [CONFIG_NAME])
    with suppress(OSError, ValueError, AttributeError):  # opening it as a checkpoint will say what is wrong
        return json.loads((folder / CONFIG_NAME).read_bytes()).get("model_type", "bbcry") != "bbcry"
    return False


def read_versioned(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError as error:
        raise CheckpointError(f"{path.parent} is not a Bbcry checkpoint: it has no {path.name}") from error
    except ValueError as error:
        raise CheckpointError(f"{path} is damaged: {error}") from error
    if not isinstance(content, dict) or not isinstance(content.get("format_version"), int):
        raise CheckpointError(f"{path} does not belong to a Bbcry checkpoint")
    if content["format_version"] > FORMAT_VERSION:
        raise CheckpointError(f"{path} has format {content['format_version']}, which needs a newer Bbcry")
    return content


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    config: dict[str, Any]

    @classmethod
    def open(cls, name: str | os.PathLike[str]) -> Self:
        folder = Path(checkpoint_path(name))
        config = read_versioned(folder / CONFIG_NAME)
        for name, (wanted, holds) in RUNTIME_SETTINGS.items():
            if not holds(config.get(name)):
                raise CheckpointError(f"{folder / CONFIG_NAME} is damaged: its {name} must be {wanted}")
        bounds = config.get("context_range") if config.get("context_config") else [0, 0]
        if not (isinstance(bounds, list) and [isinstance(bound, int | float) for bound in bounds] == [True, True]):
            raise CheckpointError(f"{folder / CONFIG_NAME} is damaged: its context_range must be two numbers")
        return cls(folder, config)

    @cached_property
    def labels(self) -> list[str]:
        """In the order of the logits, where `no_cry` comes first."""
        named = sorted((label != NO_CRY, int(number), str(label)) for number, label in self.config["id2label"].items())
        return [label for _, _, label in named]

    @property
    def reasons(self) -> list[str]:
        return [label for label in self.labels if label != NO_CRY]

    @property
    def has_context(self) -> bool:
        return bool(self.config.get("context_config")) and self.labels[0] == NO_CRY

    @cached_property
    def digests(self) -> tuple[str, ...]:
        """The model's digest in each version, oldest first. What was made for this model carries one of them."""
        try:
            with (self.folder / WEIGHTS_NAME).open("rb") as file:
                weights = hashlib.file_digest(file, "sha256")
        except FileNotFoundError as error:
            raise CheckpointError(f"{self.folder} is not a whole checkpoint: it has no {WEIGHTS_NAME}") from error
        digests = []
        for settings in DIGEST_SETTINGS:
            digest = weights.copy()
            digest.update(json.dumps([self.config.get(key) for key in settings], sort_keys=True).encode())
            digests.append(digest.hexdigest())
        return tuple(digests)

    @property
    def digest(self) -> str:
        """Ties new exports, evidence and calibrations to the weights and settings that they were made from."""
        return self.digests[-1]

    @property
    def is_shipped(self) -> bool:
        """Whether these are the weights of a shipped model, wherever they lie."""
        return any(Checkpoint.open(name).digest == self.digest for name in SHIPPED_MODELS)

    @cached_property
    def evidence(self) -> Evidence | None:
        """What was measured on these very weights, if anything was."""
        path = self.folder / EVIDENCE_NAME
        stored = read_versioned(path) if path.exists() else {}
        try:
            return msgspec.convert(stored, Evidence) if stored.get("digest") in self.digests else None
        except msgspec.ValidationError as error:
            raise CheckpointError(f"{path} is damaged: {error}") from error

    @property
    def reasons_proven(self) -> bool:
        reasons = self.evidence.deciding_reasons if self.evidence else None
        return reasons is not None and reasons.proven

    @property
    def fastest_export(self) -> Path | None:
        return next((path for name in (INT8_NAME, FP32_NAME) if (path := self.folder / name).exists()), None)
