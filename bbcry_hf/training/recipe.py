"""A training run's settings, as read from a TOML recipe."""

import inspect
import tomllib
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError, model_validator

from ..augment import Augmentation
from ..errors import BbcryError
from ..modeling import BbcryConfig
from ..runtime.checkpoint import Checkpoint

Method = Literal["none", "logits", "normal", "adaptive"]
METHODS = get_args(Method)
Share = Annotated[float, Field(ge=0, lt=1)]

# At the paper's settings, ten epochs on a small corpus teach the teacher almost nothing.
WORKING_DEFAULTS: dict[str, dict[str, Any]] = {
    "teacher": {
        "layers": 4,  # the early layers hold the cry, and the last ones have nearly lost it
        "epochs": 6,
        "learning_rate": 1e-4,
        "head_learning_rate": 1e-3,
        "dropout": 0.0,
        "scheduler": "linear",
    },
    "stages": {"epochs": 20},
}
GENTLE_ROOMS = {"room": 0.4, "noise": 0.3, "noise_machine": 0.1, "cheap_microphone": 0.2, "onset": 0.0, "codecs": []}
ADAPTING_DEFAULTS: dict[str, dict[str, Any]] = {
    "log_mel": {
        "method": "none",
        "windows": 20_000,
        "augmentation": GENTLE_ROOMS | {"snr_db": [5.0, 30.0], "speed": [0.92, 1.09]},
        "epochs": 1,
        "batch_size": 64,
        "learning_rate": 5e-3,
        "weight_decay": 0.1,
        "scheduler": "linear",
        "keep_best": False,
    },
    "waveform": {"method": "none", "epochs": 6, "learning_rate": 2e-4, "scheduler": "linear"},
}


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Schedule(Settings):
    windows: PositiveInt | None = None
    """How many augmented windows to draw. Without it, the training clips are cut into plain ones."""
    augmentation: dict[str, Any] = {}
    emphasis: dict[str, PositiveFloat] = {}
    """Changes to the recipe's own, for these windows."""
    epochs: PositiveInt = 50
    batch_size: PositiveInt = 32
    """Windows for each update, over all processes and accumulation steps."""
    accumulation: PositiveInt = 1
    learning_rate: PositiveFloat = 2e-4
    weight_decay: float = 0.0
    scheduler: Literal["constant", "linear", "cosine"] = "constant"
    keep_best: bool = True
    """Keep the epoch that is best on validation, not the last."""


class TeacherSettings(Schedule):
    name: str = "facebook/wav2vec2-base-960h"
    layers: PositiveInt | None = None
    learning_rate: PositiveFloat = 2e-5
    head_learning_rate: PositiveFloat | None = None
    """For the new classifier, if it should learn faster than the pretrained layers."""
    dropout: Share = 0.1


class Stage(Schedule):
    method: Method = "adaptive"
    teachers: list[PositiveInt | str] = []
    """Bbcry models, and earlier stages by number, whose mean logits teach in place of the recipe's `teacher`."""
    temperature: PositiveFloat = 2.0
    hidden_weight: float = 1.0
    hard_label_weight: float = 0.0
    kind_weight: float = 0.0
    """Weight of a second head's loss, which names each drawn window's kind of sound."""
    optimizer: Literal["adam", "muon"] = "adam"
    mine: bool | str = False
    """Draw more of the cry-free sounds that the model so far, or the Bbcry model of this name, takes for crying."""
    reasons: bool = True
    """False leaves out the clips that have a reason, so that grouped folds can share this stage."""
    reason_layer: PositiveInt | None = None
    """Train only a new head for the reasons, on this convolution of a log-mel student. Detection stays as it is."""

    @property
    def needs_teacher(self) -> bool:
        return self.method != "none" and not self.teachers


class ContextStage(Stage):
    """A copy of the student learns from 4 s, and then has a say in the windows that the student is unsure of."""

    method: Literal["none"] = "none"
    windows: PositiveInt
    model: dict[Literal["conv_stride", "num_conv_pos_embeddings"], Any] = {}
    """Changes to the student's `BbcryConfig`."""


class Drawing(Settings):
    augmentation: Augmentation


class Recipe(Settings):
    """The defaults are the paper's. `bbcry train` starts from `WORKING_DEFAULTS` or `ADAPTING_DEFAULTS`."""

    start: str | None = None
    """A Bbcry model to adapt to the corpus's reasons. Its detector stays as it is."""
    initial: str | None = None
    """A Bbcry model with the corpus's labels, whose window network is trained further in place of a new `preset`."""
    preset: Literal["v1", "v2", "v3", "v4", "edge"] = "v4"
    model: dict[str, Any] = {}
    """Changes to the preset's `BbcryConfig`."""
    seed: int = 0
    split: Literal["grouped", "random"] = "grouped"
    test: Share = 0.3
    validation: Share = 0.1
    teacher: TeacherSettings = TeacherSettings()
    stages: list[Stage] = Field(default=[Stage()], min_length=1)
    context: ContextStage | None = None
    freeze_convolutions: bool = True
    """A waveform student keeps the teacher's convolutions, which then don't learn."""
    cache_convolutions: bool = True
    """Compute frozen convolutions once for each window, and keep their output on disk: 50 kB a window."""
    int8_convolutions: bool = False
    """Fill that cache, and calibrate, in int8, which is twice as fast on a CPU without bf16."""
    cache_teacher: bool = True
    """Run the teacher once for each window, and keep its output on disk: 75 kB a window for each of its layers."""
    mixed_precision: bool = True
    augmentation: Augmentation = Augmentation()
    noise_folder: Path | None = None
    room_folder: Path | None = None
    emphasis: dict[str, PositiveFloat] = {}
    """Reasons, and kinds of cry-free sound, to draw more often, by this factor."""
    reason_folds: int = 0
    """Also retrain the stages that learn reasons over this many grouped folds, to test on every group."""
    false_alarm_rate: Share = 0.01
    """The share of cry-free validation clips that the default threshold may call crying."""
    wrong_reason_rate: Share = 0.07
    """The share of one reason's unseen cries that may be called another, close by and across a room."""
    rare_reasons: dict[str, Share] = {}
    """Reasons that may be named for at most this share of the validation cries whose reason is unknown."""
    detector: str = "bbcry-edge"
    """The model whose cry detector goes inside one that was trained on cries alone."""

    @model_validator(mode="after")
    def check_stages(self) -> Self:
        if unknown := set(self.model) - set(inspect.signature(BbcryConfig.__init__).parameters):
            raise ValueError(f"the model has no setting {unknown.pop()!r}")
        for schedule in filter(None, (self.teacher, *self.stages, self.context)):
            self.drawing_for(schedule)
        if any(stage.reason_layer for stage in self.stages[:-1] or (() if self.start else self.stages)):
            raise ValueError("only the last of several stages may have a `reason_layer`")
        for number, stage in enumerate(self.stages, start=1):
            if stage.teachers and stage.method != "logits":
                raise ValueError("a stage with `teachers` needs the method `logits`")
            if any(isinstance(teacher, int) and teacher >= number for teacher in stage.teachers):
                raise ValueError("only an earlier stage can be among a stage's `teachers`")
        if self.context and (self.start or self.context.teachers or self.context.reason_layer):
            raise ValueError("a `context` takes no `teachers` or `reason_layer`, and an adapted model keeps its own")
        if self.start and self.initial:
            raise ValueError("a model is either adapted (`start`, `--from`) or trained further (`initial`)")
        if self.stages[0].mine is True and not self.initial:
            raise ValueError("the first stage has no model to mine with")
        if any((stage.mine or stage.kind_weight) and not stage.windows for stage in self.stages):
            raise ValueError("a stage with `mine` or `kind_weight` needs `windows`")
        return self

    def drawing_for(self, schedule: Schedule) -> Self:
        """The recipe with a schedule's changes to how windows are drawn."""
        augmentation = Drawing(augmentation=asdict(self.augmentation) | schedule.augmentation).augmentation  # type: ignore[arg-type]
        return self.model_copy(update={"augmentation": augmentation, "emphasis": self.emphasis | schedule.emphasis})

    @property
    def needs_teacher(self) -> bool:
        return any(stage.needs_teacher for stage in self.stages)


def default_sections(start: str | None) -> dict[str, dict[str, Any]]:
    if start is None:
        return WORKING_DEFAULTS
    config = BbcryConfig(**Checkpoint.open(start).config)
    head = {"reason_layer": config.reason_layer or len(config.conv_dim)} if shares_its_network(config) else {}
    return {"stages": ADAPTING_DEFAULTS[config.front_end] | head}


def shares_its_network(config: BbcryConfig) -> bool:
    """Whether new reasons can be a head on the detector's own convolutions. If not, they get a copy of it."""
    return config.front_end == "log_mel" and config.detects_cries and not config.detector_config


def read_recipe(path: Path | None, changes: list[str] | None = None, as_in_paper: bool = False) -> Recipe:
    """The recipe in a file, if there is one, with changes such as `teacher.epochs=5` or `stages.epochs=10`."""
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path else {}
        for change in changes or []:
            apply_change(settings, change)
        Recipe.model_validate(settings | {"stages": [{}]})  # checks the types of what is merged below
        defaults = {} if as_in_paper else default_sections(settings.get("start"))
        settings["teacher"] = defaults.get("teacher", {}) | settings.get("teacher", {})
        stages = settings.get("stages", [{}])
        if isinstance(stages, list) and all(isinstance(stage, dict) for stage in stages):
            settings["stages"] = [defaults.get("stages", {}) | stage for stage in stages]
        if "start" in settings:
            settings.setdefault("detector", settings["start"])
        return Recipe(**settings)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
        raise BbcryError(f"the recipe is not valid: {'; '.join(problems)}") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise BbcryError(f"the recipe is not valid TOML: {error}") from error


def apply_change(settings: dict[str, Any], change: str) -> None:
    name, equals, text = change.partition("=")
    if not equals:
        raise BbcryError(f"a setting looks like name=value, not {change!r}")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text  # a word needs no quotes
    section, _, key = name.strip().rpartition(".")
    if section == "stages":
        tables = settings.setdefault("stages", [{}])
    else:
        tables = [settings.setdefault(section, {}) if section else settings]
    for table in tables:
        table[key] = value
