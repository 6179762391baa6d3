"""The schema of what `bbcry evaluate` measures, and of a checkpoint's `evidence.json`."""

from typing import Any

from msgspec import Struct, field


class Figure(Struct):
    """A value, its 95% interval over groups, and how much it rests on. A figure that is undefined is None."""

    value: float
    low: float
    high: float
    clips: int
    groups: int


class Ranking(Struct, kw_only=True, omit_defaults=True):
    """What needs no threshold, and so compares any two detectors."""

    cries: int
    other_sounds: int
    auc: Figure | None
    found_at_1_percent: Figure | None
    auc_against_rejected: Figure | None
    lookalikes_at_90_percent_found: dict[str, Figure | None] = field(default_factory=dict)


class Detection(Ranking, kw_only=True):
    threshold: float
    found: Figure | None
    false_positives: Figure | None
    calibration_error: Figure | None


class Classification(Struct, kw_only=True):
    accuracy: Figure
    balanced_accuracy: Figure
    macro_f1: Figure
    auc: Figure | None
    calibration_error: Figure
    recall: dict[str, Figure | None]
    confusion: list[list[int]]


class Reasons(Classification, kw_only=True):
    labels: list[str]
    controls: dict[str, Classification]
    proven: bool
    """Whether the evidence supports naming a reason to a parent."""
    doubts: list[str]
    """Why it does not."""


Answers = dict[str, dict[str, Figure | None]]
"""For each kind of cry, how often each answer is given."""


class Folds(Struct):
    count: int
    reasons: Reasons
    answers: Answers
    answers_through_room_and_amr: Answers


class TeacherResults(Struct, omit_defaults=True):
    detection: Ranking | None = None
    reasons: Classification | None = None


class Results(Struct, kw_only=True, omit_defaults=True):
    """One model on one set of test clips."""

    corpus: str
    clips: int
    groups: int
    cautions: list[str]
    detection: Detection
    cry_scores: list[float]
    leaky: bool = False
    """The split was random, so the same infants were trained and tested on."""
    left_out: dict[str, int] = field(default_factory=dict)
    """How many clips were not tested on, by cause."""
    answers: Answers | None = None
    reasons: Reasons | None = None
    yamnet: Ranking | None = None
    noisy: Detection | None = None
    yamnet_noisy: Ranking | None = None
    folds: Folds | None = None
    teacher: TeacherResults | None = None

    @property
    def deciding_reasons(self) -> Reasons | None:
        """Grouped folds test far more infants than the test split holds, so they have the say where they were run."""
        return self.folds.reasons if self.folds else self.reasons


class SplitSize(Struct):
    clips: int
    groups: int


class ExportCheck(Struct):
    format: str
    file: str
    bytes: int
    window_ms: float
    """One window a call, on one thread."""
    clips: int
    same_verdict: float
    largest_difference: float
    """From torch, in any label's probability on any clip."""


class Evidence(Results, kw_only=True):
    """A model's results on its own test split, and how it was made."""

    format_version: int
    digest: str
    parameters: int
    recipe: dict[str, Any]
    """The settings as they were written, for people. Its layout is the recipe's own."""
    credits: list[str]
    split: dict[str, SplitSize]
    exports: list[ExportCheck]
    seen_groups: str = ""
    run: str = ""
    base_model: str | None = None
    """The Hub's model that it descends from: its starting model's, or else its teacher."""

    def __post_init__(self) -> None:
        self.leaky |= self.recipe.get("split") == "random"  # the first release said so only here
        if self.base_model is None and "/" in (self.teacher_name or ""):
            self.base_model = self.teacher_name

    @property
    def teacher_name(self) -> str | None:
        return (self.recipe.get("teacher") or {}).get("name")

    @property
    def detector_name(self) -> str | None:
        return self.recipe.get("detector")
