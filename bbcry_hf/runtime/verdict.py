"""What Bbcry concludes about one clip."""

from dataclasses import dataclass


@dataclass(slots=True)
class Verdict:
    path: str | None
    """The path as given, or None for an array."""
    duration_s: float
    crying: bool
    cry_probability: float
    reason: str | None
    """What the cry sounds like. None without a cry, when the model is unsure, or when its reasons are unproven."""
    reason_scores: dict[str, float]
    """Each reason's probability, given a cry."""
    reasons_proven: bool
    """Whether the model's reasons beat chance and the background control on infants that it never heard."""
    warnings: list[str]
    """What was wrong with a recording that could still be read in part."""
