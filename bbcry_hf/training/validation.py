"""The trainer's figures, as a local `evaluate` metric that needs no network."""

from typing import Any

import datasets
import evaluate
import numpy as np

from ..evaluation.metrics import accuracy, confusion_matrix, macro_f1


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
