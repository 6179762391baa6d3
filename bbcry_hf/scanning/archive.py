"""Scans many recordings: in parallel, on this machine or a Dask cluster, and resumably."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from .. import __version__
from ..errors import AudioError, BbcryError, require_extra
from ..files import write_json
from ..names import SHIPPED_MODELS
from ..runtime.batch import Job, for_each_file, run_job
from ..runtime.checkpoint import Checkpoint
from ..runtime.rules import EpisodeRules
from .night import Night, scan


def scan_files(
    paths: Sequence[str],
    model: str,
    rules: EpisodeRules,
    threads: int | None = None,
    memory: Path | None = None,
    scheduler: str | None = None,
) -> Iterator[tuple[str, Night | AudioError]]:
    """Each path, in order, with its night or what is wrong with it. Finished ones are kept in `memory`, and reused."""
    checkpoint = Checkpoint.open(model)
    settings = [__version__, checkpoint.digest, checkpoint.config, checkpoint.reasons_proven, asdict(rules)]
    notes = {path: memory and note_path(memory, path, settings) for path in paths}
    waiting = [path for path, note in notes.items() if not (note and note.exists())]
    # Workers have their own working folder, and on a cluster their own copy of the shipped models.
    name = model if model in SHIPPED_MODELS else str(checkpoint.folder.absolute())
    job = partial(scan, rules=rules)
    fresh = on_cluster(job, waiting, name, scheduler) if scheduler else for_each_file(job, waiting, name, threads)
    unscanned = set(waiting)
    for path, note in notes.items():
        outcome = next(fresh) if path in unscanned or not note else Night.from_dict(json.loads(note.read_bytes()))
        if isinstance(outcome, Night):
            if note and path in unscanned:
                write_json(note, asdict(outcome))
            outcome = replace(outcome, title=path)
        yield path, outcome
    next(fresh, None)  # lets the workers go


def note_path(memory: Path, path: str, settings: list[object]) -> Path | None:
    with suppress(OSError):  # the scan itself reports a file that is not there
        status = Path(path).stat()
        identity = json.dumps([str(Path(path).resolve()), status.st_size, status.st_mtime_ns, settings], sort_keys=True)
        return memory / f"{hashlib.sha256(identity.encode()).hexdigest()[:24]}.json"
    return None


def on_cluster(job: Job[Night], paths: Sequence[str], model: str, scheduler: str) -> Iterator[Night | AudioError]:
    require_extra("cluster")
    import joblib
    from distributed import Client

    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise BbcryError(f"no Dask scheduler answers at {scheduler}") from error
    with client, joblib.parallel_config(backend="dask"):
        calls = (joblib.delayed(run_job)(job, model, 1, str(Path(path).absolute())) for path in paths)
        yield from joblib.Parallel(-1, return_as="generator")(calls)
