"""What Bbcry concludes about one clip."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Verdict:
    """The answer of `Classifier.classify`.

    Attributes:
        path: The path as given, or None for an array.
        duration_s: How many seconds could be read.
        crying: Whether `cry_probability` reaches the model's threshold. False speaks only for what was heard.
        cry_probability: From 0 to 1.
        reason: What the cry sounds like. None without a cry, when the model is unsure, or when it has no evidence
            that it can tell.
        reason_scores: Each reason's probability, given a cry.
        reasons_proven: Whether the model's reasons beat chance and the background control on unseen infants.
        warnings: In words, all that could not be heard. Empty if everything was.
        unheard: The (start, end), in seconds, of each stretch that was lost or in which the microphone was dead.
    """

    path: str | None
    duration_s: float
    crying: bool
    cry_probability: float
    reason: str | None
    reason_scores: dict[str, float]
    reasons_proven: bool
    warnings: list[str]
    unheard: list[tuple[float, float]] = field(default_factory=list)
