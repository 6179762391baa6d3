"""Figures with 95% intervals from resampling whole groups, since one infant's clips are not independent."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from ..runtime.evidence import Figure

RESAMPLES = 1000


def figure(statistic: Callable[..., float], groups: Sequence[str] | np.ndarray, *columns: np.ndarray) -> Figure | None:
    """`statistic(*columns)` and its percentile interval; None where it is undefined (NaN, or no clips).

    `groups` may have a second column, which names the seed that gave each row. Seeds are then resampled too.
    """
    if not len(groups) or np.isnan(value := statistic(*columns)):
        return None
    factors = [np.unique(names, return_inverse=True)[1] for names in np.reshape(groups, (len(groups), -1)).T]
    counts, rows = [int(numbers.max()) + 1 for numbers in factors], np.arange(len(groups))
    rng = np.random.default_rng(0)
    values = []
    for _ in range(RESAMPLES):
        draws = (np.bincount(rng.integers(count, size=count), minlength=count) for count in counts)
        drawn = np.repeat(rows, np.prod([draw[numbers] for draw, numbers in zip(draws, factors, strict=True)], axis=0))
        values.append(statistic(*(column[drawn] for column in columns)))
    low, high = np.nanpercentile(values, [2.5, 97.5])
    clips = len(rows) // math.prod(counts[1:])
    return Figure(value=float(value), low=float(low), high=float(high), clips=clips, groups=counts[0])


def by_group_and_seed(clips: Sequence[Any], rows: int) -> np.ndarray:
    """`groups` for `figure`, where the rows are the clips once for each seed."""
    seeds = rows // len(clips)
    return np.stack([np.tile(column(clips, "group"), seeds), np.repeat(np.arange(seeds), len(clips))], axis=1)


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
