"""A recipe on one split of a corpus: which clips serve for what, and the caches that its stages share."""

from dataclasses import asdict
from functools import cached_property
from pathlib import Path

from accelerate import PartialState
from transformers import set_seed

from ..corpora.corpus import Corpus
from ..corpora.splits import Split
from ..errors import CorpusError
from ..files import as_json
from ..modeling import BbcryConfig, BbcryForAudioClassification
from ..names import UNSURE
from ..output_folder import OutputFolder
from .examples import Examples, half_precision
from .recipe import Recipe, Schedule
from .sampling import DrawnWindows, PlainWindows, Windows, backgrounds_key
from .store import AudioStore, fingerprint
from .teacher import load_teacher, teacher_identity

MAX_VALIDATION_CLIPS = 300  # enough for the curves; calibration uses every clip
DATA_SETTINGS = {"seed", "augmentation", "emphasis", "mixed_precision"}


class Run:
    def __init__(self, corpus: Corpus, split: Split, recipe: Recipe, folder: Path) -> None:
        self.corpus, self.split, self.recipe, self.folder = corpus, split, recipe, folder
        self.config = BbcryConfig.from_preset(recipe.preset, corpus.labels, **recipe.model)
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
        return [index for index in usable if reasons or not clips[index].has_reason]

    def validation_clips(self, reasons: bool = True) -> list[int]:
        clips = self.corpus.clips
        labelled = (index for index in self.split.validation if clips[index].label != UNSURE)
        chosen = [index for index in labelled if reasons or not clips[index].has_reason]
        return chosen[:: len(chosen) // MAX_VALIDATION_CLIPS + 1]

    def windows(self, schedule: Schedule, clips: list[int], seed: int) -> Windows:
        if schedule.windows:
            recipe = self.recipe.drawing_for(schedule)
            return DrawnWindows(self.corpus, self.store, clips, recipe, schedule.windows, seed)
        return PlainWindows(self.corpus, self.store, clips)

    def examples(self, windows: Windows, features: bool) -> Examples:
        """`features` adds the output of the pretrained convolutions."""
        examples = Examples(windows, self.folder / "cache", self.precision)
        return examples.with_features(self.pretrained, self.convolutions_key) if features else examples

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
        return fingerprint(teacher_identity(self.recipe.teacher.name), self.config.max_frequency)

    @cached_property
    def _backgrounds_key(self) -> str:
        return backgrounds_key(self.corpus, self.recipe)
