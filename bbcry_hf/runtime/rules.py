"""What counts as an episode of crying. Light to import, so that the command line shows these very defaults."""

from dataclasses import dataclass

from ..errors import BbcryError


@dataclass(frozen=True)
class EpisodeRules:
    """When crying becomes an episode, and when it ends.

    Args:
        threshold: The cry probability that starts an episode, between 0 and 1. By default, the model's own.
        min_duration_s: Crying that is shorter than this many seconds is ignored. By default, 1.5.
        max_pause_s: Crying that resumes within this many seconds is the same episode. By default, 5.

    Raises:
        BbcryError: A value is out of range.
    """

    threshold: float | None = None
    min_duration_s: float = 1.5
    max_pause_s: float = 5.0

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 < self.threshold < 1:
            raise BbcryError(f"the threshold must lie between 0 and 1, not {self.threshold}")
        if not (self.min_duration_s >= 0 and self.max_pause_s >= 0):
            raise BbcryError("an episode's minimum length and longest pause can't be negative")
