"""A teacher that is not fine-tuned. If its labels are not the corpus's, a linear probe on its layers gives those."""

import logging
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..evaluation.controls import mean_by_owner
from .any_teacher import Teacher, load_classifier
from .examples import Examples
from .losses import label_loss
from .run import Run
from .sampling import PlainWindows, WindowSet
from .teacher import teacher_identity

logger = logging.getLogger(__name__)

MAX_PROBE_WINDOWS, PROBED_LAYERS, PROBE_DECAY, BATCH = 20_000, 3, 0.1, 64


class FrozenTeacher:
    def __init__(self, run: Run) -> None:
        model, has_head = load_classifier(run.recipe.teacher.name)
        self.run, self.teacher, self.key = run, Teacher(model), teacher_identity(run.recipe.teacher.name)
        self._columns = self.teacher.columns_for(run.corpus.labels) if has_head else None
        if self._columns is None:
            logger.info("Fitting a classifier on the frozen layers of %s", run.recipe.teacher.name)
            self._fit_probe(PlainWindows(run.corpus, run.store, run.training_clips()))

    @property
    def is_cached(self) -> bool:
        """A probe reads the cache, whatever the recipe says."""
        return self.run.recipe.cache_teacher or self._columns is None

    def teaching(self, examples: Examples) -> Examples:
        return replace(examples.with_frozen_teacher(self.teacher, self.key), teacher_head=self._logits)

    def clip_probabilities(self, clips: list[int]) -> np.ndarray:
        """The mean over each clip's consecutive seconds."""
        windows = PlainWindows(self.run.corpus, self.run.store, clips)
        batches = self.teaching(self.run.examples(windows, features=False)).dataset(["teacher_logits"]).iter(BATCH)
        rows = torch.cat([batch["teacher_logits"].softmax(1) for batch in batches]).numpy()
        return mean_by_owner(rows, np.searchsorted(clips, [index for index, _ in windows.places]))

    def _logits(self, own_logits: Tensor, states: Tensor) -> Tensor:
        if self._columns is not None:
            return own_logits[:, self._columns]
        return F.linear((summary_of(states) - self._mean) / self._spread, self._weight, self._bias)

    def _fit_probe(self, windows: WindowSet) -> None:
        examples = self.run.examples(windows, features=False).with_frozen_teacher(self.teacher, self.key)
        dataset = examples.dataset(["teacher_states", "labels"])
        some = dataset.select(range(0, len(dataset), len(dataset) // MAX_PROBE_WINDOWS + 1))
        batches = [(summary_of(batch["teacher_states"]), batch["labels"]) for batch in some.iter(BATCH)]
        summaries, allowed = (torch.cat(part) for part in zip(*batches, strict=True))
        self._mean, self._spread = summaries.mean(0), summaries.std(0, correction=0) + 1e-5
        standard = (summaries - self._mean) / self._spread
        weight = torch.zeros(allowed.shape[1], standard.shape[1], requires_grad=True)
        bias = torch.zeros(allowed.shape[1], requires_grad=True)
        optimizer = torch.optim.LBFGS([weight, bias], max_iter=100, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimizer.zero_grad()
            value = label_loss(F.linear(standard, weight, bias), allowed) + PROBE_DECAY * weight.square().sum()
            value.backward()
            return value

        optimizer.step(loss)
        self._weight, self._bias = weight.detach(), bias.detach()


def summary_of(states: Tensor) -> Tensor:
    """The means over time of a few layers from first to last, since a speech model's last has nearly lost the cry."""
    layers = torch.linspace(0, states.shape[1] - 1, PROBED_LAYERS).round().long().unique()
    return states[:, layers].mean(2).flatten(1)
