"""The paper's Eq. 1 to 4, and a hard-label loss for labels that are sets."""

import torch
import torch.nn.functional as F
from torch import Tensor


def uniform_layer_weights(student_layers: int, teacher_layers: int) -> Tensor:
    """Eq. 1's map g as one-hot weights, (M, N): evenly spaced teacher layers, ending with the last."""
    chosen = (torch.arange(1, student_layers + 1) * teacher_layers + student_layers - 1) // student_layers
    return F.one_hot(chosen - 1, teacher_layers).float()


def hidden_loss(projected_student: Tensor, teacher_states: Tensor, layer_weights: Tensor) -> Tensor:
    """Eq. 2 and 3: the sum over student layers i of MSE(H_i^S W, sum_j a_ij H_j^T). One-hot weights give Eq. 1.

    Args:
        projected_student: H^S W, (batch, M, frames, teacher size).
        teacher_states: H^T, (batch, N, teacher frames, teacher size).
        layer_weights: a, (batch, M, N).
    """
    frames = projected_student.shape[2]
    if teacher_states.shape[2] != frames:  # a log-mel student has fewer, longer frames
        # As a product, because Apple's MPS pools only by whole factors.
        pooling = F.adaptive_avg_pool1d(torch.eye(teacher_states.shape[2]), frames).T
        teacher_states = pooling.to(teacher_states) @ teacher_states
    targets = layer_weights @ teacher_states.flatten(2)  # (batch, M, frames * size)
    return F.mse_loss(projected_student.flatten(2).float(), targets.float()) * projected_student.shape[1]


def prediction_loss(student_logits: Tensor, teacher_logits: Tensor, temperature: float) -> Tensor:
    """Eq. 4: soft cross-entropy between the logits at a temperature."""
    return F.cross_entropy(student_logits / temperature, (teacher_logits.float() / temperature).softmax(1))


def label_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Minus the log of the right labels' summed probability.

    `labels` holds ids, (batch,), or a mask of the allowed ones, (batch, labels). A cry of unknown reason allows
    every reason, and so teaches nothing about which.
    """
    allowed = labels.bool() if labels.ndim == 2 else F.one_hot(labels.long(), logits.shape[1]).bool()
    return -logits.log_softmax(1).masked_fill(~allowed, -torch.inf).logsumexp(1).mean()
