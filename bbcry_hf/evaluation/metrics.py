"""Accuracy, macro-F1 and recall (the paper's Eq. 6 and 7).

scikit-learn's give the same values, but take 100 times as long a call, and each interval needs a thousand calls.
"""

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
