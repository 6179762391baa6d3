"""The Muon optimiser (Jordan et al., 2024). torch's own takes neither convolutions nor a model's other parameters."""

from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.95
NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS = (3.4445, -4.775, 2.0315), 5
ADAM_UPDATE_RMS = 0.2  # scaling updates to this lets both halves share a learning rate


class Muon(torch.optim.AdamW):
    """Orthogonalised momentum for weight matrices, and Adam for the rest.

    A small student gets as far with it as with Adam in about a quarter of the steps.
    """

    def __init__(self, model: nn.Module, lr: float, weight_decay: float, dtype: torch.dtype = torch.float32) -> None:
        matrices: list[Tensor] = []
        others: list[Tensor] = []
        for name, parameter in model.named_parameters():
            if parameter.requires_grad:
                hidden = parameter.ndim > 1 and "classifier" not in name and "projection_head" not in name
                (matrices if hidden else others).append(parameter)
        groups = [{"params": matrices, "weight_decay": weight_decay}, {"params": others, "weight_decay": 0.0}]
        super().__init__(groups, lr)
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        for matrix in group["params"]:
            if matrix.grad is None:
                continue
            state = self.state[matrix]
            if not state:
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(matrix))  # Adam's loader expects a step
            direction = matrix.grad.lerp(state["momentum"].lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM).flatten(1)
            update = orthogonalised(direction.to(self.dtype)).reshape(matrix.shape)
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.sub_(update, alpha=group["lr"] * ADAM_UPDATE_RMS * max(direction.shape) ** 0.5)
            matrix.grad = None  # so that Adam passes it by
        super().step(closure)


def orthogonalised(matrix: Tensor) -> Tensor:
    """`matrix` with its singular values pushed to about 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = a * matrix + (b * gram + c * gram @ gram) @ matrix
    return matrix
