"""Episodes as CSV, Audacity labels, Praat TextGrids and the HTML diary."""

import csv
import io
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from ..errors import BbcryError
from ..files import encoded
from ..output_folder import OutputFolder
from ..reporting import wording
from ..reporting.rendering import render
from ..runtime.tracking import Episode
from ..text import printable, span
from .night import Night

FORMULA_STARTS = ("=", "+", "-", "@")
MAX_NAME_BYTES = 200  # file systems allow 255, and endings and numbers are added


def label(episode: Episode) -> str:
    return printable(f"cry. {wording.notice(episode.reason)}" if episode.reason else "cry")


def spreadsheet_text(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text


def as_csv(nights: Sequence[Night]) -> str:
    buffer = io.StringIO()
    buffer.write("\ufeff")  # without it, Excel misreads accents
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["path", "start_s", "end_s", "cry_probability", "reason", "start_time", "notice"])
    for night in nights:
        for episode in night.episodes:
            moment = night.moment(episode.start_s)
            writer.writerow(
                [
                    spreadsheet_text(night.title),
                    round(episode.start_s, 3),
                    round(episode.end_s, 3),
                    episode.cry_probability,
                    spreadsheet_text(episode.reason or ""),
                    moment.isoformat(timespec="seconds") if moment else "",
                    spreadsheet_text(wording.notice(episode.reason)) if episode.reason else "",
                ]
            )
    return buffer.getvalue()


def tiers(night: Night) -> dict[str, list[tuple[float, float, str]]]:
    return {
        "crying": [(episode.start_s, episode.end_s, label(episode)) for episode in night.episodes],
        "unheard": [(start_s, end_s, "not heard") for start_s, end_s in night.unheard if end_s > start_s],
    }


def as_audacity_labels(night: Night) -> str:
    marks = sorted(mark for tier in tiers(night).values() for mark in tier)
    return "".join(f"{start_s:.6f}\t{end_s:.6f}\t{text}\n" for start_s, end_s, text in marks)


def as_textgrid(night: Night) -> str:
    filled = {}
    for name, marks in tiers(night).items():
        # Praat wants a tier covered from end to end, and writes a quotation mark by doubling it.
        intervals, at_s = [], 0.0
        for start_s, end_s, text in marks:
            intervals += [(at_s, start_s, ""), (start_s, min(end_s, night.duration_s), text.replace('"', '""'))]
            at_s = end_s
        filled[name] = [
            interval for interval in (*intervals, (at_s, night.duration_s, "")) if interval[1] > interval[0]
        ]
    return render("episodes.TextGrid", duration_s=night.duration_s, tiers=filled)


def as_diary(nights: Sequence[Night]) -> str:
    return render("diary.html", nights=nights, span=span, likeness=wording.likeness, disclaimer=wording.DISCLAIMER)


def output_texts(nights: Sequence[Night]) -> dict[str, str]:
    """By file name: the diary and the CSV of all the nights, then each one's label files."""
    contents = {"diary.html": as_diary(nights), "episodes.csv": as_csv(nights)}
    taken: set[str] = set()
    for night in nights:
        name = free_name(night.title, taken)
        taken.add(name.casefold())
        contents |= {f"{name}.labels.txt": as_audacity_labels(night), f"{name}.TextGrid": as_textgrid(night)}
    return contents


def write_outputs(nights: Sequence[Night], folder: Path) -> list[Path]:
    """A file that fails costs none of the others."""
    outputs, written, failures = OutputFolder(folder), [], []
    for name, content in output_texts(nights).items():
        try:
            written.append(outputs.write(name, content))
        except BbcryError as error:
            failures.append(str(error))
    if failures:
        raise BbcryError("\n".join(failures))
    return written


def free_name(title: str, taken: set[str]) -> str:
    """Recordings in different folders may share a name."""
    name = encoded(printable(Path(title).name))[-MAX_NAME_BYTES:].decode(errors="ignore")
    candidates = (f"{name} ({number})" if number > 1 else name for number in count(1))
    return next(candidate for candidate in candidates if candidate.casefold() not in taken)
