"""Figures with 95% intervals from resampling whole groups, since one infant's clips are not independent."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from ..runtime.evidence import Figure

RESAMPLES = 1000


def figure(statistic: Callable[..., float], groups: Sequence[str] | np.ndarray, *columns: np.ndarray) -> Figure | None:
    """`statistic(*columns)` and its percentile interval; None where it is undefined (NaN, or no clips)."""
    if not len(groups) or np.isnan(value := statistic(*columns)):
        return None
    _, numbers = np.unique(groups, return_inverse=True)
    count, rows = numbers.max() + 1, np.arange(len(numbers))
    rng = np.random.default_rng(0)
    values = []
    for _ in range(RESAMPLES):
        drawn = np.repeat(rows, np.bincount(rng.integers(count, size=count), minlength=count)[numbers])
        values.append(statistic(*(column[drawn] for column in columns)))
    low, high = np.nanpercentile(values, [2.5, 97.5])
    return Figure(value=float(value), low=float(low), high=float(high), clips=len(rows), groups=int(count))


def sure_figure(statistic: Callable[..., float], groups: np.ndarray, *columns: np.ndarray) -> Figure:
    """For a statistic that any clips at all define."""
    found = figure(statistic, groups, *columns)
    if found is None:
        raise ValueError("There are no clips to measure.")
    return found


def share(groups: np.ndarray, hits: np.ndarray) -> Figure | None:
    return figure(lambda values: float(values.mean()), groups, hits)


def auc(positive: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive clip outscores a negative one. Ties count half."""
    # 25 times as fast as scikit-learn's, which counts over a thousand resamples.
    positives, negatives = int(positive.sum()), int((~positive).sum())
    if not positives or not negatives:
        return np.nan
    return float((rankdata(scores)[positive].sum() - positives * (positives + 1) / 2) / (positives * negatives))


def column(clips: Sequence[Any], field: str) -> np.ndarray:
    return np.array([getattr(clip, field) for clip in clips])
