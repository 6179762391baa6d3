"""Reads every clip once, to find what would spoil a training run or flatter its figures."""

import hashlib
import logging
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from ..audio import SAMPLE_RATE, Recording
from ..errors import AudioError, CorpusError
from ..names import NO_CRY, UNSURE
from ..text import printable
from .corpus import UNGROUPED_CAUTION, Corpus, cut_clips

logger = logging.getLogger(__name__)

MIN_TEST_GROUPS = 3  # "several": fewer can't give an interval over groups
MIN_GROUPS = MIN_TEST_GROUPS + 2  # and one each to train and validate on


@dataclass(frozen=True)
class Audit:
    corpus: Corpus
    durations_s: dict[int, float]
    sample_rates: Counter[int]
    copies: list[list[int]]
    """Sets of clips with the same audio."""
    unreadable: dict[str, str]
    damaged: dict[str, list[str]]
    """Files that could be read only in part."""

    def require_readable(self) -> None:
        if self.unreadable:
            lines = "\n".join(f"{path}: {cause}" for path, cause in self.unreadable.items())
            raise CorpusError(f"{len(self.unreadable)} file(s) of the corpus can't be used:\n{lines}")
        for path, warnings in self.damaged.items():
            logger.warning("%s", printable(f"{path}: {'; '.join(warnings)}"))

    def summary(self) -> dict[str, Any]:
        clips = self.corpus.clips
        by_label = defaultdict(list)
        for clip in clips:
            by_label[clip.label].append(clip.group)
        labels = {
            label: {"clips": len(groups), "groups": len(set(groups))} for label, groups in sorted(by_label.items())
        }
        cautions = self.corpus.cautions + ([] if self.corpus.has_real_groups else [UNGROUPED_CAUTION])
        durations = list(self.durations_s.values()) or [0.0]
        return {
            "name": self.corpus.name,
            "clips": len(clips),
            "groups": len({clip.group for clip in clips}),
            "labels": labels,
            "read_as": {
                "crying": [label for label in labels if label not in (NO_CRY, UNSURE)],
                "renamed": self.corpus.renamed,
                "group": self.corpus.group_source,
                "times": self.corpus.time_source,
            },
            "duration_s": {
                "total": sum(durations),
                "shortest": min(durations),
                "median": float(np.median(durations)),
                "longest": max(durations),
            },
            "sample_rates": dict(sorted(self.sample_rates.items())),
            "duplicates_across_groups": [
                [clips[index].path for index in same] for same in self.copies if len({clips[i].group for i in same}) > 1
            ],
            "groups_across_splits": groups_across_splits(self.corpus),
            "too_few_groups": [label for label, counts in labels.items() if counts["groups"] < MIN_GROUPS],
            "unreadable": self.unreadable,
            "damaged": self.damaged,
            "caution": " ".join(cautions) or None,
        }


def groups_across_splits(corpus: Corpus) -> dict[str, list[str]]:
    """The groups that the corpus's own splits share, each with those splits."""
    parts = defaultdict(set)
    for clip in corpus.clips:
        if clip.part:
            parts[clip.group].add(clip.part)
    return {group: sorted(names) for group, names in sorted(parts.items()) if len(names) > 1}


def audit_corpus(corpus: Corpus) -> Audit:
    by_file, by_audio = defaultdict(list), defaultdict(list)
    clips = [*corpus.clips, *corpus.rooms]
    for index, clip in enumerate(clips):
        by_file[clip.path].append(index)
    durations_s, unreadable, damaged = {}, {}, {}
    sample_rates: Counter[int] = Counter()
    for path, indices in tqdm(by_file.items(), desc="Reading the corpus", unit="file", disable=None, leave=False):
        recording = Recording(path)
        try:
            for number, audio in cut_clips(recording, [clips[index] for index in indices]):
                if indices[number] < len(corpus.clips):
                    durations_s[indices[number]] = len(audio) / SAMPLE_RATE
                    sample_rates[recording.sample_rate] += 1
                    by_audio[hashlib.sha256(audio.data).digest()].append(indices[number])
        except AudioError as error:
            unreadable[path] = str(error)
        if recording.warnings:
            damaged[path] = recording.warnings
    copies = [same for same in by_audio.values() if len(same) > 1]
    return Audit(corpus, durations_s, sample_rates, copies, unreadable, damaged)
