"""Does one job on many files, on several cores when there is enough work to pay for it."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from functools import partial
from pathlib import Path

from ..errors import BbcryError
from .checkpoint import Checkpoint
from .classifier import Classifier, load
from .home import Home

type Job[Item, Result] = Callable[[Classifier, Item], Result]

FILES_PER_TASK, BYTES_PER_TASK = 32, 4_000_000
FORKS = sys.platform == "linux"  # elsewhere, forking is unsafe or missing

_worker_classifier: Classifier


def usable_cores() -> int:
    return os.process_cpu_count() or 1


def file_size(path: str) -> int:
    try:
        return Path(path).stat().st_size
    except OSError:  # the job itself reports a file that is not there
        return 0


def for_each[Item, Result](
    job: Job[Item, Result],
    items: Sequence[Item],
    model: str,
    threads: int | None,
    home: Home | None,
    size: Callable[[Item], int],
) -> Iterator[Result]:
    """The job's result for each item, in order. `threads` bounds the cores in use, and `size` gives an item's bytes."""
    if not items:
        return
    checkpoint, tasks = Checkpoint.open(model), into_tasks(items, size)
    processes = min(threads or usable_cores(), len(tasks))
    if processes < 2 or checkpoint.fastest_export is None:  # torch has its own threads, and CUDA can't be forked
        classifier = load(checkpoint.folder, threads).at_home(home)
        yield from (job(classifier, item) for item in items)
    else:
        yield from in_processes(job, tasks, load(checkpoint.folder, 1).at_home(home), processes)


def in_processes[Item, Result](
    job: Job[Item, Result], tasks: list[list[Item]], classifier: Classifier, processes: int
) -> Iterator[Result]:
    """Processes and not threads, since decoding holds the interpreter's lock."""
    from concurrent.futures import ProcessPoolExecutor  # slow to import, and one file needs none
    from multiprocessing import get_context

    context = get_context("fork" if FORKS else None)  # other workers spend a second on importing and loading again
    pool = ProcessPoolExecutor(processes, context, initializer=start_worker, initargs=(classifier,))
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


def into_tasks[Item](items: Sequence[Item], size: Callable[[Item], int]) -> list[list[Item]]:
    """Short clips travel together, and a long recording alone."""
    tasks: list[list[Item]] = []
    total = 0
    for item in items:
        if not tasks or len(tasks[-1]) >= FILES_PER_TASK or total >= BYTES_PER_TASK:
            tasks.append([])
            total = 0
        tasks[-1].append(item)
        total += size(item)
    return tasks


def run_task[Item, Result](job: Job[Item, Result], items: list[Item]) -> list[Result]:
    return [job(_worker_classifier, item) for item in items]
