"""Accuracy, macro-F1 and recall (the paper's Eq. 6 and 7), as a local `evaluate` metric that needs no network."""

from typing import Any

import datasets
import evaluate
import numpy as np


def confusion_matrix(references: np.ndarray, predictions: np.ndarray, labels: int) -> np.ndarray:
    return np.bincount(references * labels + predictions, minlength=labels**2).reshape(labels, labels)


def accuracy(matrix: np.ndarray) -> float:
    return float(matrix.trace() / matrix.sum())


def balanced_accuracy(matrix: np.ndarray) -> float:
    """The mean recall of the labels that have a true example."""
    present = matrix.sum(1) > 0
    return float(np.mean(matrix.diagonal()[present] / matrix.sum(1)[present]))


def macro_f1(matrix: np.ndarray) -> float:
    """The mean F1 of the labels that have a true example."""
    present = matrix.sum(1) > 0
    return float(np.mean(2 * matrix.diagonal()[present] / (matrix.sum(0) + matrix.sum(1))[present]))


class Classification(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        features = datasets.Features({"predictions": datasets.Value("int64"), "references": datasets.Value("int64")})
        return evaluate.MetricInfo(description="Accuracy and macro-F1.", citation="", features=features)

    def _compute(self, predictions: Any, references: Any) -> dict[str, float]:
        references, predictions = np.array(list(references)), np.array(list(predictions))
        matrix = confusion_matrix(references, predictions, max(references.max(), predictions.max()) + 1)
        return {"accuracy": accuracy(matrix), "macro_f1": macro_f1(matrix)}


def window_metrics(prediction: Any) -> dict[str, float]:
    """`compute_metrics` for a trainer. Where several labels are allowed, any of them counts as right."""
    logits, allowed = prediction.predictions, prediction.label_ids
    references = np.where(allowed, logits, -np.inf).argmax(1) if allowed.ndim == 2 else allowed
    return Classification(keep_in_memory=True).compute(predictions=logits.argmax(1), references=references)
