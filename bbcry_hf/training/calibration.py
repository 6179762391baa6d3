"""Fits a model's probabilities and thresholds to validation clips."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_expit, log_softmax

from ..corpora import Clip
from ..evaluation.clip_scores import score_clips, torch_classifier
from ..evaluation.detection import threshold_for
from ..evaluation.intervals import column
from ..modeling import BbcryForAudioClassification
from ..names import NO_CRY, SOME_CRY, UNSURE
from ..runtime.backends import load_torch_model, no_weight_bars
from ..runtime.checkpoint import checkpoint_path
from .recipe import Recipe
from .run import Run
from .stages import train_student

SCALE_LIMITS = (0.25, 4.0)  # a few validation infants can't justify more
SURE_MARGIN = 0.2  # a reason is named once it is this far from an even guess towards certainty
MIN_THRESHOLD, MAX_THRESHOLD = 0.05, 0.999


@torch.no_grad()
def calibrate(model: BbcryForAudioClassification, clips: Sequence[Clip], logits: np.ndarray, recipe: Recipe) -> None:
    """Rescales the classifier's rows in place, given the model's logits on the validation clips."""
    config, classifier = model.config, model.network.classifier
    labels, first = column(clips, "label"), int(config.detects_cries)
    other, cry = labels == NO_CRY, ~np.isin(labels, [NO_CRY, UNSURE])
    if config.detects_cries and other.any() and cry.any():
        scale, shift = platt_scaling(logits[cry | other, 0], other[cry | other])
        classifier.weight[0] *= scale
        classifier.bias[0] = classifier.bias[0] * scale + shift
        probabilities = expit(-(logits[other, 0] * scale + shift))
        threshold = threshold_for(probabilities, recipe.false_alarm_rate) + 1e-3  # clear of the clip that set it
        config.cry_threshold = round(float(np.clip(threshold, MIN_THRESHOLD, MAX_THRESHOLD)), 3)

    reasons, reason_logits = config.labels[first:], logits[:, first:]
    known = np.isin(labels, reasons)
    if len(reasons) > 1 and known.any():
        scale = inverse_temperature(reason_logits[known], np.array([reasons.index(label) for label in labels[known]]))
        head = model.network.reason_head
        for parameter in (classifier if head is None else head[-1]).parameters():
            parameter[-len(reasons) :] *= scale
        reason_logits = log_softmax(reason_logits * scale, axis=1)
    sure = 1 / len(reasons) + SURE_MARGIN * (1 - 1 / len(reasons))
    config.reason_thresholds = dict.fromkeys(reasons, round(max(sure, 0.5), 3))
    for reason, rate in recipe.rare_reasons.items():
        if reason in reasons and SOME_CRY in labels:
            needed = threshold_for(np.exp(reason_logits[labels == SOME_CRY, reasons.index(reason)]), rate) + 1e-3
            config.reason_thresholds[reason] = max(config.reason_thresholds[reason], round(needed, 3))


def platt_scaling(log_odds: np.ndarray, positive: np.ndarray) -> tuple[float, float]:
    """The scale and shift that best turn log-odds into probabilities, with Platt's guard against separable data."""
    targets = np.where(positive, (positive.sum() + 1) / (positive.sum() + 2), 1 / ((~positive).sum() + 2))

    def loss(parameters: np.ndarray) -> float:
        scaled = log_odds * parameters[0] + parameters[1]
        return -np.mean(targets * log_expit(scaled) + (1 - targets) * log_expit(-scaled))

    scale, shift = minimize(loss, [1.0, 0.0], bounds=[SCALE_LIMITS, (None, None)]).x
    return float(scale), float(shift)


def inverse_temperature(logits: np.ndarray, targets: np.ndarray) -> float:
    """Fitted with each reason given equal weight: how common one is in a corpus says nothing of a user's baby."""
    weights = 1 / np.bincount(targets)[targets]

    def loss(scale: float) -> float:
        return -np.sum(weights * log_softmax(logits * scale, axis=1)[np.arange(len(targets)), targets])

    return float(minimize_scalar(loss, bounds=SCALE_LIMITS).x)


def calibrated_student(run: Run, folder: Path) -> BbcryForAudioClassification:
    """Saves the run's student as users get it: calibrated, able to say `no_cry`, and in fp16."""
    validation = [run.corpus.clips[index] for index in run.split.validation]
    student = train_student(run)
    model = load_torch_model(student)
    calibrate(model, validation, score_clips(torch_classifier(student), validation), run.recipe)
    if not model.config.detects_cries:
        model = model.with_detector(load_torch_model(Path(checkpoint_path(run.recipe.detector))))
    save_half(model, folder)
    return model


def save_half(model: BbcryForAudioClassification, folder: Path) -> None:
    """Stored in fp16 for size, while the config keeps the arithmetic in fp32."""
    weights = {name: value.half() if value.is_floating_point() else value for name, value in model.state_dict().items()}
    with no_weight_bars():
        model.save_pretrained(folder, state_dict=weights)
