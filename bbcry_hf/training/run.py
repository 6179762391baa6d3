"""A recipe on one split of a corpus: the teacher, then the student's stages. Finished work is reused."""

import copy
import logging
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState
from transformers import set_seed

from ..audio import Samples
from ..corpora.corpus import Corpus
from ..corpora.splits import Split
from ..errors import CorpusError
from ..files import as_json
from ..modeling import BbcryConfig, BbcryForAudioClassification
from ..names import UNSURE
from ..outputs import OutputFolder
from ..runtime.backends import load_torch_model, no_weight_bars
from .examples import Examples, half_precision
from .fitting import fit
from .recipe import Recipe, Schedule, Stage
from .store import AudioStore, fingerprint
from .teacher import load_teacher, teacher_identity
from .windows import DrawnWindows, PlainWindows, Windows, backgrounds_key, sound_kinds

logger = logging.getLogger(__name__)

MAX_VALIDATION_CLIPS = 300  # enough for the curves; calibration uses every clip
DATA_SETTINGS = {"seed", "augmentation", "emphasis", "mixed_precision"}


class Run:
    def __init__(self, corpus: Corpus, split: Split, recipe: Recipe, folder: Path) -> None:
        self.corpus, self.split, self.recipe, self.folder = corpus, split, recipe, folder
        self.config = BbcryConfig.from_preset(recipe.preset, corpus.labels, **recipe.model)
        self.precision = half_precision(recipe.mixed_precision)
        if len(corpus.labels) < 2:
            raise CorpusError(f"training needs at least two labels, and the corpus has only {corpus.labels}")

    @cached_property
    def store(self) -> AudioStore:
        return AudioStore(self.corpus.clips, self.folder / "cache")

    def teacher(self) -> Path:
        """The folder of the fine-tuned teacher."""
        schedule = self.recipe.teacher
        folder = self._folder(
            "teacher", schedule, self._convolutions_key, self._training_clips(), self.split.validation
        )
        if not folder.exists():
            logger.info("Fine-tuning the teacher, %s", schedule.name)
            examples = self.examples(self._windows(schedule, self._training_clips(), self.recipe.seed), features=True)
            self._fit(self._pretrained(), None, schedule, examples, ["features", "labels"], folder)
        return folder

    def student(self, stages: int | None = None) -> Path:
        """The folder of the student after this many stages, or all."""
        number = stages or len(self.recipe.stages)
        stage = self.recipe.stages[number - 1]
        previous = self.student(number - 1) if number > 1 else None
        teacher_folder = None if stage.method == "none" else self.teacher()
        clips = self._training_clips(stage.reasons)
        if stage.reason_layer:
            clips = [index for index in clips if self.corpus.clips[index].has_reason]
        start = previous.name if previous else (self.config.to_diff_dict() | {"transformers_version": None})
        frozen = self.recipe.freeze_convolutions and self.config.front_end == "waveform"
        folder = self._folder(
            f"student{number}",
            stage,
            start,
            teacher_folder and teacher_folder.name,
            self.config.front_end == "waveform" and (self._convolutions_key, frozen),
            clips,
            stage.keep_best and self._validation_clips(stage),
        )
        if folder.exists():
            return folder

        logger.info("Training the student, stage %d of %d", number, len(self.recipe.stages))
        model = load_torch_model(previous) if previous else self._new_student()
        model.network.front_end.requires_grad_(not frozen)
        if stage.reason_layer:
            set_seed(self.recipe.seed)
            model = with_reason_head(model, stage.reason_layer)
        # A stage with a teacher draws the teacher's own windows, whose features are already cached.
        windows = self._windows(stage, clips, self.recipe.seed + (0 if teacher_folder else number - 1))
        if stage.mine and previous and isinstance(windows, DrawnWindows):
            windows = windows.mined(partial(cry_probabilities, model), previous.name)
        teacher = load_torch_model(teacher_folder) if teacher_folder else None
        examples = self.examples(windows, features=frozen or bool(teacher and self.recipe.cache_teacher))
        columns = ["features" if frozen else "input_values", "labels"]
        if teacher and teacher_folder and self.recipe.cache_teacher:
            examples = examples.with_teacher(teacher, teacher_folder.name)
            columns += ["teacher_logits"] + ["teacher_states"] * (stage.method != "logits")
        elif teacher and frozen:
            columns.append("input_values")
        if stage.kind_weight:
            columns.append("kinds")
        self._fit(model, teacher, stage, examples, columns, folder)
        return folder

    def examples(self, windows: Windows, features: bool) -> Examples:
        """`features` adds the output of the pretrained convolutions."""
        examples = Examples(windows, self.folder / "cache", self.precision)
        return examples.with_features(self._pretrained, self._convolutions_key) if features else examples

    def save_settings(self, splits_name: str = "splits.json") -> None:
        """Records the recipe and which clips went where."""
        if PartialState().is_main_process:
            outputs = OutputFolder(self.folder)
            outputs.write("recipe.json", as_json(self.recipe.model_dump(mode="json")))
            parts = {name: [asdict(self.corpus.clips[i]) for i in ids] for name, ids in asdict(self.split).items()}
            outputs.write(splits_name, as_json({"format_version": 1} | parts))

    def _fit(
        self,
        model: BbcryForAudioClassification,
        teacher: BbcryForAudioClassification | None,
        schedule: Schedule,
        examples: Examples,
        columns: list[str],
        folder: Path,
    ) -> None:
        validation = None
        if clips := self._validation_clips(schedule):
            plain = PlainWindows(self.corpus, self.store, clips)
            validation = self.examples(plain, features="features" in columns).dataset(columns[:2])
        set_seed(self.recipe.seed)
        train, kinds = examples.dataset(columns), len(sound_kinds(self.corpus))
        with no_weight_bars():
            fit(model, teacher, schedule, train, validation, folder, self.recipe.seed, self.precision, kinds)

    def _new_student(self) -> BbcryForAudioClassification:
        if self.config.front_end != "waveform":
            set_seed(self.recipe.seed)
            return BbcryForAudioClassification(copy.deepcopy(self.config))  # saving changes a config, and ours is a key
        source = self._pretrained()
        shapes = {key: getattr(source.config, key) for key in ("conv_dim", "conv_kernel", "conv_stride")}
        set_seed(self.recipe.seed)
        model = BbcryForAudioClassification(BbcryConfig(**self.config.to_diff_dict() | shapes))
        model.network.front_end.load_state_dict(source.network.front_end.state_dict())
        return model

    def _pretrained(self) -> BbcryForAudioClassification:
        set_seed(self.recipe.seed)
        teacher = self.recipe.teacher
        return load_teacher(
            teacher.name,
            self.corpus.labels,
            teacher.layers,
            max_frequency=self.config.max_frequency,
            dropout=teacher.dropout,
        )

    @cached_property
    def _convolutions_key(self) -> str:
        return fingerprint(teacher_identity(self.recipe.teacher.name), self.config.max_frequency)

    @cached_property
    def _backgrounds_key(self) -> str:
        return backgrounds_key(self.corpus, self.recipe)

    def _windows(self, schedule: Schedule, clips: list[int], seed: int) -> Windows:
        if schedule.windows:
            recipe = self.recipe.drawing_for(schedule)
            return DrawnWindows(self.corpus, self.store, clips, recipe, schedule.windows, seed)
        return PlainWindows(self.corpus, self.store, clips)

    def _training_clips(self, reasons: bool = True) -> list[int]:
        clips = self.corpus.clips
        return [
            index
            for index in self.split.train
            if clips[index].training_label != UNSURE
            and not clips[index].check
            and (reasons or not clips[index].has_reason)
        ]

    def _validation_clips(self, schedule: Schedule) -> list[int]:
        clips, reasons = self.corpus.clips, not isinstance(schedule, Stage) or schedule.reasons
        labelled = [
            i for i in self.split.validation if clips[i].label != UNSURE and (reasons or not clips[i].has_reason)
        ]
        return labelled[:: len(labelled) // MAX_VALIDATION_CLIPS + 1]

    def _folder(self, name: str, *deciders: object) -> Path:
        settings = self.recipe.model_dump(include=DATA_SETTINGS)
        return (
            self.folder / "stages" / f"{name}-{fingerprint(self.store.key, self._backgrounds_key, settings, *deciders)}"
        )


def with_reason_head(model: BbcryForAudioClassification, layer: int) -> BbcryForAudioClassification:
    """The model's detector, frozen, under a new head for the reasons."""
    if not model.config.detects_cries or model.config.front_end != "log_mel":
        raise CorpusError("a stage with `reason_layer` needs a log-mel student and a corpus with no_cry clips")
    settings: dict[str, Any] = model.config.to_diff_dict() | {"reason_layer": layer}
    headed = BbcryForAudioClassification(BbcryConfig(**settings))
    weights = {key: value[:1] if ".classifier." in key else value for key, value in model.state_dict().items()}
    headed.load_state_dict(headed.state_dict() | weights)
    for name, parameter in headed.named_parameters():
        parameter.requires_grad_(".reason_head.1." in name)
    return headed


@torch.no_grad()
def cry_probabilities(model: BbcryForAudioClassification, windows: Samples) -> np.ndarray:
    logits = model.eval().score_windows(torch.from_numpy(windows).to(model.device))
    return (-logits[:, 0]).sigmoid().cpu().numpy()
