"""A recipe on one split of a corpus: which clips serve for what, and the caches that its stages share."""

from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from accelerate import PartialState
from transformers import set_seed

from ..corpora.corpus import Clip, Corpus
from ..corpora.splits import Split
from ..errors import CorpusError
from ..files import as_json
from ..modeling import BbcryConfig, BbcryForAudioClassification
from ..names import UNSURE
from ..output_folder import OutputFolder
from ..runtime.backends import load_torch_model
from ..runtime.checkpoint import SHIPPED, Checkpoint
from .examples import Examples, half_precision
from .recipe import Recipe, Schedule
from .sampling import DrawnWindows, PlainWindows, Windows, backgrounds_key
from .store import AudioStore, fingerprint
from .teacher import has_base_layout, load_teacher, teacher_identity

MAX_VALIDATION_CLIPS = 300  # enough for the curves; calibration uses every clip
DATA_SETTINGS = {"seed", "augmentation", "emphasis", "mixed_precision"}


class Run:
    def __init__(self, corpus: Corpus, split: Split, recipe: Recipe, folder: Path) -> None:
        self.corpus, self.split, self.recipe, self.folder = corpus, split, recipe, folder
        self.start = Checkpoint.open(recipe.start) if recipe.start else None
        self.config = BbcryConfig.from_preset(recipe.preset, corpus.labels, **recipe.model)
        if self.start:
            names: dict[str, Any] = {"id2label": self.config.id2label, "label2id": self.config.label2id}
            fresh: dict[str, Any] = dict.fromkeys(
                ("detector_config", "context_config", "reason_thresholds", "reason_layer")
            )
            self.config = BbcryConfig(**self.start.config | names | fresh)
        self.precision = half_precision(recipe.mixed_precision)
        if len(corpus.labels) < 2:
            raise CorpusError(f"training needs at least two labels, and the corpus has only {corpus.labels}")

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

    def windows(self, schedule: Schedule, clips: list[int], seed: int) -> Windows:
        if schedule.windows:
            recipe = self.recipe.drawing_for(schedule)
            return DrawnWindows(self.corpus, self.store, clips, recipe, schedule.windows, seed)
        return PlainWindows(self.corpus, self.store, clips)

    def examples(self, windows: Windows, features: bool) -> Examples:
        """`features` adds the output of the pretrained convolutions."""
        examples = Examples(windows, self.folder / "cache", self.precision)
        return examples.with_features(self.convolutions, self.convolutions_key) if features else examples

    def convolutions(self) -> BbcryForAudioClassification:
        """The model whose front end a waveform student starts from. bbcry-v4 holds wav2vec2-base's, unchanged."""
        if self.start:
            return load_torch_model(self.start.folder)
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
        if self.start:
            return self.start.digest
        return fingerprint(teacher_identity(self.recipe.teacher.name), self.config.max_frequency)

    @cached_property
    def _backgrounds_key(self) -> str:
        return backgrounds_key(self.corpus, self.recipe)
