"""Does one job on many files, on several cores when there is enough work to pay for it."""

import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from ..errors import AudioError, BbcryError
from .checkpoint import Checkpoint
from .classifier import Classifier, load

Result = TypeVar("Result")
FileJob = Callable[[Classifier, str], Result]

FILES_PER_TASK, BYTES_PER_TASK = 32, 4_000_000

_worker_classifier: Classifier


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def for_each_file(
    job: FileJob[Result], paths: Sequence[str], model: str, threads: int | None = None
) -> Iterator[Result | AudioError]:
    """The job's result for each path, in order, or what is wrong with the file. `threads` bounds the cores in use."""
    if not paths:
        return
    checkpoint, tasks = Checkpoint.open(model), into_tasks(paths)
    processes = min(threads or usable_cores(), len(tasks))
    if processes < 2 or checkpoint.fastest_export is None:  # torch has its own threads, and CUDA can't be forked
        classifier = load(checkpoint.folder, threads)
        yield from (run_job(job, classifier, path) for path in paths)
    else:
        yield from in_processes(job, tasks, load(checkpoint.folder, 1), processes)


def in_processes(
    job: FileJob[Result], tasks: list[list[str]], classifier: Classifier, processes: int
) -> Iterator[Result | AudioError]:
    """Processes and not threads, since decoding holds the interpreter's lock."""
    from concurrent.futures import ProcessPoolExecutor  # slow to import, and one file needs none

    pool = ProcessPoolExecutor(processes, initializer=start_worker, initargs=(classifier,))
    try:
        for results in pool.map(partial(run_task, job), tasks):
            yield from results
    except BrokenExecutor:
        raise BbcryError("a worker process was killed, perhaps for lack of memory; try --threads 1") from None
    finally:
        pool.shutdown(cancel_futures=True)


def start_worker(classifier: Classifier) -> None:
    global _worker_classifier
    _worker_classifier = classifier
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, and without a traceback
    threading.Thread(target=end_with_parent, daemon=True).start()


def end_with_parent() -> None:
    """A pool's workers would otherwise outlive a parent that is killed."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def into_tasks(paths: Sequence[str]) -> list[list[str]]:
    """Short clips travel together, and a long recording alone."""
    tasks: list[list[str]] = []
    size = 0
    for path in paths:
        if not tasks or len(tasks[-1]) >= FILES_PER_TASK or size >= BYTES_PER_TASK:
            tasks.append([])
            size = 0
        tasks[-1].append(path)
        with suppress(OSError):  # the job itself reports a file that is not there
            size += Path(path).stat().st_size
    return tasks


def run_task(job: FileJob[Result], paths: list[str]) -> list[Result | AudioError]:
    return [run_job(job, _worker_classifier, path) for path in paths]


def run_job(job: FileJob[Result], classifier: Classifier, path: str) -> Result | AudioError:
    try:
        return job(classifier, path)
    except AudioError as error:
        return error
