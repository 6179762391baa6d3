"""A CSV manifest, as people and spreadsheets save it: path, label, and optionally group, start and end."""

import csv
import io
import re
import unicodedata
from pathlib import Path

import charset_normalizer

from ..errors import CorpusError
from .columns import BLANKS, Columns
from .corpus import Clip, Corpus
from .labels import normal_label

DELIMITERS = ",;\t|"
MAX_BYTES = 256 << 20


def read_manifest(path: Path) -> Corpus:
    try:
        columns, header, lines = read_rows(path)
        rows = {line: dict(zip(header, cells, strict=False)) for line, cells in lines.items()}
        columns.check_repeats([row for row in rows.values() if row.get(columns.path)])
    except ValueError as error:
        raise CorpusError(f"{path} can't be used: {error}") from error
    clips, problems = [], []
    for line, row in rows.items():
        try:
            if any(lines[line][len(header) :]):
                raise ValueError("it has more cells than the header; quote a value that holds the delimiter")
            clips.append(parse_row(row, columns, path.parent))
        except ValueError as error:
            problems.append(f"line {line}: {error}")
    if problems:
        raise CorpusError(f"{path} can't be used:\n" + "\n".join(problems))
    clips.sort(key=lambda clip: (clip.path, clip.start_s))  # the order of rows must not change a split
    return Corpus(path.stem, clips, group_source=columns.group_source, time_source=columns.time_source)


def read_rows(path: Path) -> tuple[Columns, list[str], dict[int, list[str]]]:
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
            for _, header in rows:
                if columns := Columns.find(header):
                    return columns, header, {line: cells for line, cells in rows if any(cells) and cells != header}
        except csv.Error as error:
            raise CorpusError(f"{path}, line {reader.line_num}: {error}") from error
    raise CorpusError(f"{path} is not a CSV file with a header row that names 'path' and 'label'")


def tidy(cell: str) -> str:
    return re.sub("[\0\u200b\ufeff]", "", cell).strip()


def parse_row(row: dict[str, str], columns: Columns, folder: Path) -> Clip:
    for part, name in (("path", columns.path), ("label", columns.label), ("group", columns.group)):
        if name and row.get(name, "").casefold() in BLANKS:
            raise ValueError(f"it has no {part}")
    start_s, end_s = columns.read_times(row)
    # "Anna" and "anna." are one infant: told apart, they could land on both sides of a split.
    group = normal_label(row[columns.group]) if columns.group else row[columns.path]
    path, label = find_file(folder, row[columns.path]), columns.read_label(row[columns.label])
    return Clip(str(path), label, group, start_s=start_s, end_s=end_s)


def find_file(folder: Path, text: str) -> Path:
    """The file, whether the manifest was written on Windows or macOS."""
    spellings = [text, *(unicodedata.normalize(form, text.replace("\\", "/")) for form in ("NFC", "NFD"))]
    return next((folder / spelling for spelling in spellings if (folder / spelling).exists()), folder / text)
