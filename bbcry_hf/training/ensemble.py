"""Several Bbcry models as one teacher."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from ..errors import CheckpointError
from ..runtime.backends import load_torch_model


class Ensemble:
    """The mean of the models' logits. With `reasons=False` it tells only whether there is a cry."""

    def __init__(
        self, folders: Sequence[Path], labels: list[str], reasons: bool, precision: torch.dtype | None
    ) -> None:
        self.models = [load_torch_model(folder) for folder in folders]
        self.reasons, self.precision = reasons, precision if precision == torch.bfloat16 else None
        for folder, model in zip(folders, self.models, strict=True):
            if model.config.labels != labels:
                raise CheckpointError(f"the teacher {folder} has the labels {model.config.labels}, and not {labels}")

    @torch.no_grad()
    def __call__(self, windows: Tensor) -> Tensor:
        with torch.autocast("cpu", self.precision, enabled=self.precision is not None):
            logits = torch.stack([model.score_windows(windows) for model in self.models]).mean(0)
        if not self.reasons:
            logits[:, 1:] = 0
        return self.models[0].to_logits(logits)
