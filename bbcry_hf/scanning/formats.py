"""Episodes as CSV, Audacity labels, Praat TextGrids and the HTML diary."""

import csv
import io
import os
import shlex
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from itertools import count
from pathlib import Path
from urllib.parse import quote

from ..audio.start_time import CLOCK_UNSET_BEFORE
from ..files import encoded
from ..names import NOT_HEARD, SOME_CRY
from ..reporting import wording
from ..reporting.rendering import render
from ..text import printable, span
from .night import Night, night_of

FORMULA_STARTS = ("=", "+", "-", "@")
MAX_NAME_BYTES = 200  # file systems allow 255, and endings and numbers are added


def spreadsheet_text(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text


def as_csv(nights: Sequence[Night]) -> str:
    buffer = io.StringIO()
    buffer.write("\ufeff")  # without it, Excel misreads accents
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["path", "start_s", "end_s", "cry_probability", "reason", "start_time", "notice", "label", "clip"])
    for night in nights:
        for recording in [night] if night.files is None else night.files:
            for episode in recording.episodes:
                moment = recording.moment(episode.start_s)
                writer.writerow(
                    [
                        spreadsheet_text(recording.title),
                        round(episode.start_s, 3),
                        round(episode.end_s, 3),
                        episode.cry_probability,
                        spreadsheet_text(episode.reason or ""),
                        moment.isoformat(timespec="seconds") if moment else "",
                        spreadsheet_text(wording.notice(episode.reason)) if episode.reason else "",
                        SOME_CRY,
                        spreadsheet_text(night.clips.get(night.clip_key(episode), "")),
                    ]
                )
    return buffer.getvalue()


def tiers(night: Night) -> dict[str, list[tuple[float, float, str]]]:
    """The labels are short, to be corrected and trained on. So they name no reason, which is only a model's guess."""
    return {
        "crying": [(episode.start_s, episode.end_s, SOME_CRY) for episode in night.episodes],
        "unheard": [(start_s, end_s, NOT_HEARD) for start_s, end_s in night.unheard if end_s > start_s],
    }


def as_audacity_labels(night: Night) -> str:
    marks = sorted(mark for tier in tiers(night).values() for mark in tier)
    return "".join(f"{start_s:.6f}\t{end_s:.6f}\t{text}\n" for start_s, end_s, text in marks)


def as_textgrid(night: Night) -> str:
    filled = {}
    for name, marks in tiers(night).items():
        # Praat wants a tier covered from end to end.
        intervals, at_s = [], 0.0
        for start_s, end_s, text in marks:
            intervals += [(at_s, start_s, ""), (start_s, min(end_s, night.duration_s), text)]
            at_s = end_s
        filled[name] = [
            interval for interval in (*intervals, (at_s, night.duration_s, "")) if interval[1] > interval[0]
        ]
    return render("episodes.TextGrid", duration_s=night.duration_s, tiers=filled)


def as_diary(nights: Sequence[Night], folder: Path = Path()) -> str:
    """The latest night first, then the trend, then the rest. Links to clips lead from `folder`."""
    by_date: dict[date, list[Night]] = defaultdict(list)
    for night in nights:
        if start := night.moment(0):
            by_date[night_of(start)].append(night)

    def link(clip: str) -> str:
        try:
            return "./" + quote(os.fsencode(Path(os.path.relpath(clip, folder)).as_posix()))
        except ValueError:  # on another drive
            return Path(clip).absolute().as_uri()

    return render(
        "diary.html",
        dated=sorted(by_date.items(), reverse=True),
        undated=[night for night in nights if not night.start],
        link=link,
        quoted=shlex.quote,
        first_true_year=CLOCK_UNSET_BEFORE,
        span=span,
        likeness=wording.likeness,
        disclaimer=wording.DISCLAIMER,
    )


def label_texts(night: Night, name: str) -> dict[str, str]:
    return {f"{name}.labels.txt": as_audacity_labels(night), f"{name}.TextGrid": as_textgrid(night)}


def output_texts(night: Night) -> dict[str, str]:
    """One recording's files, by name."""
    texts = {"diary.html": as_diary([night]), "episodes.csv": as_csv([night])}
    return texts | label_texts(night, free_name(night.title, set()))


def free_name(title: str, taken: set[str]) -> str:
    """Recordings in different folders may share a name."""
    name = encoded(printable(Path(title).name))[-MAX_NAME_BYTES:].decode(errors="ignore")
    candidates = (f"{name} ({number})" if number > 1 else name for number in count(1))
    return next(candidate for candidate in candidates if candidate.casefold() not in taken)
