"""Trains a run's teacher, and its student stage by stage. A stage that is already finished is reused."""

import logging
from functools import partial
from pathlib import Path

from accelerate import PartialState
from transformers import set_seed

from ..modeling import BbcryForAudioClassification
from ..runtime.backends import load_torch_model, no_weight_bars
from ..runtime.checkpoint import Checkpoint, checkpoint_path
from .any_teacher import Teacher
from .ensemble import Ensemble
from .examples import Examples
from .fitting import fit
from .frozen_teacher import FrozenTeacher
from .recipe import Schedule, Stage
from .run import Run
from .sampling import DrawnWindows, PlainWindows, WindowSet, sound_kinds
from .students import cry_probabilities, new_student, with_reason_head
from .teacher import teacher_identity

logger = logging.getLogger(__name__)


def train_teacher(run: Run) -> Path:
    """Returns the folder of the fine-tuned teacher."""
    schedule, clips = run.recipe.teacher, run.training_clips()
    folder = run.stage_folder("teacher", schedule, run.convolutions_key, clips, run.split.validation)
    if not folder.exists():
        logger.info("Fine-tuning the teacher, %s", schedule.name)
        examples = run.examples(run.windows(schedule, clips, run.recipe.seed), features=True)
        fit_stage(run, run.pretrained(), None, schedule, examples, ["features", "labels"], folder)
    return folder


def train_student(run: Run, stages: int | None = None) -> Path:
    """Returns the folder of the student after this many stages, or all."""
    number = stages or len(run.recipe.stages)
    stage = run.recipe.stages[number - 1]
    previous = train_student(run, number - 1) if number > 1 else None
    teacher_folder = train_teacher(run) if stage.needs_teacher and run.fine_tunes_teacher else None
    folder = student_folder(run, number, previous, teacher_folder)
    if folder.exists():
        return folder

    logger.info("Training the student, stage %d of %d", number, len(run.recipe.stages))
    model = load_torch_model(previous) if previous else new_student(run)
    model.network.front_end.requires_grad_(not has_frozen_convolutions(run))
    if stage.reason_layer:
        set_seed(run.recipe.seed)
        model = with_reason_head(model, stage.reason_layer)
    # A stage with a teacher draws the teacher's own windows, whose features are already cached.
    seed = run.recipe.seed if stage.needs_teacher else run.recipe.seed + number - 1
    windows = run.windows(stage, stage_clips(run, stage), seed)
    if isinstance(windows, DrawnWindows):
        windows = mined(windows, miner_of(run, stage, previous))
    examples, columns, teacher = student_examples(run, stage, windows, teacher_folder)
    fit_stage(run, model, teacher, stage, examples, columns, folder)
    return folder


def mined(windows: DrawnWindows, miner: Checkpoint | None) -> DrawnWindows:
    if miner is None:
        return windows
    model = load_torch_model(miner.folder).to(PartialState().device)
    return windows.mined(partial(cry_probabilities, model), miner.digest)


def miner_of(run: Run, stage: Stage, previous: Path | None) -> Checkpoint | None:
    if not stage.mine:
        return None
    if isinstance(stage.mine, str):
        return Checkpoint.open(stage.mine)
    return Checkpoint.open(previous) if previous else run.initial


def has_frozen_convolutions(run: Run) -> bool:
    return run.recipe.freeze_convolutions and run.config.front_end == "waveform"


def caches_convolutions(run: Run) -> bool:
    return has_frozen_convolutions(run) and run.recipe.cache_convolutions


def stage_clips(run: Run, stage: Stage) -> list[int]:
    clips = run.training_clips(stage.reasons)
    return [index for index in clips if run.corpus.clips[index].has_reason] if stage.reason_layer else clips


def ensemble_folders(run: Run, stage: Stage) -> list[Path]:
    return [
        train_student(run, name) if isinstance(name, int) else Path(checkpoint_path(name)) for name in stage.teachers
    ]


def student_folder(run: Run, number: int, previous: Path | None, teacher_folder: Path | None) -> Path:
    stage = run.recipe.stages[number - 1]
    return run.stage_folder(
        f"student{number}",
        stage,
        previous.name if previous else run.config.to_diff_dict() | {"transformers_version": None},
        teacher_folder.name if teacher_folder else stage.needs_teacher and teacher_identity(run.recipe.teacher.name),
        [source.digest for source in (run.start, run.initial, miner_of(run, stage, previous)) if source],
        (run.convolutions_key, has_frozen_convolutions(run)) if run.config.front_end == "waveform" else None,
        [Checkpoint.open(folder).digest for folder in ensemble_folders(run, stage)],
        stage_clips(run, stage),
        run.validation_clips(stage.reasons) if stage.keep_best else None,
    )


def student_examples(
    run: Run, stage: Stage, windows: WindowSet, teacher_folder: Path | None
) -> tuple[Examples, list[str], Teacher | None]:
    """The examples, the columns that the trainer needs (the student's input and the labels first), and the teacher."""
    cached, caches_teacher = caches_convolutions(run), teacher_folder is not None and run.recipe.cache_teacher
    examples, teacher = run.examples(windows, features=cached or caches_teacher), None
    columns = ["features" if cached else "input_values", "labels"]
    if teacher_folder:
        teacher = Teacher(load_torch_model(teacher_folder))
        if caches_teacher:
            examples = examples.with_teacher(teacher.model, teacher_folder.name)
    elif stage.needs_teacher:
        outsider = FrozenTeacher(run)
        examples, teacher = outsider.teaching(examples) if outsider.is_cached else examples, outsider.teacher
    elif stage.teachers:
        teacher = Ensemble(ensemble_folders(run, stage), run.corpus.labels, stage.reasons)
    if "teacher_logits" in examples.tables:
        columns += ["teacher_logits"] if stage.method == "logits" else ["teacher_logits", "teacher_states"]
    elif teacher and cached:
        columns.append("input_values")
    if stage.kind_weight:
        columns.append("kinds")
    return examples, columns, teacher


def fit_stage(
    run: Run,
    model: BbcryForAudioClassification,
    teacher: Teacher | None,
    schedule: Schedule,
    examples: Examples,
    columns: list[str],
    folder: Path,
) -> None:
    validation = None
    if clips := run.validation_clips(schedule.reasons if isinstance(schedule, Stage) else True):
        plain = PlainWindows(run.corpus, run.store, clips)
        validation = run.examples(plain, features="features" in columns).dataset(columns[:2])
    set_seed(run.recipe.seed)
    train, kinds = examples.dataset(columns), len(sound_kinds(run.corpus))
    with no_weight_bars():
        fit(model, teacher, schedule, train, validation, folder, run.recipe.seed, run.precision, kinds)
