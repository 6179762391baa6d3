"""Fits a model's probabilities and thresholds to validation clips."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_expit, log_softmax, softmax

from ..corpora.corpus import Clip, load_clips
from ..evaluation.clip_scores import score_clips, torch_classifier
from ..evaluation.detection import threshold_for
from ..evaluation.intervals import column
from ..export.exporting import MAX_CLIPS, write_export
from ..modeling import BbcryForAudioClassification
from ..names import NO_CRY, SOME_CRY, UNSURE
from ..runtime.backends import load_torch_model, no_weight_bars
from ..runtime.checkpoint import Checkpoint, checkpoint_path
from ..runtime.classifier import Classifier
from .reason_thresholds import ReasonTrials, rarely_reached, safe_thresholds
from .recipe import Recipe
from .run import Run
from .stages import train_student

SCALE_LIMITS = (0.25, 4.0)  # a few validation infants can't justify more
MIN_THRESHOLD, MAX_THRESHOLD = 0.05, 0.999


@torch.no_grad()
def calibrate_detection(
    model: BbcryForAudioClassification, labels: np.ndarray, logits: np.ndarray, rate: float
) -> None:
    """Rescales the first output in place, and the context network's with it, and sets the threshold."""
    other, cry = labels == NO_CRY, ~np.isin(labels, [NO_CRY, UNSURE])
    if model.config.detects_cries and other.any() and cry.any():
        scale, shift = platt_scaling(logits[cry | other, 0], other[cry | other])
        for network in model.networks():
            network.classifier.weight[0] *= scale
            network.classifier.bias[0] = network.classifier.bias[0] * scale + shift
        model.config.cry_threshold = cry_threshold(logits[other, 0] * scale + shift, rate)


def cry_threshold(against_cry: np.ndarray, rate: float) -> float:
    """The probability that `rate` of these cry-free clips reach."""
    threshold = threshold_for(expit(-against_cry), rate) + 1e-3  # clear of the clip that set it
    return round(float(np.clip(threshold, MIN_THRESHOLD, MAX_THRESHOLD)), 3)


@torch.no_grad()
def calibrate_reasons(
    model: BbcryForAudioClassification, trials: ReasonTrials, unknown: np.ndarray, recipe: Recipe
) -> None:
    """Rescales the reasons' outputs in place, and sets their thresholds. `unknown` holds other cries' logits."""
    reasons, labels, scale = (
        [label for label in model.config.labels if label != NO_CRY],
        column(trials.clips, "label"),
        1.0,
    )
    if len(reasons) > 1 and len(labels):
        scale = inverse_temperature(trials.logits[:, 0], np.array([reasons.index(label) for label in labels]))
        for parameter in model.output_layers()[-1].parameters():
            parameter[-len(reasons) :] *= scale
    thresholds = safe_thresholds(reasons, labels, softmax(trials.logits * scale, axis=2), recipe.wrong_reason_rate)
    for reason, rate in recipe.rare_reasons.items():
        if reason in reasons and len(unknown):
            scores = softmax(unknown[:, -len(reasons) :] * scale, axis=1)[:, reasons.index(reason)]
            thresholds[reason] = max(thresholds[reason], round(rarely_reached(scores, rate), 3))
    model.config.reason_thresholds = thresholds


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


def calibrated_student(
    run: Run, folder: Path, trials: ReasonTrials | None = None, context: Path | None = None
) -> BbcryForAudioClassification:
    """Saves the run's student as users get it: calibrated, able to say `no_cry`, and in fp16.

    `trials` come from grouped folds, which try the reasons on far more infants than the validation split holds.
    `context` is the model that gives it a context network.
    """
    validation, student = [run.corpus.clips[index] for index in run.split.validation], train_student(run)
    model, classifier = load_torch_model(student), student_classifier(run, student, validation)
    labels, logits = column(validation, "label"), score_clips(classifier, validation)
    if context:
        model = model.with_context(load_torch_model(context))
    if run.start is None:  # otherwise the detector keeps its threshold
        calibrate_detection(model, labels, logits, run.recipe.false_alarm_rate)
    trials = trials or ReasonTrials.run(classifier, run.corpus, validation)
    calibrate_reasons(model, trials, logits[labels == SOME_CRY], run.recipe)
    if not model.config.detects_cries:
        model = model.with_detector(load_torch_model(Path(checkpoint_path(run.recipe.detector))))
    save_half(model, folder)
    if context and run.start is None and (others := [clip for clip in validation if clip.label == NO_CRY]):
        revised = score_clips(torch_classifier(folder), others)  # only now is it known which windows are doubtful
        model.config.cry_threshold = cry_threshold(revised[:, 0], run.recipe.false_alarm_rate)
        save_half(model, folder)
    return model


def student_classifier(run: Run, student: Path, validation: list[Clip]) -> Classifier:
    """In the arithmetic that the student learned from."""
    if not run.recipe.int8_convolutions:
        return torch_classifier(student)
    checkpoint, sample = Checkpoint.open(student), list(load_clips(validation[:: len(validation) // MAX_CLIPS + 1]))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        backend = write_export("onnx-int8", load_torch_model(student), path, sample, checkpoint.digest)
    return Classifier(checkpoint, backend)


def save_half(model: BbcryForAudioClassification, folder: Path) -> None:
    """Stored in fp16 for size, while the config keeps the arithmetic in fp32."""
    weights = {name: value.half() if value.is_floating_point() else value for name, value in model.state_dict().items()}
    with no_weight_bars():
        model.save_pretrained(folder, state_dict=weights)
