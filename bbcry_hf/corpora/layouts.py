"""Corpora that are recognised from their folders and file names."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path

from ..errors import CorpusError
from ..names import SOME_CRY
from .corpus import EACH_FILE, Clip, Corpus
from .labels import normal_label

SPLIT_FOLDERS = ("data", "train", "training", "val", "valid", "validation", "dev", "eval", "test", "testing")
CHILLANTO_NAME = re.compile(r"(?P<recording>\d{4})\d{6}")
CHILLANTO_CLASSES = ("asphyxia", "deaf", "hunger", "normal", "pain")
CORVIN_NAME = re.compile(r"(?P<infant>[A-Z]{3})_(?P<event>[BD])\d+")
CORVIN_EVENTS = {"B": "discomfort", "D": "pain"}
DONATEACRY_NAME = re.compile(r"(?P<upload>[0-9a-f-]{36}-\d.*-[a-z]{2})(\.\w+)+")
DONATEACRY_REASONS = {
    "hu": "hungry",
    "bu": "burping",
    "bp": "belly_pain",
    "dc": "discomfort",
    "ti": "tired",
    "lo": "lonely",
    "ch": "cold_hot",
    "sc": "scared",
}


def read_chillanto(folder: Path, files: list[Path]) -> Corpus | None:
    """The 1 s segments. The uncut recordings beside them are the same audio, and are left out."""
    clips = []
    for file in files:
        match, class_folder = CHILLANTO_NAME.fullmatch(file.stem), file.parent.name.casefold()
        label = next((name for name in CHILLANTO_CLASSES if name in class_folder), None)
        if match and label and not class_folder.startswith("full"):
            clips.append(Clip(str(file), label, f"recording-{match['recording']}"))
    return (
        Corpus("Baby Chillanto", clips, "the recording, in each name", credits=["Baby Chillanto (INAOE)"])
        if 2 * len(clips) > len(files)
        else None
    )


def read_corvin(folder: Path, files: list[Path]) -> Corpus | None:
    clips = [
        Clip(str(file), CORVIN_EVENTS[match["event"]], match["infant"])
        for file in files
        if (match := CORVIN_NAME.fullmatch(file.stem))
    ]
    credit = 'Corvin et al., "Pain cues override identity cues in baby cries" (MIT)'
    if len(clips) < len(files):
        return None
    return Corpus("Corvin", with_folder_labels(clips, folder), "the infant, in each name", credits=[credit])


def read_donateacry(folder: Path, files: list[Path]) -> Corpus | None:
    """Each upload once, as its raw file if that is there, under the reason that its parent gave."""
    uploads: dict[str, list[Path]] = {}
    for file in files:
        if not (match := DONATEACRY_NAME.fullmatch(file.name.casefold())):
            return None
        uploads.setdefault(match["upload"], []).append(file)
    clips = []
    for name, versions in uploads.items():
        file = min(versions, key=lambda version: version.suffix.casefold() == ".wav")
        clips.append(Clip(str(file), DONATEACRY_REASONS.get(name[-2:], SOME_CRY), name[:36]))  # "dk": don't know
    clips = with_folder_labels(clips, folder)
    return Corpus("Donate-a-Cry", clips, "the contributor, in each name", credits=["Donate-a-Cry (ODbL 1.0)"])


def with_folder_labels(clips: list[Clip], folder: Path) -> list[Clip]:
    """Where someone has sorted a public corpus into class folders, those count, and not the labels in its names."""
    places = [place_of(Path(clip.path), folder) for clip in clips]
    if any(len(parts) < 2 for parts in places):
        return clips
    names, groups = [parts[0].casefold() for parts in places], {clip.group.casefold() for clip in clips}
    if len(set(names)) < 2 or any(name in groups or name.startswith("donateacry") for name in names):
        return clips
    return [replace(clip, label=normal_label(name)) for clip, name in zip(clips, names, strict=True)]


def place_of(file: Path, folder: Path) -> tuple[str, ...]:
    """Its path below the corpus's folder, and below any `train`, `test` and like folders."""
    return tuple(dropwhile(is_split_folder, file.relative_to(folder).parts))


def is_split_folder(name: str) -> bool:
    return name.casefold() in SPLIT_FOLDERS


def part_of(file: str, folder: Path) -> str:
    """The corpus's own split that the file lies in, if any."""
    names = [name.casefold() for name in Path(file).relative_to(folder).parts[:-1]]
    return next((name for name in names if is_split_folder(name) and name != "data"), "")


def read_class_folders(folder: Path, files: list[Path]) -> Corpus:
    """`label/file`, or `label/group/file` when every file has a folder for its infant.

    A corpus's own `train` and `test` folders above these are merged: they may not keep infants apart.
    """
    places = {file: place_of(file, folder) for file in files}
    if stray := next((file for file, parts in places.items() if len(parts) < 2), None):
        raise CorpusError(
            f"{stray} has no label: put each recording in a folder named for its class, or give a manifest"
        )
    grouped = all(len(parts) > 2 for parts in places.values())
    clips = [
        Clip(str(file), normal_label(parts[0]), parts[1].casefold() if grouped else "/".join(parts))
        for file, parts in places.items()
    ]
    return Corpus(folder.resolve().name, clips, "the folder under each label's" if grouped else EACH_FILE)


LAYOUTS: tuple[Callable[[Path, list[Path]], Corpus | None], ...] = (
    read_chillanto,
    read_corvin,
    read_donateacry,
    read_class_folders,
)
