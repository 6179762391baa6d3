"""Classifies many files, on several cores when there are enough of them to pay for it."""

import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence
from functools import cache, partial

from ..errors import AudioError
from .checkpoint import checkpoint_path
from .classifier import Classifier, load
from .verdict import Verdict

MIN_FILES_PER_PROCESS, FILES_PER_TASK = 32, 8


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def shared_classifier(folder: str, threads: int | None) -> Classifier:
    """Each process loads a model once."""
    return load(folder, threads)


def classify_files(
    paths: Sequence[str], model: str, threads: int | None = None
) -> Iterator[tuple[str, Verdict | AudioError]]:
    """Each path, in order, with its verdict or what is wrong with it. `threads` bounds the cores in use."""
    folder = checkpoint_path(model)
    processes = min(threads or usable_cores(), len(paths) // MIN_FILES_PER_PROCESS)
    if processes < 2:
        yield from zip(paths, map(partial(classify_file, folder, threads), paths), strict=True)
        return
    shared_classifier(folder, 1)  # a bad model fails here, once, and forked workers inherit a good one
    # Processes, since decoding holds the interpreter's lock. Only this one answers Ctrl-C.
    with multiprocessing.Pool(processes, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        yield from zip(paths, pool.imap(partial(classify_file, folder, 1), paths, FILES_PER_TASK), strict=True)


def classify_file(folder: str, threads: int | None, path: str) -> Verdict | AudioError:
    try:
        return shared_classifier(folder, threads).classify(path)
    except AudioError as error:
        return error
