"""Scans many recordings: in parallel, on this machine or a Dask cluster, and resumably."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import lru_cache, partial
from pathlib import Path

from .. import __version__
from ..errors import AudioError, BbcryError, CheckpointError, needs_extra
from ..files import write_json
from ..names import SHIPPED_MODELS
from ..runtime.batch import FileJob, for_each_file, run_job
from ..runtime.checkpoint import Checkpoint
from ..runtime.classifier import Classifier, load
from ..runtime.rules import EpisodeRules
from .night import Night, scan

FORMAT_VERSION = 1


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
    remembered = {path: night for path, note in notes.items() if note and (night := read_note(note))}
    waiting = [path for path in notes if path not in remembered]
    job, folder = partial(scan, rules=rules), str(checkpoint.folder.absolute())
    if scheduler:  # a cluster's workers have their own copy of the shipped models
        fresh = on_cluster(job, waiting, model if model in SHIPPED_MODELS else folder, scheduler)
    else:
        fresh = for_each_file(job, waiting, folder, threads)
    for path, note in notes.items():
        outcome = remembered.get(path) or next(fresh)
        if isinstance(outcome, Night):
            if note and path not in remembered:
                with suppress(BbcryError):  # the recording is then only scanned again
                    write_json(note, {"format_version": FORMAT_VERSION} | asdict(outcome))
            outcome = replace(outcome, title=path)
        yield path, outcome
    next(fresh, None)  # lets the workers go


def read_note(note: Path) -> Night | None:
    """None for a note that is missing or damaged, as by a power cut."""
    try:
        return Night.from_dict(json.loads(note.read_bytes()))
    except (OSError, ValueError, KeyError, TypeError):
        return None


def note_path(memory: Path, path: str, settings: list[object]) -> Path | None:
    with suppress(OSError):  # the scan itself reports a file that is not there
        status = Path(path).stat()
        identity = json.dumps([str(Path(path).resolve()), status.st_size, status.st_mtime_ns, settings], sort_keys=True)
        return memory / f"{hashlib.sha256(identity.encode()).hexdigest()[:24]}.json"
    return None


def on_cluster(job: FileJob[Night], paths: Sequence[str], model: str, scheduler: str) -> Iterator[Night | AudioError]:
    with needs_extra("cluster"):
        from distributed import Client

    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise BbcryError(f"no Dask scheduler answers at {scheduler}") from error
    digest = Checkpoint.open(model).digest
    with client:
        absolute = [str(Path(path).absolute()) for path in paths]
        for future in client.map(partial(run_on_worker, job, model, digest), absolute, pure=False):
            yield future.result()


def run_on_worker(job: FileJob[Night], model: str, digest: str, path: str) -> Night | AudioError:
    config = json.dumps(Checkpoint.open(model).config)
    return run_job(job, worker_classifier(model, digest, config), path)


@lru_cache(maxsize=1)
def worker_classifier(model: str, digest: str, _config: str) -> Classifier:
    """Workers outlive a scan, so a model is known by its contents and not by its folder alone."""
    classifier = load(model, threads=1)
    if classifier.checkpoint.digest != digest:
        raise CheckpointError(f"a worker's {model} is not the same model as this machine's")
    return classifier
