"""Scans many recordings: in parallel, on this machine or a Dask cluster, and resumably."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import lru_cache, partial
from pathlib import Path

import msgspec

from .. import __version__
from ..errors import BbcryError, CheckpointError, needs_extra
from ..files import write_json
from ..names import SHIPPED_MODELS
from ..runtime.batch import for_each
from ..runtime.checkpoint import Checkpoint
from ..runtime.classifier import Classifier, load
from ..runtime.home import Home
from ..runtime.rules import EpisodeRules
from .night import Night
from .segments import scan_take
from .takes import Take

FORMAT_VERSION = 1


def scan_takes(
    takes: Sequence[Take],
    model: str,
    rules: EpisodeRules,
    home: Home | None = None,
    threads: int | None = None,
    memory: Path | None = None,
    scheduler: str | None = None,
) -> Iterator[tuple[Take, list[Night]]]:
    """Each take, in order, with what was heard in it. Finished ones are kept in `memory`, and reused."""
    checkpoint = Checkpoint.open(model)
    settings = [__version__, checkpoint.digest, checkpoint.config, checkpoint.reasons_proven, asdict(rules)]
    notes = [memory and note_path(memory, take, [*settings, msgspec.to_builtins(home)]) for take in takes]
    remembered = [read_note(note) if note else None for note in notes]
    waiting = [take for take, night in zip(takes, remembered, strict=True) if not night]
    folder = str(checkpoint.folder.absolute())
    if scheduler:  # a cluster's workers have their own copy of the shipped models
        fresh = on_cluster(waiting, model if model in SHIPPED_MODELS else folder, rules, home, scheduler)
    else:
        fresh = for_each(partial(scan_take, rules=rules), waiting, folder, threads, home, Take.size)
    for take, note, known in zip(takes, notes, remembered, strict=True):
        nights = [known] if known else next(fresh)
        first = nights[0]
        if note and not known and len(nights) == 1 and not any(night.error for night in (first, *(first.files or ()))):
            with suppress(BbcryError):  # the recording is then only scanned again
                write_json(note, {"format_version": FORMAT_VERSION} | msgspec.to_builtins(first))
        yield take, [as_given(night, take) for night in nights]
    next(fresh, None)  # lets the workers go


def as_given(night: Night, take: Take) -> Night:
    """With the paths as the user spelled them. A cluster and the notes have them whole."""
    spellings = {str(Path(segment.path).absolute()): segment.path for segment in take.segments}
    files = night.files and [replace(file, title=spellings.get(file.title, file.title)) for file in night.files]
    only = take.segments[0].path if len(take.segments) == 1 else None
    return replace(night, title=only or spellings.get(night.title, night.title), files=files)


def read_note(note: Path) -> Night | None:
    """None for a note that is missing or damaged, as by a power cut."""
    try:
        return msgspec.convert(json.loads(note.read_bytes()), Night)
    except (OSError, ValueError, msgspec.ValidationError):
        return None


def note_path(memory: Path, take: Take, settings: list[object]) -> Path | None:
    with suppress(OSError):  # the scan itself reports a file that is not there
        files = [
            (str(path.resolve()), status.st_size, status.st_mtime_ns)
            for path in (Path(segment.path) for segment in take.segments)
            for status in [path.stat()]
        ]
        identity = json.dumps([files, settings], sort_keys=True)
        return memory / f"{hashlib.sha256(identity.encode()).hexdigest()[:24]}.json"
    return None


def on_cluster(
    takes: Sequence[Take], model: str, rules: EpisodeRules, home: Home | None, scheduler: str
) -> Iterator[list[Night]]:
    with needs_extra("cluster"):
        from distributed import Client

    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise BbcryError(f"no Dask scheduler answers at {scheduler}") from error
    job = partial(scan_on_worker, model, Checkpoint.open(model).digest, msgspec.json.encode(home), rules)
    with client:
        for future in client.map(job, [take.absolute() for take in takes], pure=False):
            yield future.result()


def scan_on_worker(model: str, digest: str, home: bytes, rules: EpisodeRules, take: Take) -> list[Night]:
    return scan_take(worker_classifier(model, digest, json.dumps(Checkpoint.open(model).config), home), take, rules)


@lru_cache(maxsize=1)
def worker_classifier(model: str, digest: str, _config: str, home: bytes) -> Classifier:
    """Workers outlive a scan, so a model is known by its contents and not by its folder alone."""
    classifier = load(model, threads=1)
    if classifier.checkpoint.digest != digest:
        raise CheckpointError(f"a worker's {model} is not the same model as this machine's")
    return classifier.at_home(msgspec.json.decode(home, type=Home | None))
