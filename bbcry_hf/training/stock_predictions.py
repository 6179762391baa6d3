"""Runs any stock audio classifier over clips, for `bbcry evaluate`."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from accelerate import PartialState
from tqdm import tqdm

from ..audio import SAMPLE_RATE
from ..corpora.corpus import Clip, load_clips
from ..errors import CheckpointError
from ..evaluation.outside import Predictions
from .any_teacher import feature_extractor_of, load_classifier, stock_inputs

PIECE_SAMPLES = 10 * SAMPLE_RATE  # AST hears no more, and wav2vec2's memory grows with the square of the length
MIN_SAMPLES = SAMPLE_RATE // 10


@torch.no_grad()
def stock_predictions(name: str, clips: Sequence[Clip]) -> Predictions:
    """A longer clip gets the mean of its pieces' probabilities."""
    model, has_head = load_classifier(name)
    if not has_head:
        raise CheckpointError(f"{name} has no trained classifier, so there is nothing to measure")
    model, extractor, rows = model.to(PartialState().device), feature_extractor_of(model), []
    for audio in tqdm(load_clips(clips), "Scoring", len(clips), leave=False, disable=None):
        audio = np.pad(audio, (0, max(MIN_SAMPLES - len(audio), 0)))
        pieces = np.array_split(audio, math.ceil(len(audio) / PIECE_SAMPLES))
        logits = torch.cat([model(**stock_inputs(extractor, [piece], model.device)).logits for piece in pieces])
        rows.append(logits.softmax(1).mean(0).cpu().numpy())
    labels = [str(model.config.id2label[number]) for number in range(model.config.num_labels)]
    return Predictions(list(clips), labels, np.stack(rows).astype(float))
