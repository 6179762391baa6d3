"""Cuts a clip into overlapping windows, and lays their frames out on the clip's own time again."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .configuration_bbcry import CONTEXT_SAMPLES, HOP_SAMPLES, WINDOW_SAMPLES


def window_starts(samples: int) -> list[int]:
    """Every 0.5 s, and one more that ends with the clip."""
    last = max(samples - WINDOW_SAMPLES, 0)
    return [*range(0, last, HOP_SAMPLES), last]


def cut_windows(clip: Tensor) -> list[Tensor]:
    """Views of 1 s. A shorter clip is padded with its mean."""
    if len(clip) < WINDOW_SAMPLES:
        return [torch.cat([clip, clip.mean().expand(WINDOW_SAMPLES - len(clip))])]
    return [clip[start : start + WINDOW_SAMPLES] for start in window_starts(len(clip))]


def cut_context(clip: Tensor, start: int) -> Tensor:
    """The 4 s that end with the window at `start`, with zeros for the time before the clip."""
    heard = clip[: start + WINDOW_SAMPLES][-CONTEXT_SAMPLES:]
    return F.pad(heard, (CONTEXT_SAMPLES - len(heard), 0))


class Timeline:
    """Each frame of a clip comes from the window whose middle is nearest, where it has most context.

    Args:
        samples: The clip's length.
        frames: How many frames a window has.
        frame_samples: How far apart they are.
    """

    def __init__(self, samples: int, frames: int, frame_samples: int) -> None:
        self.length = max(frames + (samples - WINDOW_SAMPLES) // frame_samples, 1)
        self._firsts = (torch.tensor(window_starts(samples)) / frame_samples).round().long()
        middles, times = self._firsts + (frames - 1) / 2, torch.arange(self.length)
        self._window = torch.bucketize(times, (middles[:-1] + middles[1:]) / 2)
        self._frame = (times - self._firsts[self._window]).clamp(0, frames - 1)

    def states(self, by_window: Tensor) -> Tensor:
        """(windows, frames, size) to (length, size)."""
        return by_window[self._window, self._frame]

    def attention(self, by_window: Tensor) -> Tensor:
        """(windows, heads, frames, frames) to (heads, length, length). A frame attends only within its window."""
        rows = by_window[self._window, :, self._frame].transpose(0, 1)  # (heads, length, frames)
        columns = (self._firsts[self._window, None] + torch.arange(rows.shape[2])).clamp(max=self.length - 1)
        weights = rows.new_zeros(len(rows), self.length, self.length)
        return weights.scatter_add(2, columns.to(rows.device).expand_as(rows), rows)


def padded_stack(tensors: list[Tensor]) -> Tensor:
    """Stacks tensors whose last two sizes may differ, with zeros after the shorter ones."""
    rows, columns = (max(tensor.shape[axis] for tensor in tensors) for axis in (-2, -1))
    return torch.stack([F.pad(each, (0, columns - each.shape[-1], 0, rows - each.shape[-2])) for each in tensors])
