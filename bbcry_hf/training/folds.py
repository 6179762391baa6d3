"""Tests a recipe's reasons on every group that has one, by retraining it with each fold of them left out."""

import logging
import tempfile
from pathlib import Path

import numpy as np

from ..corpora import Clip, Split, fold_splits
from ..evaluation.clip_scores import score_clips, torch_classifier
from ..evaluation.conditions import Conditions, under
from ..evaluation.reasons import answer_figures, answers, reason_figures
from ..runtime.evidence import Folds
from .calibration import calibrated_student
from .reason_thresholds import ReasonTrials
from .run import Run
from .stages import train_student

logger = logging.getLogger(__name__)


def fold_runs(run: Run) -> list[Run]:
    """Only the groups with a reason are dealt into folds. Stages that leave those out are shared, not retrained."""
    clips, recipe = run.corpus.clips, run.recipe
    groups = {clip.group for clip in clips if clip.has_reason}
    dealt = [index for index, clip in enumerate(clips) if clip.group in groups]

    def part(rest: list[int], fold: list[int]) -> list[int]:
        return sorted([index for index in rest if clips[index].group not in groups] + [dealt[index] for index in fold])

    folds = fold_splits([clips[index] for index in dealt], recipe.reason_folds, recipe.validation, recipe.seed)
    splits = [
        Split(part(run.split.train, fold.train), part(run.split.validation, fold.validation), part([], fold.test))
        for fold in folds
    ]
    return [Run(run.corpus, split, recipe, run.folder) for split in splits if split.test]


def train_folds(run: Run) -> list[Run]:
    runs = fold_runs(run)
    for number, fold in enumerate(runs, start=1):
        logger.info("Fold %d of %d", number, len(runs))
        train_student(fold)
    return runs


def fold_trials(runs: list[Run]) -> list[ReasonTrials]:
    return [
        ReasonTrials.run(
            torch_classifier(train_student(fold)), fold.corpus, [fold.corpus.clips[i] for i in fold.split.test]
        )
        for fold in runs
    ]


def groups_tested(run: Run) -> set[str]:
    return {run.corpus.clips[index].group for index in run.split.test}


def fold_figures(runs: list[Run], trials: list[ReasonTrials]) -> Folds:
    """Each fold's thresholds are set on the other folds. None has the context network, which may have heard them."""
    corpus = runs[0].corpus
    hard = Conditions(corpus, []).room_and_amr
    tested: list[Clip] = []
    probabilities, clean_answers, hard_answers = [], [], []
    for fold in runs:
        clips = [clip for index in fold.split.test if (clip := corpus.clips[index]).has_reason]
        with tempfile.TemporaryDirectory() as folder:
            calibrated_student(fold, Path(folder), ReasonTrials.joined(trials, groups_tested(fold)))
            classifier = torch_classifier(Path(folder))
            checkpoint, logits = classifier.checkpoint, score_clips(classifier, clips)
            hard_answers += answers(classifier.decision, score_clips(classifier, clips, under(hard, clips)))
        clean_answers += answers(classifier.decision, logits)
        probabilities.append(np.exp(logits[:, 1:]))
        tested += clips
    return Folds(
        count=len(runs),
        reasons=reason_figures(corpus, tested, checkpoint.reasons, np.concatenate(probabilities)),
        answers=answer_figures(tested, clean_answers, checkpoint.reasons),
        answers_through_room_and_amr=answer_figures(tested, hard_answers, checkpoint.reasons),
    )
