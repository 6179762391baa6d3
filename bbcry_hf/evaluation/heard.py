"""The record of the audio that a model was trained or tuned on, which keeps that audio out of its tests."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np
from tqdm import tqdm

from ..audio import Samples
from ..corpora import Clip, Split
from ..corpora.corpus import load_clips
from ..errors import CheckpointError
from ..files import replacing
from ..names import SHIPPED_MODELS
from ..runtime.checkpoint import HEARD_NAME, Checkpoint
from .fingerprints import Fingerprints

FORMAT_VERSION = 1


@dataclass(frozen=True)
class HeardAudio:
    fingerprints: Fingerprints
    hashes: frozenset[int]
    """Of each clip's samples, for those too short to have a fingerprint."""

    @classmethod
    def of(cls, clips: Sequence[Clip]) -> Self:
        hashes = set()

        def hashed() -> Iterator[Samples]:
            for audio in tqdm(load_clips(clips), "Fingerprinting", len(clips), leave=False, disable=None):
                hashes.add(sample_hash(audio))
                yield audio

        return cls(Fingerprints.of(hashed()), frozenset(hashes))

    def __add__(self, other: HeardAudio) -> HeardAudio:
        if other.hashes <= self.hashes:
            return self
        codes = np.concatenate([self.fingerprints.codes, other.fingerprints.codes])
        return HeardAudio(Fingerprints(codes), self.hashes | other.hashes)

    def among(self, clips: Sequence[Clip]) -> list[bool]:
        """Whether each clip's sound was heard."""
        sounds = tqdm(load_clips(clips), "Looking for heard audio", len(clips), leave=False, disable=None)
        return [sample_hash(audio) in self.hashes or self.fingerprints.hold(audio) for audio in sounds]

    def save(self, folder: Path) -> None:
        codes, hashes = self.fingerprints.codes, np.array(sorted(self.hashes), np.uint64)
        digest = Checkpoint.open(folder).digest
        with replacing(folder / HEARD_NAME) as partial:
            np.savez_compressed(partial, format_version=FORMAT_VERSION, digest=digest, codes=codes, hashes=hashes)


def sample_hash(audio: Samples) -> int:
    return int.from_bytes(hashlib.sha256(audio.data).digest()[:8])


def read_heard(checkpoint: Checkpoint) -> HeardAudio | None:
    """None if there is no record for these weights. A published copy of a shipped model has the shipped one's."""
    for folder in (checkpoint.folder, *(Checkpoint.open(name).folder for name in SHIPPED_MODELS)):
        path = folder / HEARD_NAME
        if not path.exists():
            continue
        try:
            with np.load(path) as stored:
                if stored["format_version"] > FORMAT_VERSION:
                    raise CheckpointError(f"{path} has format {stored['format_version']}, which needs a newer Bbcry")
                if str(stored["digest"]) in checkpoint.digests:
                    return HeardAudio(Fingerprints(stored["codes"]), frozenset(stored["hashes"].tolist()))
        except (BadZipFile, EOFError, KeyError, ValueError) as error:
            raise CheckpointError(f"{path} is damaged") from error
    return None


def with_their_groups(clips: Sequence[Clip], heard: Sequence[bool]) -> list[bool]:
    """An infant that was heard in one clip is no stranger in its others."""
    groups = {clip.group for clip, was_heard in zip(clips, heard, strict=True) if was_heard}
    return [clip.group in groups for clip in clips]


def copies_across_parts(clips: Sequence[Clip]) -> list[str]:
    """The files whose sound another of the corpus's own splits holds too, however it was cut or saved."""
    names = sorted({clip.part for clip in clips}, key=lambda name: (not name.startswith("train"), name))
    training, *others = ([clip for clip in clips if clip.part == name] for name in names)
    record, found = HeardAudio.of(training), []
    for part in others:
        found += [clip.path for clip, heard in zip(part, record.among(part), strict=True) if heard]
        record += HeardAudio.of(part)
    return list(dict.fromkeys(found))


def without_repeats(clips: Sequence[Clip], split: Split, by_group: bool = True) -> tuple[Split, HeardAudio]:
    """The split less any audio that an earlier part of it holds, and the record of training and validation."""

    def unheard(part: list[int], record: HeardAudio) -> list[int]:
        chosen = [clips[index] for index in part]
        heard = with_their_groups(chosen, record.among(chosen)) if by_group else record.among(chosen)
        return [index for index, was_heard in zip(part, heard, strict=True) if not was_heard]

    record = HeardAudio.of([clips[index] for index in split.train])
    validation = unheard(split.validation, record)
    record += HeardAudio.of([clips[index] for index in validation])
    return Split(split.train, validation, unheard(split.test, record)), record
