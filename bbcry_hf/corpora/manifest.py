"""A CSV manifest, as people and spreadsheets save it: path, label, and optionally group, start and end."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

import charset_normalizer

from ..errors import CorpusError
from ..output_folder import scanned_files
from .columns import BLANKS, Columns
from .corpus import MODEL_LABELLED_CAUTION, Clip, Corpus
from .labels import normal_label

DELIMITERS = ",;\t|"
MAX_BYTES = 256 << 20


def read_manifest(path: Path) -> Corpus:
    try:
        columns, header, lines = read_rows(path, Columns.find, "'path' and 'label'")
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
    cautions = [MODEL_LABELLED_CAUTION] if "cry_probability" in header else []
    return Corpus(path.stem, clips, columns.group_source, columns.time_source, cautions=cautions)


def read_rows[Found](
    path: Path, find: Callable[[list[str]], Found | None], wanted: str
) -> tuple[Found, list[str], dict[int, list[str]]]:
    """What `find` makes of the header, the header, found under any title rows, and the filled rows by line number."""
    text = read_text(path)
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = ((reader.line_num, [tidy(cell) for cell in cells]) for cells in reader)
            for _, header in rows:
                if columns := find(header):
                    return columns, header, {line: cells for line, cells in rows if any(cells) and cells != header}
        except csv.Error as error:
            raise CorpusError(f"{path}, line {reader.line_num}: {error}") from error
    raise CorpusError(f"{path} is not a CSV file with a header row that names {wanted}")


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise CorpusError(f"{path} is larger than a manifest's limit of {MAX_BYTES >> 20} MB")
    guess = charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    return str(guess.best() or "").removeprefix("\ufeff")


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
    part, session = (normal_label(row.get(name, "")) if name else "" for name in (columns.part, columns.session))
    return Clip(str(path), label, group, start_s=start_s, end_s=end_s, part=part, session=session)


def find_file(folder: Path, text: str) -> Path:
    """The file, whether the manifest was written on Windows or macOS."""
    spellings = [text, *(unicodedata.normalize(form, text.replace("\\", "/")) for form in ("NFC", "NFD"))]
    places = [folder / spelling for spelling in spellings]
    return next((place for place in places if place.exists()), None) or scanned_files(folder).get(text, folder / text)
