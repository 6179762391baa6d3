"""Trains and scores every model of the study on one split."""

import json
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState

from ..evaluation.controls import log_mel, mean_by_owner, seconds_of
from ..files import replacing
from ..runtime.backends import TorchBackend, load_torch_model
from ..runtime.checkpoint import WEIGHTS_NAME
from ..runtime.timing import WINDOW, median_seconds
from ..training.fitting import LOG_NAME
from ..training.run import Run
from ..training.sampling import PlainWindows
from ..training.stages import train_student, train_teacher
from ..training.store import fingerprint
from ..training.trainer import run_layers
from .baselines import HEADS, baseline_probabilities, head_probabilities

logger = logging.getLogger(__name__)

TEACHER, SMALLEST, UNCACHED = "teacher", "v4", "v4, nothing frozen or cached"
# name: preset, method
STUDENTS = {
    "student alone": ("v1", "none"),
    "logits-only KD": ("v1", "logits"),
    "normal KD": ("v1", "normal"),
    "adaptive KD": ("v1", "adaptive"),
    "v2": ("v2", "adaptive"),
    "v3": ("v3", "adaptive"),
    SMALLEST: ("v4", "adaptive"),
}
BATCH = 16


def train_models(run: Run, uncached: bool) -> dict[str, Path]:
    def student(preset: str, method: str, **changes: Any) -> Path:
        stages = [stage.model_copy(update={"method": method, "teachers": []}) for stage in run.recipe.stages]
        recipe = run.recipe.model_copy(update={"preset": preset, "stages": stages, **changes})
        return train_student(Run(run.corpus, run.split, recipe, run.folder))

    folders = {TEACHER: train_teacher(run)}
    for name, (preset, method) in STUDENTS.items():
        logger.info("Model: %s", name)
        folders[name] = student(preset, method)
    if uncached:
        folders[UNCACHED] = student(*STUDENTS[SMALLEST], freeze_convolutions=False, cache_teacher=False)
    return folders


def describe_models(folders: dict[str, Path]) -> dict[str, dict[str, Any]]:
    """Each model's size, speed and training curves."""
    calls: dict[str, Callable[[], object]] = {
        name: partial(TorchBackend(folder, gpu=False).score, WINDOW[None]) for name, folder in folders.items()
    }
    seconds = median_seconds(calls, rounds=3)
    return {name: describe(folder) | {"window_ms": 1000 * seconds[name]} for name, folder in folders.items()}


def describe(folder: Path) -> dict[str, Any]:
    log = json.loads((folder / LOG_NAME).read_text())
    epochs = [entry for entry in log["history"] if "eval_accuracy" in entry]
    model = load_torch_model(folder)
    return {
        "layers": model.config.num_hidden_layers,
        "parameters": model.num_parameters(),
        "megabytes": (folder / WEIGHTS_NAME).stat().st_size / 1e6,
        "epoch_s": log["epoch_s"],
        "validation_accuracy": [entry["eval_accuracy"] for entry in epochs],
        "validation_macro_f1": [entry["eval_macro_f1"] for entry in epochs],
        "layer_weights": log["layer_weights"],
    }


class SplitScorer:
    """Probabilities for a split's test clips: the mean over each clip's consecutive seconds."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.train, self.test = (
            PlainWindows(run.corpus, run.store, part) for part in (run.split.train, run.split.test)
        )
        labels = run.corpus.labels
        self.targets = np.array([labels.index(run.corpus.clips[index].label) for index, _ in self.train.places])
        self.owners = np.searchsorted(run.split.test, [index for index, _ in self.test.places])

    def all(self, folders: dict[str, Path]) -> dict[str, np.ndarray]:
        found = self._remembered("baselines", self._baselines)
        for name, folder in folders.items():
            found |= self._remembered(f"{name} {folder.name}", partial(self._model, name, folder))
        return {name: mean_by_owner(rows, self.owners) for name, rows in found.items()}

    def _model(self, name: str, folder: Path) -> dict[str, np.ndarray]:
        frozen = name == TEACHER or (name != UNCACHED and self.run.recipe.freeze_convolutions)
        probabilities, embeddings = self._outputs(folder, self.test, frozen)
        found = {name: probabilities}
        if name in (TEACHER, SMALLEST):
            train, count = self._outputs(folder, self.train, frozen)[1], probabilities.shape[1]
            for head in HEADS:
                found[f"{name} + {head}"] = head_probabilities(
                    head, train, self.targets, embeddings, count, self.run.recipe.seed
                )
        return found

    @torch.no_grad()
    def _outputs(self, folder: Path, windows: PlainWindows, frozen: bool) -> tuple[np.ndarray, np.ndarray]:
        device = PartialState().device
        model, examples = load_torch_model(folder).to(device), self.run.examples(windows, features=frozen)
        probabilities, embeddings = [], []
        for batch in examples.dataset(["features" if frozen else "input_values"]).iter(BATCH):
            inputs = {column: values.to(device) for column, values in batch.items()}
            _, states, logits = run_layers(model, inputs.get("input_values"), inputs.get("features"))
            probabilities.append(logits.softmax(1))
            embeddings.append(states[-1].mean(1))
        return torch.cat(probabilities).cpu().numpy(), torch.cat(embeddings).cpu().numpy()

    def _baselines(self) -> dict[str, np.ndarray]:
        logger.info("Baselines")
        train, test = (
            np.concatenate([seconds_of(log_mel(windows[row].audio)) for row in range(len(windows))])
            for windows in (self.train, self.test)
        )
        recipe = self.run.recipe
        return baseline_probabilities(
            train, self.targets, test, len(self.run.corpus.labels), recipe.seed, recipe.stages[-1].epochs
        )

    def _remembered(self, name: str, compute: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        key = fingerprint(name, self.train.key, self.test.key, self.run.recipe.seed, self.run.recipe.stages[-1].epochs)
        path = self.run.folder / "cache" / f"scores-{key}.npz"
        if not path.exists():
            with replacing(path) as unfinished:
                np.savez(unfinished, **compute())  # type: ignore[arg-type]
        return dict(np.load(path))
