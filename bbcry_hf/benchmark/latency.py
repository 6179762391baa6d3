"""One window a call through the Python API, beside the paper's own deployment."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from transformers import Wav2Vec2Config, Wav2Vec2ForSequenceClassification

from ..export import torchscript
from ..reporting.tables import Table
from ..runtime.classifier import load
from ..runtime.timing import WINDOW, median_seconds, window_call

BASELINE = "baseline"


@dataclass(frozen=True)
class WindowTiming:
    model: str
    window_ms: float
    speedup: float


def baseline_call() -> Callable[[], object]:
    """The stock wav2vec2 classifier at v4's size, fp32, traced to TorchScript."""
    config = Wav2Vec2Config(hidden_size=384, intermediate_size=1536, num_hidden_layers=2)
    window = torch.from_numpy(WINDOW)[None]
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        traced = torchscript.trace(
            Wav2Vec2ForSequenceClassification(config).eval(), window, strict=False, check_trace=False
        )
    return torch.no_grad()(lambda: traced(window))


def time_windows(models: Sequence[str]) -> list[WindowTiming]:
    calls = {BASELINE: baseline_call()} | {model: window_call(load(model, threads=1)) for model in models}
    seconds = median_seconds(calls, rounds=10)
    return [WindowTiming(name, 1000 * value, seconds[BASELINE] / value) for name, value in seconds.items()]


def window_table(timings: Sequence[WindowTiming]) -> Table:
    return Table(
        "One 1 s window a call, one thread",
        ["", "median", "against the baseline"],
        [[timing.model, f"{timing.window_ms:.3f} ms", f"{timing.speedup:.1f}x"] for timing in timings],
        "The baseline is the stock wav2vec2 classifier at v4's size, fp32, traced to TorchScript.",
    )
