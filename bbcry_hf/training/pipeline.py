"""The whole of `bbcry train`: train, calibrate, export, measure, and leave one finished checkpoint."""

import json
import logging
import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from msgspec import structs, to_builtins
from scipy.special import softmax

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
from ..evaluation.unseen import group_mark
from ..export.agreement import DisagreementError
from ..export.exporting import MAX_CLIPS, export_checkpoint
from ..files import backup_path, write_json
from ..modeling import BbcryConfig
from ..names import NO_CRY
from ..runtime.checkpoint import EVIDENCE_NAME, FORMAT_VERSION, Checkpoint
from ..runtime.classifier import load
from ..runtime.evidence import Evidence, ExportCheck, SplitSize, TeacherResults
from .calibration import calibrated_student
from .context import train_context
from .estimate import estimate
from .folds import fold_figures, fold_trials, groups_tested, train_folds
from .frozen_teacher import FrozenTeacher
from .inheritance import inherited_cautions, with_inherited_audio
from .known_cries import known_cries
from .reason_thresholds import ReasonTrials
from .recipe import Recipe, Stage, shares_its_network
from .run import Run
from .stages import train_student, train_teacher
from .store import fingerprint
from .teacher import is_bbcry

logger = logging.getLogger(__name__)


def train(corpus: Corpus, recipe: Recipe, folder: Path, name: str = "model") -> Path:
    """Returns the finished checkpoint, `folder/name`. Called again, it goes on where it stopped."""
    corpus = for_adapting(corpus, recipe.start) if recipe.start else corpus
    audit = audit_corpus(corpus)
    audit.require_readable()
    by_group = recipe.split == "grouped"
    drawn = split_clips(corpus.clips, recipe.validation, recipe.test, recipe.seed, by_group)
    split, heard = without_repeats(corpus.clips, drawn, by_group)
    require_all_parts(split)
    run = Run(corpus, split, recipe, folder)
    run.save_settings()
    if PartialState().is_main_process and not (folder / name).exists():
        logger.info("%s", estimate(run, audit.durations_s))
    detector = run.start or (None if run.config.detects_cries else Checkpoint.open(recipe.detector))
    detector_key = detector and (detector.digest, detector.config)
    key, finished = fingerprint(__version__, train_student(run).name, split, recipe, detector_key), folder / name
    context = context_source(run)
    folds = train_folds(run) if recipe.reason_folds else []
    if PartialState().is_main_process and not is_current(finished, key):
        staged = folder / f"{name}.unfinished"
        shutil.rmtree(staged, ignore_errors=True)
        evidence = finish(run, staged, folds, context)
        evidence.left_out, evidence.run = {"repeats_training": len(drawn.test) - len(split.test)}, key
        evidence.cautions += inherited_cautions(run, detector)
        write_json(staged / EVIDENCE_NAME, to_builtins(evidence))
        with_inherited_audio(heard, run).save(staged)
        if finished.exists():
            finished.rename(backup_path(finished))
        staged.rename(finished)
    return finished


def context_source(run: Run) -> Path | None:
    """A model that takes its whole detector from another gets that one's context network with it."""
    if run.recipe.context:
        return train_context(run, run.recipe.context)
    return run.start.folder if run.start and run.start.has_context and run.config.detects_cries else None


def for_adapting(corpus: Corpus, start: str) -> Corpus:
    """The corpus with the labels that the adapted network has."""
    reasons = [label for label in corpus.labels if label != NO_CRY]
    if len(reasons) < 2:
        raise CorpusError("--from learns reasons, and needs two or more. For false alarms, there is `bbcry teach`")
    shares = shares_its_network(BbcryConfig(**Checkpoint.open(start).config))
    return replace(corpus, fixed_labels=[NO_CRY, *reasons] if shares else reasons)


def is_current(finished: Path, key: str) -> bool:
    evidence = Checkpoint.open(finished).evidence if finished.exists() else None
    return evidence is not None and evidence.run == key


def require_all_parts(split: Split) -> None:
    for name, indices in asdict(split).items():
        if not indices:
            raise CorpusError(
                f"no group is left for the {name} split: each class needs 3 groups with audio of their own"
            )


def finish(run: Run, folder: Path, folds: list[Run], context: Path | None) -> Evidence:
    """Writes the weights and exports, and returns their evidence."""
    clips, recipe = run.corpus.clips, run.recipe
    validation, test = ([clips[index] for index in part] for part in (run.split.validation, run.split.test))
    logger.info("Calibrating on %d validation clips", len(validation))
    trials = fold_trials(folds)
    model = calibrated_student(run, folder, ReasonTrials.joined(trials, groups_tested(run)) if folds else None, context)
    logger.info("Exporting")
    exports = export_fastest(folder, validation[:: len(validation) // MAX_CLIPS + 1])

    classifier = load(folder, threads=1)
    if cries := known_cries(classifier, run.corpus, [*validation, *(clips[index] for index in run.split.train)]):
        cries.save(folder, classifier.checkpoint.digest)

    logger.info("Measuring on %d test clips", len(test))
    results = measure(classifier, run.corpus, test, recipe.split == "random")
    if folds:
        results.folds = fold_figures(folds, trials)
    if recipe.needs_teacher:
        results.teacher = teacher_figures(run, test)
    heard = {clips[index].group for index in (*run.split.train, *run.split.validation)}
    source = run.start or run.initial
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
        base_model=source.evidence.base_model if source and source.evidence else None,
        seen_groups=" ".join(sorted(map(group_mark, heard))),
    )


def public_names(recipe: Recipe) -> dict[str, Any]:
    """Evidence gets published, so a model that is a local folder goes by its last part alone."""

    def public(name: object) -> object:
        return Path(name).name if isinstance(name, str) and Path(name).exists() else name

    def public_stage(stage: Stage) -> dict[str, Any]:
        return stage.model_dump() | {"teachers": list(map(public, stage.teachers)), "mine": public(stage.mine)}

    teacher = recipe.teacher.model_dump() | {"name": public(recipe.teacher.name)}
    return {
        "teacher": teacher if recipe.needs_teacher else None,
        "stages": list(map(public_stage, recipe.stages)),
        "context": recipe.context and public_stage(recipe.context),
    } | {name: public(getattr(recipe, name)) for name in ("detector", "start", "initial")}


def export_fastest(folder: Path, clips: Sequence[Clip]) -> list[ExportCheck]:
    try:
        return export_checkpoint(folder, load_clips(clips), ["onnx-int8"])
    except DisagreementError as error:
        logger.warning("%s. Exporting fp32 in its place.", error)
        return export_checkpoint(folder, load_clips(clips), ["onnx-fp32"])


def own_teacher(run: Run) -> Path | None:
    """The teacher's folder, if it is a Bbcry model with the corpus's labels, which scores clips as its student does."""
    if run.fine_tunes_teacher:
        return train_teacher(run)
    teacher = Checkpoint.open(run.recipe.teacher.name) if is_bbcry(run.recipe.teacher.name) else None
    return teacher.folder if teacher and teacher.labels == run.corpus.labels else None


def teacher_figures(run: Run, test: Sequence[Clip]) -> TeacherResults:
    if folder := own_teacher(run):
        teacher = torch_classifier(folder)
        with torch.autocast(PartialState().device.type, run.precision, run.precision is not None):  # as it taught
            probabilities = softmax(score_clips(teacher, test), axis=1)
    else:
        probabilities = FrozenTeacher(run).clip_probabilities(run.split.test)
    reasons = [label for label in run.corpus.labels if label != NO_CRY]
    figures = TeacherResults(ranking_figures(test, -probabilities[:, 0]) if run.config.detects_cries else None)
    if len(reasons) > 1 and (rows := [row for row, clip in enumerate(test) if clip.label in reasons]):
        given_a_cry = probabilities[rows, -len(reasons) :] + 1e-30
        given_a_cry /= given_a_cry.sum(1, keepdims=True)
        figures.reasons = classification_figures([test[row] for row in rows], reasons, given_a_cry)
    return figures
