"""Corpora: readers chosen from the layout, grouped splits, audits and downloads."""

from .corpus import Clip, Corpus
from .reading import read_corpus
from .splits import Split, fold_splits, split_clips

__all__ = ["Clip", "Corpus", "Split", "fold_splits", "read_corpus", "split_clips"]
