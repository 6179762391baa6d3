"""The largest student that fits a device's budget, and what fitting it costs in accuracy."""

import logging
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from accelerate import PartialState
from accelerate.utils import broadcast_object_list

from ..audio.example import synthetic_cry
from ..corpora import Corpus
from ..errors import BbcryError
from ..export.exporting import export_bytes, write_export
from ..modeling import BbcryConfig, BbcryForAudioClassification
from ..reporting.tables import Table, decimal, percent
from ..runtime.backends import load_torch_model, no_weight_bars
from ..runtime.checkpoint import Checkpoint, checkpoint_path
from ..runtime.classifier import Classifier
from ..runtime.evidence import Evidence
from ..runtime.timing import window_seconds
from .pipeline import train
from .recipe import Recipe

logger = logging.getLogger(__name__)

EDGE_WIDTHS = (1.0, 0.75, 0.5, 0.25)


@dataclass(frozen=True)
class Budget:
    kilobytes: float | None = None
    milliseconds: float | None = None

    def admits(self, size: int, window_ms: float) -> bool:
        return size / 1000 <= (self.kilobytes or np.inf) and window_ms <= (self.milliseconds or np.inf)


def smaller_recipes(recipe: Recipe) -> Iterator[Recipe]:
    """The recipe itself, then log-mel students of falling width."""
    if recipe.preset != "edge":
        yield recipe
    base = recipe.model if recipe.preset == "edge" else {}
    full = BbcryConfig.from_preset("edge", **base)
    for width in EDGE_WIDTHS:
        narrowed = {
            name: max(8 * round(getattr(full, name) * width / 8), 8)
            for name in ("hidden_size", "intermediate_size", "classifier_proj_size")
        } | {"conv_dim": [max(8 * round(channels * width / 8), 8) for channels in full.conv_dim]}
        yield recipe.model_copy(update={"preset": "edge", "model": base | (narrowed if width < 1 else {})})


def untrained_cost(recipe: Recipe, labels: list[str]) -> tuple[int, float]:
    """Size and speed don't depend on what a model has learned, so they are known before it is trained."""
    model = BbcryForAudioClassification(BbcryConfig.from_preset(recipe.preset, labels, **recipe.model)).eval()
    if not model.config.detects_cries:
        model = model.with_detector(load_torch_model(Path(checkpoint_path(recipe.detector))))
    elif recipe.context:
        model = model.with_context(model)
    with tempfile.TemporaryDirectory() as folder, no_weight_bars():
        model.save_pretrained(folder)
        checkpoint, path = Checkpoint.open(folder), Path(folder, "model.onnx")
        backend = write_export("onnx-int8", model, path, [synthetic_cry()], checkpoint.digest)
        return export_bytes(path), 1000 * window_seconds(Classifier(checkpoint, backend))


def largest_fitting(recipe: Recipe, labels: list[str], budget: Budget) -> Recipe | BbcryError:
    for candidate in smaller_recipes(recipe):
        size, window_ms = untrained_cost(candidate, labels)
        if budget.admits(size, window_ms):
            return candidate
    return BbcryError(
        f"no student fits that budget: the smallest takes {size / 1000:.0f} kB and {window_ms:.2f} ms a window"
    )


def train_within(corpus: Corpus, recipe: Recipe, folder: Path, budget: Budget) -> tuple[Path, Table | None]:
    """Trains the student that fits and, to compare it with, the recipe's own."""
    if recipe.start or recipe.initial:
        raise BbcryError("a model from --from or `initial` keeps its size and speed, so it takes no budget")
    main = PartialState().is_main_process
    (fitting,) = broadcast_object_list([largest_fitting(recipe, corpus.labels, budget) if main else None])
    if isinstance(fitting, BbcryError):
        raise fitting
    models = {}
    if fitting != recipe:
        logger.info("Training the recipe's own student, to compare with")
        models["without a budget"] = train(corpus, recipe, folder, "model-without-budget")
    models["within the budget"] = finished = train(corpus, fitting, folder)
    if not main:
        return finished, None
    evidence = {name: found for name, path in models.items() if (found := Checkpoint.open(path).evidence)}
    export = evidence["within the budget"].exports[0]
    if not budget.admits(export.bytes, export.window_ms):
        raise BbcryError(
            f"the student in {finished} misses the budget after all: "
            f"{export.bytes / 1000:.0f} kB, {export.window_ms:.2f} ms"
        )
    header = ["", "file (kB)", "window (ms)", "cry AUC", "found at 1% false positives", "reasons' balanced accuracy"]
    return finished, Table(
        "What the budget costs", header, [[name, *cost_row(found)] for name, found in evidence.items()]
    )


def cost_row(evidence: Evidence) -> list[str]:
    export, detection = evidence.exports[0], evidence.detection
    return [
        f"{export.bytes / 1000:.0f}",
        f"{export.window_ms:.3f}",
        decimal(detection.auc),
        percent(detection.found_at_1_percent),
        percent(evidence.reasons.balanced_accuracy if evidence.reasons else None),
    ]
