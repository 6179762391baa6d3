"""Long recordings with label files beside them, or the folder that `bbcry scan --out` filled, as a corpus."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from ..audio import SAMPLE_RATE, Recording, find_audio
from ..audio.discovery import is_recording
from ..errors import AudioError, CorpusError
from ..names import NOT_HEARD
from ..output_folder import OutputFolder, scanned_files
from ..spans import merged
from .corpus import EACH_FILE, MODEL_LABELLED_CAUTION, Annotated, Clip, Corpus
from .label_files import READERS, Mark, is_audacity_text, read_marks

UNLABELLED = "unlabelled"
MARGIN_S, PIECE_S, MAX_PIECES = 1.0, 10.0, 200  # of each recording's unlabelled time
ENDING = re.compile(r"([._ -]labels)?( \(\d+\))?\.\w+$")


def is_label_file(path: Path) -> bool:
    return path.suffix.casefold() in READERS and not path.name.startswith(".") and path.is_file()


def read_annotated(source: Path, with_unlabelled: bool) -> Corpus | None:
    """`source` is a label file or a folder. None if there is no label file."""
    by_recording = label_files_by_recording(source)
    if not by_recording:
        return None
    folders = {recording.parent for recording in by_recording}
    root = Path(os.path.commonpath(list(folders)))
    by_folder = len(folders) > 1 and root not in folders
    clips, annotated, cautions = [], {}, []
    for recording, versions in sorted(by_recording.items()):
        marks, is_unedited = agreed_marks(versions)
        group = recording.relative_to(root).parts[0].casefold() if by_folder else str(recording.relative_to(root))
        annotated[str(recording)] = Annotated(group, list(marks))
        marked = [mark for mark in marks if mark.label != NOT_HEARD]
        for start_s, end_s, label in [*marked, *(unlabelled_pieces(recording, marks) if with_unlabelled else ())]:
            clips.append(Clip(str(recording), label, group, start_s=start_s, end_s=end_s))
        if is_unedited:
            cautions = [MODEL_LABELLED_CAUTION]
    if source.is_dir() and (left_out := {*find_audio([source])} - {*annotated, str(source)}):
        cautions.append(f"{len(left_out)} recording(s) have no label file, and are left out.")
    clips.sort(key=lambda clip: (clip.path, clip.start_s))
    groups = "each recording's folder" if by_folder else EACH_FILE
    return Corpus(source.name, clips, groups, "the label files", cautions=cautions, annotated=annotated)


def label_files_by_recording(source: Path) -> dict[Path, list[Path]]:
    found, lonely, neighbours = defaultdict(list), [], cache(recordings_by_name)
    for file in [source] if source.is_file() else sorted(filter(is_label_file, source.rglob("*"))):
        is_text = file.suffix.casefold() == ".txt"
        if is_text and file.stat().st_size and not is_audacity_text(file):
            continue
        if recording := recording_of(file, neighbours(file.parent)):
            found[recording].append(file)
        elif file.stat().st_size:
            lonely.append(file)
    if lonely and (found or source.is_file()):  # otherwise it is a corpus of another kind, with some table of numbers
        raise CorpusError(f"{lonely[0]} has no recording beside it with the same name")
    return found


def recordings_by_name(folder: Path) -> dict[str, list[Path]]:
    """With and without their extension."""
    found = defaultdict(list)
    for path in filter(is_recording, sorted(folder.iterdir())):
        for name in (path.name, path.stem):
            found[name].append(path)
    return {**found, **{name: [path] for name, path in scanned_files(folder).items() if path.is_file()}}


def recording_of(file: Path, recordings: dict[str, list[Path]]) -> Path | None:
    names = (file.stem, file.stem.removesuffix(".labels"), ENDING.sub("", file.name))
    found = next((recordings[name] for name in names if name in recordings), [])
    if len(found) > 1:
        raise CorpusError(f"{file} could belong to {found[0].name} or {found[1].name}; put the whole name in its own")
    return found[0] if found else None


def agreed_marks(versions: Sequence[Path]) -> tuple[list[Mark], bool]:
    """A recording's marks, and whether they are still as `scan` wrote them. An edited file wins over the others."""
    edited = [path for path in versions if not OutputFolder(path.parent).is_unedited(path)]
    first, *others = edited or versions[-1:]
    marks = read_marks(first)
    for other in others:
        if rounded(read_marks(other)) != rounded(marks):
            raise CorpusError(f"{first} and {other.name} label one recording differently; keep one of them")
    return marks, not edited


def rounded(marks: list[Mark]) -> list[Mark]:
    return [Mark(round(start_s, 2), round(end_s, 2), label) for start_s, end_s, label in marks]


def unlabelled_pieces(recording: Path, marks: list[Mark]) -> Iterator[Mark]:
    try:
        length_s = sum(map(len, Recording(recording).blocks())) / SAMPLE_RATE
    except AudioError as error:
        raise CorpusError(f"{recording}: {error}") from error
    taken = merged((mark.start_s - MARGIN_S, mark.end_s + MARGIN_S) for mark in marks)
    edges = [0.0, *(min(edge, length_s) for span in taken for edge in span), length_s]
    pieces = [
        Mark(float(start_s), min(float(start_s) + PIECE_S, last), UNLABELLED)
        for first, last in zip(edges[::2], edges[1::2], strict=True)
        for start_s in np.arange(first, last - MARGIN_S, PIECE_S)
    ]
    yield from pieces[:: len(pieces) // MAX_PIECES + 1]
