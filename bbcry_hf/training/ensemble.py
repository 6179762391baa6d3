"""Several Bbcry models as one teacher."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from ..errors import CheckpointError
from ..runtime.backends import load_torch_model
from .any_teacher import Teacher


class Ensemble(Teacher):
    """The mean of the models' logits, and the first one's layers. `reasons=False` tells only whether there is a cry."""

    def __init__(self, folders: Sequence[Path], labels: list[str], reasons: bool) -> None:
        models = [load_torch_model(folder) for folder in folders]
        for folder, model in zip(folders, models, strict=True):
            if model.config.labels != labels:
                raise CheckpointError(f"the teacher {folder} has the labels {model.config.labels}, and not {labels}")
        super().__init__(models[0])
        self.others, self.reasons = nn.ModuleList(map(Teacher, models[1:])), reasons

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        first, states = super().forward(windows)
        logits = torch.stack([first, *(other(windows)[0] for other in self.others)]).mean(0)
        if not self.reasons:
            logits[:, 1:] = 0
        return self.model.to_logits(logits), states
