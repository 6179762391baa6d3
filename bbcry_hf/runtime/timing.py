"""Times calls fairly."""

import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from ..audio import SAMPLE_RATE, WINDOW_SAMPLES
from .classifier import Classifier

WARM_UP_CALLS = 3  # TorchScript optimises over its first calls
WINDOW = np.random.default_rng(0).normal(0, 0.1, WINDOW_SAMPLES).astype(np.float32)


@contextmanager
def one_torch_thread() -> Iterator[None]:
    torch = sys.modules.get("torch")
    threads = torch.get_num_threads() if torch else None
    if torch:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        if torch:
            torch.set_num_threads(threads)


def median_seconds(
    calls: dict[str, Callable[[], object]], rounds: int = 5, round_s: float = 0.2, warm_up: bool = True
) -> dict[str, float]:
    """Each call's median time. They take turns, so that a busy moment on the machine slows them alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    with one_torch_thread():
        for call in calls.values():
            for _ in range(WARM_UP_CALLS * warm_up):
                call()
        for _ in range(rounds):
            for name, call in calls.items():
                deadline = time.perf_counter() + round_s
                while (start := time.perf_counter()) < deadline:
                    call()
                    times[name].append(time.perf_counter() - start)
    return {name: statistics.median(values) for name, values in times.items()}


def window_call(classifier: Classifier) -> Callable[[], object]:
    return lambda: classifier.classify(WINDOW, SAMPLE_RATE)


def window_seconds(classifier: Classifier) -> float:
    return median_seconds({"window": window_call(classifier)}, rounds=1, round_s=0.5)["window"]
