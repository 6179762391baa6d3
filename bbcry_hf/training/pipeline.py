"""The whole of `bbcry train`: train, calibrate, export, measure, and leave one finished checkpoint."""

import json
import logging
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState
from msgspec import structs, to_builtins
from scipy.special import logit

from .. import __version__
from ..corpora import Clip, Corpus, Split, split_clips
from ..corpora.audit import audit_corpus
from ..corpora.corpus import load_clips
from ..errors import CorpusError
from ..evaluation.clip_scores import score_clips, torch_classifier
from ..evaluation.detection import ranking_figures
from ..evaluation.heard import without_repeats
from ..evaluation.measure import measure
from ..evaluation.reasons import classification_figures
from ..evaluation.unseen import detector_cautions, group_mark
from ..export.agreement import DisagreementError
from ..export.exporting import MAX_CLIPS, export_checkpoint
from ..files import backup_path, write_json
from ..runtime.checkpoint import EVIDENCE_NAME, FORMAT_VERSION, Checkpoint
from ..runtime.classifier import load
from ..runtime.evidence import Evidence, ExportCheck, SplitSize, TeacherResults
from .calibration import calibrated_student
from .folds import fold_figures, fold_trials, groups_tested, train_folds
from .known_cries import known_cries
from .reason_thresholds import ReasonTrials
from .recipe import Recipe
from .run import Run
from .stages import train_student, train_teacher
from .store import fingerprint

logger = logging.getLogger(__name__)


def train(corpus: Corpus, recipe: Recipe, folder: Path, name: str = "model") -> Path:
    """Returns the finished checkpoint, `folder/name`. Called again, it goes on where it stopped."""
    audit_corpus(corpus).require_readable()
    by_group = recipe.split == "grouped"
    drawn = split_clips(corpus.clips, recipe.validation, recipe.test, recipe.seed, by_group)
    split, heard = without_repeats(corpus.clips, drawn, by_group)
    require_all_parts(split)
    run = Run(corpus, split, recipe, folder)
    run.save_settings()
    detector = None if run.config.detects_cries else Checkpoint.open(recipe.detector)
    detector_key = detector and (detector.digest, detector.config)
    key, finished = fingerprint(__version__, train_student(run).name, split, recipe, detector_key), folder / name
    folds = train_folds(run) if recipe.reason_folds else []
    if PartialState().is_main_process and not is_current(finished, key):
        staged = folder / f"{name}.unfinished"
        shutil.rmtree(staged, ignore_errors=True)
        evidence = finish(run, staged, folds)
        evidence.left_out, evidence.run = {"repeats_training": len(drawn.test) - len(split.test)}, key
        if detector:
            evidence.cautions += detector_cautions(detector, [corpus.clips[index] for index in split.test])
        write_json(staged / EVIDENCE_NAME, to_builtins(evidence))
        heard.save(staged)
        if finished.exists():
            finished.rename(backup_path(finished))
        staged.rename(finished)
    return finished


def is_current(finished: Path, key: str) -> bool:
    evidence = Checkpoint.open(finished).evidence if finished.exists() else None
    return evidence is not None and evidence.run == key


def require_all_parts(split: Split) -> None:
    for name, indices in asdict(split).items():
        if not indices:
            raise CorpusError(
                f"no group is left for the {name} split: each class needs 3 groups with audio of their own"
            )


def finish(run: Run, folder: Path, folds: list[Run]) -> Evidence:
    """Writes the weights and exports, and returns their evidence."""
    clips, recipe = run.corpus.clips, run.recipe
    validation, test = ([clips[index] for index in part] for part in (run.split.validation, run.split.test))
    logger.info("Calibrating on %d validation clips", len(validation))
    trials = fold_trials(folds)
    model = calibrated_student(run, folder, ReasonTrials.joined(trials, groups_tested(run)) if folds else None)
    logger.info("Exporting")
    exports = export_fastest(folder, validation[:: len(validation) // MAX_CLIPS + 1])

    classifier = load(folder, threads=1)
    if cries := known_cries(classifier, run.corpus, [*validation, *(clips[index] for index in run.split.train)]):
        cries.save(folder, classifier.checkpoint.digest)

    logger.info("Measuring on %d test clips", len(test))
    logits = score_clips(classifier, test)
    results = measure(classifier, run.corpus, test, recipe.split == "random", logits)
    if folds:
        results.folds = fold_figures(folds, trials)
    exact = score_clips(torch_classifier(folder), test)
    limit = -logit(classifier.threshold)
    if recipe.needs_teacher:
        results.teacher = teacher_figures(run, test)
    heard = {clips[index].group for index in (*run.split.train, *run.split.validation)}
    return Evidence(
        **structs.asdict(results),
        format_version=FORMAT_VERSION,
        digest=classifier.checkpoint.digest,
        parameters=model.num_parameters(),
        recipe=json.loads(recipe.model_dump_json(exclude={"noise_folder", "room_folder"})) | public_names(recipe),
        credits=run.corpus.credits,
        split={
            name: SplitSize(len(part), len({clips[index].group for index in part}))
            for name, part in asdict(run.split).items()
        },
        exports=exports,
        same_verdict_as_torch=float(np.mean((logits[:, 0] <= limit) == (exact[:, 0] <= limit))),
        seen_groups=" ".join(sorted(map(group_mark, heard))),
    )


def public_names(recipe: Recipe) -> dict[str, Any]:
    """Evidence gets published, so a model that is a local folder goes by its last part alone."""

    def public(name: str) -> str:
        return Path(name).name if Path(name).exists() else name

    teacher = recipe.teacher.model_dump() | {"name": public(recipe.teacher.name)}
    stages = [
        stage.model_dump() | {"teachers": [public(name) if isinstance(name, str) else name for name in stage.teachers]}
        for stage in recipe.stages
    ]
    return {"teacher": teacher if recipe.needs_teacher else None, "stages": stages, "detector": public(recipe.detector)}


def export_fastest(folder: Path, clips: Sequence[Clip]) -> list[ExportCheck]:
    try:
        return export_checkpoint(folder, load_clips(clips), ["onnx-int8"])
    except DisagreementError as error:
        logger.warning("%s. Exporting fp32 in its place.", error)
        return export_checkpoint(folder, load_clips(clips), ["onnx-fp32"])


def teacher_figures(run: Run, test: Sequence[Clip]) -> TeacherResults:
    teacher = torch_classifier(train_teacher(run))
    with torch.autocast(PartialState().device.type, run.precision, enabled=run.precision is not None):  # as it taught
        logits, reasons = score_clips(teacher, test), teacher.checkpoint.reasons
    figures = TeacherResults(ranking_figures(test, -logits[:, 0]) if run.config.detects_cries else None)
    if len(reasons) > 1 and (rows := [row for row, clip in enumerate(test) if clip.label in reasons]):
        figures.reasons = classification_figures(
            [test[row] for row in rows], reasons, np.exp(logits[rows, -len(reasons) :])
        )
    return figures
