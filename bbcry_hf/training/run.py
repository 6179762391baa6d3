"""A recipe on one split of a corpus: which clips serve for what, and the caches that its stages share."""

from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from accelerate import PartialState
from torch import nn
from transformers import set_seed

from ..corpora.corpus import Clip, Corpus
from ..corpora.splits import Split
from ..errors import CorpusError
from ..files import as_json
from ..modeling import BbcryConfig, BbcryForAudioClassification
from ..modeling.configuration_bbcry import NETWORK_SETTINGS
from ..names import UNSURE
from ..output_folder import OutputFolder
from ..runtime.backends import load_torch_model
from ..runtime.checkpoint import SHIPPED, Checkpoint
from .examples import Examples, half_precision
from .int8_front_end import Int8FrontEnd
from .recipe import Recipe, Schedule
from .sampling import DrawnWindows, PlainWindows, WindowSet, backgrounds_key
from .store import AudioStore, fingerprint
from .teacher import has_base_layout, load_teacher, teacher_identity

MAX_VALIDATION_CLIPS = 300  # enough for the curves; calibration uses every clip
DATA_SETTINGS = {"seed", "augmentation", "emphasis", "mixed_precision"}


class Run:
    def __init__(self, corpus: Corpus, split: Split, recipe: Recipe, folder: Path) -> None:
        self.corpus, self.split, self.recipe, self.folder = corpus, split, recipe, folder
        self.start = Checkpoint.open(recipe.start) if recipe.start else None
        self.initial = Checkpoint.open(recipe.initial) if recipe.initial else None
        self.config = self._student_config()
        self.precision = half_precision(recipe.mixed_precision)
        if len(corpus.labels) < 2:
            raise CorpusError(f"training needs at least two labels, and the corpus has only {corpus.labels}")

    def _student_config(self) -> BbcryConfig:
        labels, changes = self.corpus.labels, self.recipe.model
        preset = BbcryConfig.from_preset(self.recipe.preset, labels, **changes)
        fresh: dict[str, Any] = dict.fromkeys(("detector_config", "context_config", "reason_thresholds"))
        fresh |= {"id2label": preset.id2label, "label2id": preset.label2id, "format_version": preset.format_version}
        if self.start:
            fresh["reason_layer"] = None
            return BbcryConfig(**self.start.config | fresh)
        if self.initial is None:
            return preset
        if self.initial.labels != labels or self.initial.config.get("detector_config"):
            raise CorpusError(f"`initial` must be one network with the labels {labels}. For others, there is --from")
        if reshaping := sorted(set(changes) & {*NETWORK_SETTINGS, "reason_layer"} - {"dropout"}):
            raise CorpusError(f"the `initial` model keeps its shape, so `model` can't change {reshaping[0]}")
        return BbcryConfig(**self.initial.config | fresh | changes)

    def save_settings(self, splits_name: str = "splits.json") -> None:
        """Records the recipe and which clips went where."""
        if PartialState().is_main_process:
            outputs = OutputFolder(self.folder)
            outputs.write("recipe.json", as_json(self.recipe.model_dump(mode="json")))
            parts = {name: [asdict(self.corpus.clips[i]) for i in ids] for name, ids in asdict(self.split).items()}
            outputs.write(splits_name, as_json({"format_version": 1} | parts))

    def training_clips(self, reasons: bool = True) -> list[int]:
        """`reasons=False` leaves out the clips that have one."""
        clips = self.corpus.clips
        usable = (
            index for index in self.split.train if clips[index].training_label != UNSURE and not clips[index].check
        )
        return [index for index in usable if self._is_wanted(clips[index], reasons)]

    def validation_clips(self, reasons: bool = True) -> list[int]:
        clips = self.corpus.clips
        labelled = (index for index in self.split.validation if clips[index].label != UNSURE)
        chosen = [index for index in labelled if self._is_wanted(clips[index], reasons)]
        return chosen[:: len(chosen) // MAX_VALIDATION_CLIPS + 1]

    def _is_wanted(self, clip: Clip, reasons: bool) -> bool:
        """A model that is adapted learns only reasons."""
        return reasons if clip.has_reason else self.start is None

    def windows(self, schedule: Schedule, clips: list[int], seed: int) -> WindowSet:
        if schedule.windows:
            recipe = self.recipe.drawing_for(schedule)
            return DrawnWindows(self.corpus, self.store, clips, recipe, schedule.windows, seed)
        return PlainWindows(self.corpus, self.store, clips)

    def examples(self, windows: WindowSet, features: bool) -> Examples:
        """`features` adds the output of the pretrained convolutions."""

        def front_end() -> nn.Module:
            model = self.convolutions()
            return Int8FrontEnd(model, windows) if self.recipe.int8_convolutions else model.network.front_end

        examples = Examples(windows, self.folder / "cache", self.precision)
        return examples.with_features(front_end, self.convolutions_key) if features else examples

    def convolutions(self) -> BbcryForAudioClassification:
        """The model whose front end a waveform student starts from. bbcry-v4 holds wav2vec2-base's, unchanged."""
        if source := self._waveform_source:
            return load_torch_model(source.folder)
        if self.fine_tunes_teacher:
            return self.pretrained()
        model = load_torch_model(SHIPPED / "bbcry-v4")
        model.network.front_end.max_frequency = self.config.max_frequency
        return model

    @cached_property
    def fine_tunes_teacher(self) -> bool:
        """Any other teacher stays frozen."""
        return has_base_layout(self.recipe.teacher.name)

    def pretrained(self) -> BbcryForAudioClassification:
        """The teacher before it is fine-tuned."""
        set_seed(self.recipe.seed)
        teacher = self.recipe.teacher
        changes = {"max_frequency": self.config.max_frequency, "dropout": teacher.dropout}
        return load_teacher(teacher.name, self.corpus.labels, teacher.layers, **changes)

    def stage_folder(self, name: str, *deciders: object) -> Path:
        """Named for all that decides a stage's weights, so that it is reused exactly when they would be the same."""
        settings = self.recipe.model_dump(include=DATA_SETTINGS)
        return (
            self.folder / "stages" / f"{name}-{fingerprint(self.store.key, self._backgrounds_key, settings, *deciders)}"
        )

    @cached_property
    def store(self) -> AudioStore:
        return AudioStore(self.corpus.clips, self.folder / "cache")

    @cached_property
    def convolutions_key(self) -> str:
        source = self._waveform_source
        origin = source.digest if source else teacher_identity(self.recipe.teacher.name)
        return fingerprint(origin, self.config.max_frequency, self.recipe.int8_convolutions)

    @property
    def _waveform_source(self) -> Checkpoint | None:
        """The starting model, unless it hears a spectrogram: a wav2vec2 teacher could not use those frames."""
        return (self.start or self.initial) if self.config.front_end == "waveform" else None

    @cached_property
    def _backgrounds_key(self) -> str:
        return backgrounds_key(self.corpus, self.recipe)
