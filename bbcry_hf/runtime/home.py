"""A home's one file: its threshold from `bbcry calibrate`, and its marks from `bbcry teach`. It holds no audio."""

import json
from pathlib import Path

import msgspec
import numpy as np

from ..audio import Samples
from ..errors import BbcryError
from ..files import backup_path, copy_file, write_json
from .checkpoint import Checkpoint

FORMAT_VERSION = 2  # version 1 had no marks, and always a threshold
MAX_BYTES = 32 << 20
REPLACED_WEIGHTS = {
    "4ac3e063b7d0f58afcbc363c8a4bc88b857deb96978aa415940ddc73d3e56d4a": "bbcry-edge",  # release 0.1
    "7722303aed3517b97d9ed6e241eb963ea0e18cf8566e73d2cd6f1f6b561306b1": "bbcry-edge",  # 0.2 without its context network
    "d1eead9c219e2b113f819980c78e0395a637ae47369238acdd72e3795f295d35": "bbcry-v4",  # release 0.1
    "b87100a43d8d5153cb5461a67667fa1bddcbd45b26c555b1c522f65f1aaef84b": "bbcry-v4",  # the same, by 0.2's digest
}
OUTDATED = "The calibration is for older weights, so the default threshold is in use: calibrate again."


class Mark(msgspec.Struct, frozen=True):
    """A recording that the user says is crying, or is not."""

    id: str
    crying: bool
    name: str
    time: str
    sounds: list[bytes]
    """For each episode in it, the mean embedding of its cry-like windows, in little-endian float16."""

    def vectors(self) -> list[Samples]:
        return [np.frombuffer(sound, "<f2").astype(np.float32) for sound in self.sounds]


class Home(msgspec.Struct, frozen=True, kw_only=True):
    digest: str
    threshold: float | None = None
    """None for the model's own."""
    recording_s: float | None = None
    false_alarms_per_night: float | None = None
    """In the recording that the threshold was set on."""
    missed: float | None = None
    """The share of the model's test cries that score below the threshold."""
    missed_by_default: float | None = None
    marks: list[Mark] = []
    format_version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 < self.threshold < 1:
            raise ValueError("the threshold is out of range")

    def save(self, path: Path) -> None:
        """An earlier file with another threshold, which its owner may have adjusted, is kept under a number."""
        if path.is_file():
            earlier = read_home(path)
            if (earlier.digest, earlier.threshold or self.threshold) != (self.digest, self.threshold):
                copy_file(path, backup_path(path))
        write_json(path, msgspec.to_builtins(self) | {"format_version": FORMAT_VERSION})


def read_home(path: Path) -> Home:
    try:
        with path.open("rb") as file:
            stored = json.loads(file.read(MAX_BYTES))
        if stored["format_version"] > FORMAT_VERSION:
            raise BbcryError(f"{path} has format {stored['format_version']}, which needs a newer Bbcry")
        return msgspec.convert(stored, Home, strict=False)
    except FileNotFoundError as error:
        raise BbcryError(f"there is no calibration {path}; `bbcry teach --out {path}` starts one") from error
    except (ValueError, KeyError, TypeError, msgspec.ValidationError) as error:
        raise BbcryError(f"{path} is damaged, or is not a calibration from `bbcry teach` or `calibrate`") from error


def home_for(checkpoint: Checkpoint, path: Path) -> Home | None:
    """None if it was made for weights that a release has since replaced: an upgrade must not stop a monitor."""
    home = read_home(path)
    if home.digest in checkpoint.digests:
        return home
    successor = REPLACED_WEIGHTS.get(home.digest)
    if successor and Checkpoint.open(successor).digest == checkpoint.digest:
        return None
    raise BbcryError(f"{path} was made for another model; calibrate again with this one, into another file")


def home_to_change(checkpoint: Checkpoint, path: Path) -> Home:
    """What is there, or else a new one."""
    return (home_for(checkpoint, path) if path.is_file() else None) or Home(digest=checkpoint.digest)
