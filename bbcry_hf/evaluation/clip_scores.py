"""Runs a checkpoint over clips, by the same path as users' recordings."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..audio import Samples
from ..corpora.corpus import Clip, load_clips
from ..runtime.backends import TorchBackend
from ..runtime.checkpoint import Checkpoint
from ..runtime.classifier import Classifier


def torch_classifier(folder: Path) -> Classifier:
    """For weights with no export yet, with or without a `no_cry` label."""
    return Classifier(Checkpoint.open(folder), TorchBackend(folder))


def score_clips(classifier: Classifier, clips: Sequence[Clip], audio: Iterable[Samples] | None = None) -> np.ndarray:
    """Each clip's logits, (clips, labels). `audio` stands in for the clips' own, as when it is mixed with noise."""
    logits = np.zeros((len(clips), len(classifier.checkpoint.reasons) + classifier.detects_cries))
    for row, waveform in enumerate(tqdm(audio or load_clips(clips), "Scoring", len(clips), leave=False, disable=None)):
        logits[row] = classifier.pool(classifier.score([waveform]))
    return logits
