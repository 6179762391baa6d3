"""Train, validation and test splits that keep each group whole.

Not scikit-learn's: here each stratum has its own seed, so adding a source moves no other source's groups.
"""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..names import UNSURE
from .corpus import Clip

Key = str | int


@dataclass(frozen=True)
class Split:
    """Indices into a corpus's clips."""

    train: list[int]
    validation: list[int]
    test: list[int]


def split_clips(clips: Sequence[Clip], validation: float, test: float, seed: int, by_group: bool = True) -> Split:
    """Stratified by source and label. `by_group=False` leaks, on purpose.

    `tune` clips are always validation, and `check` clips always test.
    """
    train_ids: list[int] = []
    validation_ids = [index for index, clip in enumerate(clips) if clip.tune]
    test_ids = [index for index, clip in enumerate(clips) if clip.check]
    for groups in strata(clips, seed, by_group):
        # Training needs a group of each stratum first, then testing, then validation.
        tested = min(math.ceil(test * len(groups)), len(groups) - 1)
        validated = min(math.ceil(validation * len(groups)), len(groups) - 1 - tested)
        for rank, group in enumerate(groups):
            (test_ids if rank < tested else validation_ids if rank < tested + validated else train_ids).extend(group)
    return Split(sorted(train_ids), sorted(validation_ids), sorted(test_ids))


def fold_splits(clips: Sequence[Clip], folds: int, validation: float, seed: int, by_group: bool = True) -> list[Split]:
    """Grouped, stratified k-fold: each clip is tested once."""
    dealt = [group for groups in strata(clips, seed, by_group) for group in groups]
    splits = []
    for fold in range(folds):
        test = {index for group in dealt[fold::folds] for index in group}
        rest = [index for index, clip in enumerate(clips) if index not in test and not clip.check]
        inner = split_clips([clips[index] for index in rest], validation, 0.0, seed + fold, by_group)
        splits.append(Split([rest[i] for i in inner.train], [rest[i] for i in inner.validation], sorted(test)))
    return splits


def strata(clips: Sequence[Clip], seed: int, by_group: bool) -> Iterator[list[list[int]]]:
    """Shuffled groups of clip indices, stratum by stratum. A group with several labels goes with its rarest."""
    set_aside = {clip.group for clip in clips if clip.check or clip.tune}
    groups: dict[Key, list[int]] = defaultdict(list)
    for index, clip in enumerate(clips):
        if clip.group not in set_aside:
            groups[clip.group if by_group else index].append(index)
    frequency = Counter(label for members in groups.values() for label in {clips[index].label for index in members})
    by_stratum = defaultdict(list)
    for key in sorted(groups):
        members = [clips[index] for index in groups[key]]
        rarest = min(members, key=lambda clip: (clip.label == UNSURE, frequency[clip.label], clip.label))
        by_stratum[rarest.source, rarest.label].append(groups[key])
    for stratum in sorted(by_stratum):
        random.Random(f"{seed} {stratum}").shuffle(by_stratum[stratum])
        yield by_stratum[stratum]
