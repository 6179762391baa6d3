"""A model's thresholds: what its scores must be for a cry, and for a reason to be named."""

import math
from dataclasses import dataclass
from typing import Self

from .checkpoint import Checkpoint

CLEAR_MARGIN = 1.0  # log-odds above the threshold: what is barely a cry may be a cat, and gets no reason


@dataclass(frozen=True)
class Decision:
    threshold: float
    reasons: list[str]
    reason_thresholds: dict[str, float]
    reasons_proven: bool
    pooled_windows: int

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        config = checkpoint.config
        return cls(
            config["cry_threshold"],
            checkpoint.reasons,
            config["reason_thresholds"],
            checkpoint.reasons_proven,
            config["pooled_windows"],
        )

    def is_crying(self, logits: list[float]) -> bool:
        return cry_probability(logits[0]) >= self.threshold

    def is_borderline(self, probability: float) -> bool:
        """Whether a cry probability is close to the threshold, on either side."""
        limit = log_odds(self.threshold)
        return cry_probability(CLEAR_MARGIN - limit) < probability < cry_probability(-CLEAR_MARGIN - limit)

    def reason_scores(self, logits: list[float]) -> dict[str, float]:
        return dict(zip(self.reasons, map(math.exp, logits[1:]), strict=True))

    def reason(self, logits: list[float]) -> str | None:
        """The likeliest reason for a cry with these pooled logits, if the cry is clear and the model sure."""
        if not self.reasons_proven or -logits[0] < log_odds(self.threshold) + CLEAR_MARGIN:
            return None
        scores = self.reason_scores(logits)
        best = max(scores, key=scores.__getitem__)
        return best if scores[best] >= self.reason_thresholds.get(best, 0.5) else None


def cry_probability(against_cry: float) -> float:
    return 1 / (1 + math.exp(min(against_cry, 700)))


def log_odds(probability: float) -> float:
    return math.log(probability / (1 - probability))
