"""The open audio that the shipped models learn from: a folder with `clips.csv`, and perhaps `more.csv`."""

import csv
from collections import defaultdict
from pathlib import Path

from ..names import NO_CRY, SOME_CRY, UNSURE
from .corpus import Clip, Corpus

CLIP_TABLES = ("clips.csv", "more.csv")
TRUSTED_REASONS = "corvin"  # elsewhere a reason is a parent's guess
YAMNET_NO_CRY, YAMNET_CRY = 0.2, 0.8


def is_open_audio(path: Path) -> bool:
    if path.name != "clips.csv" or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.readline().startswith(b"path,label,kind,group,corpus,use,")


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def yamnet_scores(path: Path, column: str = "baby_cry") -> dict[str, float]:
    """YAMNet's score by clip, from a table that may not be there."""
    return {str(path.parent / row["path"]): float(row[column]) for row in read_table(path)} if path.exists() else {}


def clean_yamnet_scores(folder: Path) -> dict[str, float]:
    return yamnet_scores(folder / "yamnet.csv") | yamnet_scores(folder / "more.csv", "yamnet")


def read_rows(folder: Path) -> list[dict[str, str]]:
    return [row for name in CLIP_TABLES if (folder / name).exists() for row in read_table(folder / name)]


def read_open_audio(folder: Path) -> Corpus:
    yamnet = yamnet_scores(folder / "yamnet.csv")
    clips: list[Clip] = []
    rooms: list[Clip] = []
    licences, repos = defaultdict(set), defaultdict(set)
    for row in read_rows(folder):
        if row["use"] == "copy":
            continue
        path = str(folder / row["path"])
        clip = Clip(
            path,
            row["kind"] if row["corpus"] == TRUSTED_REASONS else row["label"],
            row["group"],
            row["kind"],
            row["corpus"],
            check=row["use"] == "check",
            tune=row["use"] == "tune",
            model_label=model_label(row["kind"], yamnet.get(path)) if row["label"] == UNSURE else None,
        )
        (rooms if row["label"] == "room" else clips).append(clip)
        if row["use"] == "train":
            licences[clip.source].add(row["licence"])
            repos[clip.source].add(row["repo"])
    credits = [
        f"{source} ({'; '.join(sorted(licences[source]))}), from {', '.join(sorted(repos[source]))}"
        for source in sorted(licences)
    ]
    return Corpus("open audio", clips, "the column 'group'", rooms=rooms, credits=credits, tables=folder)


def model_label(kind: str, yamnet: float | None) -> str | None:
    """A label for a raw upload, where YAMNet is sure and the corpus's cleaners don't contradict it."""
    if yamnet is not None and kind == "rejected" and yamnet < YAMNET_NO_CRY:
        return NO_CRY
    if yamnet is not None and kind == "unreviewed" and yamnet > YAMNET_CRY:
        return SOME_CRY
    return None
