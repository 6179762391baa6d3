"""One clip's logits from those of its windows. Column 0 is the log-odds against a cry, and the rest are reasons."""

import torch
import torch.nn.functional as F
from torch import Tensor

RECENT_WINDOWS, STRONGEST_WINDOWS = 20, 6
NEAREST_PARTNER, FARTHEST_PARTNER = 3, 11  # windows: an episode lasts 1.5 s, and pauses for up to 5 s
QUIET = -6.0  # log-odds: no window counts as less of a cry than this, so that silence can't outvote a cry beside it
HYSTERESIS = 1.5  # log-odds below the threshold at which an episode still goes on
REASON_LENIENCY = 2.0  # log-odds: the breaths and whimpers around a cry tell of its reason too


def pool_windows(window_logits: Tensor, pooled_windows: int) -> Tensor:
    """(windows, labels) to (labels,).

    In a clip of up to 10.5 s, the most cry-like windows decide. In a longer one they would come from unrelated
    moments, so its score is the highest threshold at which it holds an episode of crying.
    Each window has a say in the reason as far as it is a cry.
    """
    odds, reasons = -window_logits[:, 0], window_logits[:, 1:]
    is_long = torch.ones_like(odds).sum() > RECENT_WINDOWS  # a tensor, so that an exported graph keeps both cases
    sustained = sustained_log_odds(odds)
    strongest = odds.sort(descending=True).values[:pooled_windows]
    clip_odds = torch.where(is_long, sustained.max(), strongest.mean())

    leads_to_episode = recent(sustained.flip(0)).max(1).values.flip(0)
    say = -F.softplus(-odds - REASON_LENIENCY) - is_long * F.softplus(-leads_to_episode - REASON_LENIENCY)
    return torch.cat([-clip_odds[None], (say.softmax(0)[:, None] * reasons).sum(0).log_softmax(0)])


def sustained_log_odds(odds: Tensor) -> Tensor:
    """For each window, the highest threshold at which an episode is under way there."""
    history = recent(odds.clamp(min=QUIET))
    level = history.topk(STRONGEST_WINDOWS).values.mean(1)
    partner = history[:, NEAREST_PARTNER : FARTHEST_PARTNER + 1].max(1).values
    return torch.minimum(level, torch.minimum(history[:, 0], partner) + HYSTERESIS)


def recent(values: Tensor) -> Tensor:
    """(windows,) to (windows, 20): column `age` holds the value that many windows earlier."""
    padded = F.pad(values, (RECENT_WINDOWS, 0), value=QUIET)
    return torch.stack([padded[RECENT_WINDOWS - age : -age or None] for age in range(RECENT_WINDOWS)], dim=1)
