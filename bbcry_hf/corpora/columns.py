"""Which columns of a table hold the audio, the label, the group and the times, and what a row's cells say."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from ..names import NO_CRY, SOME_CRY
from .corpus import EACH_FILE, WHOLE_FILES
from .labels import normal_label, normal_name

PATHS = ("path", "file", "filename", "file_name", "filepath", "file_path", "audio", "audio_path", "audio_filepath")
LABELS = ("label", "labels", "class", "category")
YES_OR_NO_LABELS = ("cry", "crying", "is_cry", "is_crying")
YES_OR_NO = dict.fromkeys(("1", "1.0", "true", "yes", "y"), SOME_CRY) | dict.fromkeys(
    ("0", "0.0", "false", "no", "n"), NO_CRY
)
# The widest first: where a table has both, keeping recordings apart would not keep infants apart.
GROUP_WORDS = ("group", "infant", "baby", "child", "speaker", "subject", "participant", "patient", "recording")
GROUPS = tuple(word + ending for word in GROUP_WORDS for ending in ("", "_id", "id"))
SESSIONS, PARTS = ("day", "date", "session", "session_id"), ("split", "set", "subset", "partition")
TIME_WORDS = {
    "start": "start|onset|begin|beginning|from|tmin|xmin",
    "end": "end|stop|to|tmax|xmax",
    "offset": "offset",
    "duration": "duration|dur|length",
}
UNITS_S = {"(?:s|secs?|seconds?)?": 1.0, "ms|msecs?|millis(?:econds?)?": 0.001, "mins?|minutes?": 60.0}
UNIT_NAMES = {1.0: "seconds", 0.001: "milliseconds", 60.0: "minutes"}
COUNTED_UNITS = "samples?|frames?|idx|index"
BLANKS = {"", "-", "na", "n/a", "#n/a", "nan", "null"}


class TimeColumn(NamedTuple):
    name: str
    unit_s: float


@dataclass(frozen=True)
class Columns:
    path: str
    label: str
    group: str | None
    times: dict[str, TimeColumn]
    """By their part: `start`, `end` and `duration`."""
    session: str | None = None
    part: str | None = None

    @classmethod
    def find(cls, header: Sequence[str]) -> Self | None:
        """None if the header names no audio or no label. Raises `ValueError` if it is ambiguous."""
        path, label = first_of(PATHS, header), first_of(LABELS + YES_OR_NO_LABELS, header)
        if path is None or label is None:
            return None
        return cls(
            path,
            label,
            first_of(GROUPS, header),
            time_columns(header),
            first_of(SESSIONS, header),
            first_of(PARTS, header),
        )

    def read_label(self, cell: str) -> str:
        label = normal_label(cell)
        return YES_OR_NO.get(label, label) if plain(self.label) in YES_OR_NO_LABELS else label

    def read_times(self, row: Mapping[str, str]) -> tuple[float, float | None]:
        """A row's start and end in seconds. Raises `ValueError` if they make no sense."""
        values = {part: parse_seconds(row.get(column.name, ""), column.unit_s) for part, column in self.times.items()}
        start_s, end_s, duration_s = values.get("start") or 0.0, values.get("end"), values.get("duration")
        if duration_s is not None:
            end_s = start_s + duration_s
        if end_s is not None and end_s <= start_s:
            raise ValueError(f"its end ({end_s:g} s) is not after its start ({start_s:g} s)")
        return start_s, end_s

    def check_repeats(self, rows: Sequence[Mapping[str, str]]) -> None:
        """Rows that differ, of one file, are stretches of it: the table must then say where they start or end."""
        if self.times.keys() & {"start", "end"}:
            return
        seen: dict[str, Mapping[str, str]] = {}
        for row in rows:
            earlier = seen.setdefault(row[self.path], row)
            if differing := [name for name in row if name and row[name] != earlier.get(name)]:
                raise ValueError(
                    f"{row[self.path]} has several rows, which differ in {', '.join(differing)}. "
                    "If they are stretches of it, name the columns with their times 'start' and 'end'"
                )

    @property
    def group_source(self) -> str:
        return f"the column '{self.group}'" if self.group else EACH_FILE

    @property
    def time_source(self) -> str:
        parts = [f"{part} in '{name}' ({UNIT_NAMES[unit_s]})" for part, (name, unit_s) in self.times.items()]
        return ", ".join(parts) or WHOLE_FILES


def plain(name: str) -> str:
    """`Begin Time (s)` as `begin_time_s`."""
    return re.sub(r"[\W_]+", "_", normal_name(name)).strip("_")


def first_of(wanted: Sequence[str], header: Sequence[str]) -> str | None:
    for name in wanted:
        found = [column for column in header if plain(column) == name]
        if len(found) > 1:
            raise ValueError(f"it has more than one '{name}' column")
        if found:
            return found[0]
    return None


def time_columns(header: Sequence[str]) -> dict[str, TimeColumn]:
    found = defaultdict(list)
    for name in header:
        for part, words in TIME_WORDS.items():
            if match := re.fullmatch(
                rf"(?:(?:t|time|segment|event|clip|cry)_?)?(?:{words})_?(?:time)?_?(?:in_)?(\w*)", plain(name)
            ):
                if re.fullmatch(COUNTED_UNITS, match[1]):
                    found[f"counted {part}"].append(TimeColumn(name, 0.0))
                found[part] += [
                    TimeColumn(name, unit_s) for unit, unit_s in UNITS_S.items() if re.fullmatch(unit, match[1])
                ]
    times = {part: only_column(part, found[part], found[f"counted {part}"]) for part in TIME_WORDS}
    start, end, offset, duration = times.values()
    # An offset ends what an onset began, but is where a duration starts.
    if start:
        end = end or offset
    elif offset and (end or duration):
        start = offset
    elif offset:
        raise ValueError(f"'{offset.name}' could be where a clip starts or ends; call it 'start' or 'end'")
    parts = {"start": start, "end": end} if end else {"start": start, "duration": duration}
    return {part: column for part, column in parts.items() if column}


def only_column(part: str, timed: list[TimeColumn], counted: list[TimeColumn]) -> TimeColumn | None:
    if counted and not timed and part != "duration":
        raise ValueError(f"'{counted[0].name}' counts samples or frames; give that time in seconds")
    exact = [column for column in timed if plain(column.name) in (part, f"{part}_s")]
    if len(exact or timed) > 1:
        names = " and ".join(f"'{column.name}'" for column in exact or timed)
        raise ValueError(f"it has more than one '{part}' column: {names}")
    return next(iter(exact or timed), None)


def parse_seconds(text: str, unit_s: float = 1.0) -> float | None:
    """A number with a point or a comma, or h:mm:ss."""
    if text.casefold() in BLANKS:
        return None
    text = unicodedata.normalize("NFKC", text)
    if match := re.fullmatch(r"(\d{1,3}([., ])\d{3})(?!\2)([.,]\d+)", text):  # with decimals, thousands are no riddle
        text = match[1].replace(match[2], "") + match[3]
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError(
            f"{text!r} could be thousands or decimals; write {text.replace(',', '')} or {text.replace(',', '.')}"
        )
    if match := re.fullmatch(r"(?:(\d+):([0-5]\d):)?(\d*[.,]?\d+(?:[eE][+-]?\d{1,2})?) ?s?", text):
        hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
        return 3600 * hours + 60 * minutes + seconds * (unit_s if match[1] is None else 1)
    raise ValueError(f"{text!r} is not a time; write seconds (90.5) or h:mm:ss (0:01:30.5)")
