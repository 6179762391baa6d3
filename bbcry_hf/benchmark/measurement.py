"""Times one job, in a fresh process or in this one."""

import subprocess
import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import BbcryError
from ..runtime.timing import median_seconds

# A child starts with its parent's peak memory, so a small process in between does the measuring.
MEASURE = (
    "import resource, subprocess, sys, time; start = time.perf_counter();"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
RSS_UNITS_PER_MB = 1e6 if sys.platform == "darwin" else 1e6 / 1024


@dataclass(frozen=True)
class Measurement:
    interface: str
    input: str
    seconds: float
    peak_mb: float | None = None


def process(interface: str, given: str, *command: object, runs: int = 1, stdin: Path | None = None) -> Measurement:
    """A fresh process, start-up included."""
    results = []
    for _ in range(runs):
        with stdin.open("rb") if stdin else nullcontext() as source:
            measured = [sys.executable, "-c", MEASURE, *map(str, command)]
            done = subprocess.run(measured, stdin=source, capture_output=True, text=True)
        if done.returncode:
            raise BbcryError(f"{interface} failed on {given}:\n{done.stderr}")
        results.append([float(value) for value in done.stdout.split()])
    seconds, peak = np.median(results, axis=0)
    return Measurement(interface, given, float(seconds), float(peak) / RSS_UNITS_PER_MB)


def call(interface: str, given: str, function: Callable[[], object], warm_up: bool) -> Measurement:
    """In this process, with the model already loaded."""
    return Measurement(interface, given, median_seconds({"": function}, rounds=1, warm_up=warm_up)[""])
