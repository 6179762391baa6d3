"""A diary's folder. It remembers every night that was put into it, so that nights add up."""

import hashlib
import json
import logging
import secrets
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ..errors import BbcryError
from ..files import write_json
from ..output_folder import RECORDINGS_NAME, OutputFolder, scanned_files
from ..text import printable
from .formats import as_csv, as_diary, free_name, label_texts, spreadsheet_text
from .night import Night
from .segments import SEAM_S, seconds_between

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
STORE_NAME = ".nights"
SAMPLED_BYTES = 1 << 16


class Entry(msgspec.Struct):
    night: Night
    series: str
    """What it came from: a file, a recorder or a monitor. A series can't overlap itself in time."""
    identity: str
    """What it is. The same again takes its place."""
    label_names: dict[str, str] = {}
    """The name that each recording's label files go by here."""
    format_version: int = FORMAT_VERSION


def file_entry(night: Night) -> Entry | None:
    """Known by its contents, since a recorder may write each night under one name. None if there is no such file."""
    path = Path(night.title)
    if night.error and not path.is_file():
        return None
    if not path.is_file():  # a pipe
        return Entry(night, "", secrets.token_hex())
    digest = hashlib.sha256(ascii((path.name, path.stat().st_size)).encode())
    try:
        with path.open("rb") as file:
            for share in (0, 0.25, 0.5, 0.75, 0.99):
                file.seek(int(share * path.stat().st_size))
                digest.update(file.read(SAMPLED_BYTES))
    except OSError:
        pass  # its night says so
    return Entry(night, str(path.resolve()), digest.hexdigest())


def timed_entry(night: Night, series: str) -> Entry:
    """For a recorder's segments, or a monitor's log. Two rooms may share a name and a start, but not their bouts."""
    first_bout = night.clip_key(night.episodes[0]) if night.episodes else ""
    return Entry(night, series, f"{night.title} {night.start.timestamp() if night.start else ''} {first_bout}")


class Diary:
    def __init__(self, folder: Path) -> None:
        self.folder, self._store = folder, folder / STORE_NAME
        self._store.mkdir(parents=True, exist_ok=True)
        self._entries = dict(self._read())
        self._unsaved: set[Path] = set()
        self._related: dict[str, list[Path]] = defaultdict(list)  # entries by series, and stored ones by identity
        for path, entry in self._entries.items():
            self._related[entry.series].append(path)
            self._related[entry.identity].append(path)
        self._gone: list[Path] = []

    @property
    def is_empty(self) -> bool:
        return not self._entries

    def add(self, entry: Entry) -> None:
        for path in {*self._related[entry.series], *self._related[entry.identity]} & self._entries.keys():
            old = self._entries[path]
            if is_same_recording(old, entry):
                if old.night.start and not entry.night.start:
                    entry.night.begin_at(old.night.start)
                entry.label_names |= old.label_names
                self._remove(path)
            elif old.series == entry.series and old.night.error:
                self._remove(path)
            elif old.series == entry.series and (rest := outside(old.night, entry.night)) is not None:
                self._remove(path)
                entry.label_names |= old.label_names
                for night in rest:
                    self._keep(Entry(night, old.series, timed_entry(night, "").identity, old.label_names))
        self._keep(entry)

    def write(self) -> Path:
        """Returns the page. A file that fails costs none of the others."""
        entries = sorted(self._entries.values(), key=lambda entry: order_of(entry.night))
        nights = [entry.night for entry in entries]
        texts = {"diary.html": as_diary(nights, self.folder), "episodes.csv": as_csv(nights)}
        taken = {name.casefold() for entry in entries for name in entry.label_names.values()}
        failures, outputs, written = [], OutputFolder(self.folder), []
        paths = scanned_files(self.folder)
        for path, entry in self._entries.items():
            if path in self._unsaved:
                for name, recording in name_labels(entry, taken).items():
                    texts |= label_texts(recording, name)
                    if (source := Path(recording.title)).is_file():
                        paths |= dict.fromkeys((spreadsheet_text(recording.title), name), source.absolute())
                write_json(path, msgspec.to_builtins(entry))
        if paths:  # so that the label files and the CSV can be read back as a corpus
            stored = {"format_version": FORMAT_VERSION, "paths": {name: str(path) for name, path in paths.items()}}
            write_json(self.folder / RECORDINGS_NAME, stored)
        for path in self._gone:  # only now that their successors are safe
            path.unlink(missing_ok=True)
        for name, text in texts.items():
            try:
                written.append(outputs.write(name, text))
            except BbcryError as error:
                failures.append(str(error))
        if failures:
            raise BbcryError("\n".join(failures))
        return written[0]

    def _keep(self, entry: Entry) -> None:
        # In its predecessor's file, so that a failed write never leaves both.
        path = self._gone.pop() if self._gone else self._store / f"{secrets.token_hex(8)}.json"
        self._entries[path] = entry
        self._unsaved.add(path)
        self._related[entry.series].append(path)

    def _remove(self, path: Path) -> None:
        del self._entries[path]
        self._gone.append(path)

    def _read(self) -> Iterator[tuple[Path, Entry]]:
        for path in sorted(self._store.glob("[!.]*.json")):
            try:
                stored = json.loads(path.read_bytes())
                if stored["format_version"] > FORMAT_VERSION:
                    raise BbcryError(f"the diary in {self.folder} needs a newer Bbcry")
                yield path, msgspec.convert(stored, Entry)
            except (ValueError, KeyError, TypeError, msgspec.ValidationError):
                logger.warning("%s", printable(f"{path} is damaged, so one night is missing from the diary"))


def is_same_recording(old: Entry, new: Entry) -> bool:
    """A copy in another folder is another recording, unless the first has gone, as when it was moved."""
    return old.identity == new.identity and (old.series == new.series or not Path(old.series).exists())


def outside(old: Night, new: Night) -> list[Night] | None:
    """What is left of `old` before and after `new`. None if they don't overlap."""
    if not (old.start and new.start):
        return None
    start_s = seconds_between(old.start, new.start)
    end_s = start_s + new.duration_s
    if min(end_s, old.duration_s) - max(start_s, 0) <= SEAM_S:
        return None
    return [old.cut(first, last) for first, last in ((0, start_s), (end_s, old.duration_s)) if last - first > SEAM_S]


def order_of(night: Night) -> tuple[bool, float, str]:
    return night.start is None, night.start.timestamp() if night.start else 0, night.title


def name_labels(entry: Entry, taken: set[str]) -> dict[str, Night]:
    """The recordings that get label files, by those files' name."""
    named = {}
    for recording in [entry.night] if entry.night.files is None else entry.night.files:
        if recording.duration_s and not recording.error:
            key = Path(recording.title).name if entry.night.files is None else str(recording.start)
            name = entry.label_names.setdefault(key, free_name(recording.title, taken))
            taken.add(name.casefold())
            named[name] = recording
    return named
