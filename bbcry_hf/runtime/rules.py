"""What counts as an episode of crying. Light to import, so that the command line shows these very defaults."""

from dataclasses import dataclass

from ..errors import BbcryError


@dataclass(frozen=True)
class EpisodeRules:
    threshold: float | None = None
    """The cry probability that starts an episode; by default the model's own."""
    min_duration_s: float = 1.5
    max_pause_s: float = 5.0
    """Crying that resumes within this time is the same episode."""

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 < self.threshold < 1:
            raise BbcryError(f"the threshold must lie between 0 and 1, not {self.threshold}")
        if not (self.min_duration_s >= 0 and self.max_pause_s >= 0):
            raise BbcryError("an episode's minimum length and longest pause can't be negative")
