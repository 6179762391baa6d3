"""Reads the stretches that are marked in Audacity labels, Praat TextGrids and ELAN files."""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from ..errors import CorpusError, needs_extra
from .labels import normal_label
from .manifest import read_text

# Where tiers have these in their names, the others are taken to hold notes or words.
LABEL_TIERS = re.compile("cry|cries|label|class|reason|sound|event|unheard", re.IGNORECASE)
AUDACITY_LINE = re.compile(r"(-?\d+(?:[.,]\d*)?)[\t ]+(-?\d+(?:[.,]\d*)?)(?:[\t ]+(.*))?")


class Mark(NamedTuple):
    start_s: float
    end_s: float
    label: str


def read_marks(path: Path) -> list[Mark]:
    """In order of time. Points, which have no length, are left out."""
    marks = [
        Mark(max(start_s, 0), end_s, short(text)) for start_s, end_s, text in READERS[path.suffix.casefold()](path)
    ]
    return sorted(mark for mark in marks if mark.end_s > mark.start_s)


def short(text: str) -> str:
    """Release 0.1 wrote a sentence about the reason after `cry.`"""
    return normal_label(re.sub(r"^cry\. .*", "cry", text.strip()))


def is_audacity_text(path: Path) -> bool:
    """Notes and transcripts lie beside recordings too."""
    return bool(AUDACITY_LINE.fullmatch(read_text(path).strip().partition("\n")[0].strip()))


def read_audacity(path: Path) -> list[Mark]:
    marks = []
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if line.strip() and not line.startswith("\\"):  # such a line holds the frequencies of the label above it
            match = AUDACITY_LINE.fullmatch(line.strip())
            if not match:
                raise CorpusError(f"{path}, line {number}: it is not a start, an end and a label")
            start_s, end_s = (float(time.replace(",", ".")) for time in match.group(1, 2))
            if end_s < start_s or (end_s > start_s and not match[3]):
                raise CorpusError(f"{path}, line {number}: the label has no text, or ends before it starts")
            marks.append(Mark(start_s, end_s, match[3] or ""))
    return marks


def read_textgrid(path: Path) -> list[Mark]:
    with needs_extra("train"):
        from praatio import textgrid
        from praatio.utilities.errors import PraatioException

    with tempfile.TemporaryDirectory() as folder:  # Praat also saves Latin-1, which praatio does not read
        copy = Path(folder, "copy.TextGrid")
        copy.write_text(read_text(path).replace("\r\n", "\n"), encoding="utf-8")
        try:
            grid = textgrid.openTextgrid(str(copy), False, reportingMode="silence", duplicateNamesMode="rename")
        except (PraatioException, ValueError, IndexError, AttributeError) as error:
            raise CorpusError(f"{path} can't be read as a TextGrid; in Praat, use 'Save as text file'") from error
    intervals = (tier for tier in grid.tiers if tier.tierType == "IntervalTier")
    return from_tiers({tier.name: [Mark(*entry) for entry in tier.entries] for tier in intervals})


def read_elan(path: Path) -> list[Mark]:
    """Its times count from where the recording was lined up, which need not be its start."""
    with needs_extra("train"):
        from pympi import Eaf

    try:
        document = Eaf(str(path), suppress_version_warning=True)
        origin_ms = int(document.media_descriptors[0].get("TIME_ORIGIN") or 0) if document.media_descriptors else 0
        tiers = {
            name: [
                Mark((start_ms + origin_ms) / 1000, (end_ms + origin_ms) / 1000, text or "")
                for start_ms, end_ms, text, *_ in document.get_annotation_data_for_tier(name)
                if None not in (start_ms, end_ms)
            ]
            for name in document.get_tier_names()
        }
    except Exception as error:  # pympi raises nothing narrower
        raise CorpusError(f"{path} can't be read as an ELAN file") from error
    return from_tiers(tiers)


def from_tiers(tiers: dict[str, list[Mark]]) -> list[Mark]:
    chosen = [name for name in tiers if LABEL_TIERS.search(name)] or list(tiers)
    return [mark for name in chosen for mark in tiers[name] if mark.label.strip()]


READERS = {".txt": read_audacity, ".textgrid": read_textgrid, ".eaf": read_elan}
