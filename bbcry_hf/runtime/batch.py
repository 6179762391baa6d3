"""Does one job on many files, on several cores when there is enough work to pay for it."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from ..errors import AudioError, BbcryError
from .checkpoint import Checkpoint
from .classifier import Classifier, load

Result = TypeVar("Result")
Job = Callable[[Classifier, str], Result]

FILES_PER_TASK, BYTES_PER_TASK = 32, 4_000_000
CHECK_WORKERS_S = 1.0


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def shared_classifier(model: str, threads: int | None) -> Classifier:
    """Each process loads a model once."""
    return load(model, threads)


def for_each_file(
    job: Job[Result], paths: Sequence[str], model: str, threads: int | None = None
) -> Iterator[Result | AudioError]:
    """The job's result for each path, in order, or what is wrong with the file. `threads` bounds the cores in use."""
    checkpoint, tasks = Checkpoint.open(model), into_tasks(paths)
    folder, processes = str(checkpoint.folder.absolute()), min(threads or usable_cores(), len(tasks))
    if processes < 2 or checkpoint.fastest_export is None:  # torch has its own threads, and CUDA can't be forked
        yield from (run_job(job, folder, threads, path) for path in paths)
        return
    shared_classifier(folder, 1)  # a bad model fails here, once, and forked workers inherit a good one
    # Processes, since decoding holds the interpreter's lock. Only this one answers Ctrl-C.
    with multiprocessing.Pool(processes, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        workers, results = multiprocessing.active_children(), pool.imap(partial(run_task, job, folder), tasks)
        while True:
            try:
                yield from results.next(CHECK_WORKERS_S)
            except StopIteration:
                return
            except multiprocessing.TimeoutError:  # a pool would wait for a dead worker's task for ever
                if not all(worker.is_alive() for worker in workers):
                    raise BbcryError(
                        "a worker process was killed, perhaps for lack of memory; try --threads 1"
                    ) from None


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


def run_task(job: Job[Result], model: str, paths: list[str]) -> list[Result | AudioError]:
    return [run_job(job, model, 1, path) for path in paths]


def run_job(job: Job[Result], model: str, threads: int | None, path: str) -> Result | AudioError:
    try:
        return job(shared_classifier(model, threads), path)
    except AudioError as error:
        return error
