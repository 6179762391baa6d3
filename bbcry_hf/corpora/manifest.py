"""A CSV manifest, as people and spreadsheets save it: path, label, and optionally group, start and end."""

import csv
import io
import re
import unicodedata
from pathlib import Path

import charset_normalizer

from ..errors import CorpusError
from .corpus import Clip, Corpus

DELIMITERS = ",;\t|"
REQUIRED = ("path", "label")
ALIASES = {"file": "path", "filename": "path", "file_name": "path", "start_s": "start", "end_s": "end"}
# The widest first: where a table has both, keeping recordings apart would not keep infants apart.
GROUP_COLUMNS = ("group", "infant", "infant_id", "speaker", "speaker_id", "subject", "recording")
COLUMNS = (*REQUIRED, "group", "start", "end")
BLANKS = {"", "-", "na", "n/a", "#n/a", "nan", "null"}
MAX_BYTES = 256 << 20


def read_manifest(path: Path) -> Corpus:
    header, rows = read_rows(path)
    group = next((name for name in GROUP_COLUMNS if name in header), None)
    header = ["group" if name == group else name for name in header]
    if repeated := [name for name in COLUMNS if header.count(name) > 1]:
        raise CorpusError(f"{path} has more than one '{repeated[0]}' column")
    clips, problems = [], []
    for line, cells in rows:
        try:
            if any(cells[len(header) :]):
                raise ValueError("it has more cells than the header; quote a value that holds the delimiter")
            clips.append(parse_row(dict(zip(header, cells, strict=False)), path.parent, "group" in header))
        except ValueError as error:
            problems.append(f"line {line}: {error}")
    if problems:
        raise CorpusError(f"{path} can't be used:\n" + "\n".join(problems))
    clips.sort(key=lambda clip: (clip.path, clip.start_s))  # the order of rows must not change a split
    return Corpus(path.stem, clips, grouped="group" in header)


def read_rows(path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, found under any title rows, and the rows with something in them, by line number."""
    if path.stat().st_size > MAX_BYTES:
        raise CorpusError(f"{path} is larger than a manifest's limit of {MAX_BYTES >> 20} MB")
    text = charset_normalizer.from_bytes(
        path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(str(text or ""), newline=None), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = ((reader.line_num, [tidy(cell) for cell in cells]) for cells in reader)
            for _, first in rows:
                header = [ALIASES.get(cell.casefold(), cell.casefold()) for cell in first]
                if all(name in header for name in REQUIRED):
                    return header, [(line, cells) for line, cells in rows if any(cells) and cells != first]
        except csv.Error as error:
            raise CorpusError(f"{path}, line {reader.line_num}: {error}") from error
    raise CorpusError(f"{path} is not a CSV file with a header row that names 'path' and 'label'")


def tidy(cell: str) -> str:
    return re.sub("[\0\u200b\ufeff]", "", cell).strip()


def parse_row(row: dict[str, str], folder: Path, grouped: bool) -> Clip:
    for name in (*REQUIRED, *["group"] * grouped):
        if row.get(name, "").casefold() in BLANKS:
            raise ValueError(f"it has no {name}")
    start_s, end_s = parse_seconds(row.get("start", "")) or 0.0, parse_seconds(row.get("end", ""))
    if end_s is not None and end_s <= start_s:
        raise ValueError(f"its end ({end_s:g} s) is not after its start ({start_s:g} s)")
    path = find_file(folder, row["path"])
    # "Anna" and "anna " are one infant: told apart, they could land on both sides of a split.
    group = normal_name(row["group"]) if grouped else row["path"]
    return Clip(str(path), normal_label(row["label"]), group, start_s=start_s, end_s=end_s)


def find_file(folder: Path, text: str) -> Path:
    """The file, whether the manifest was written on Windows or macOS."""
    spellings = [text, *(unicodedata.normalize(form, text.replace("\\", "/")) for form in ("NFC", "NFD"))]
    return next((folder / spelling for spelling in spellings if (folder / spelling).exists()), folder / text)


def normal_name(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def normal_label(text: str) -> str:
    return re.sub(r"^no[ -]cry$", "no_cry", normal_name(text).rstrip("."))


def parse_seconds(text: str) -> float | None:
    """Seconds with a point or a comma, or h:mm:ss."""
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
        return 3600 * hours + 60 * minutes + seconds
    raise ValueError(f"{text!r} is not a time; write seconds (90.5) or h:mm:ss (0:01:30.5)")
