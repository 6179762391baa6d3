"""Hard listening conditions, made only of rooms and sounds that training never had."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from ..audio import SAMPLE_RATE, Samples, load_audio
from ..augment import CODECS, effects, synthetic, through_codec
from ..augment.augmenter import pick
from ..corpora.corpus import Clip, Corpus, load_clips
from ..corpora.open_audio import read_table
from ..names import NO_CRY

Condition = Callable[[Samples, np.random.Generator], Samples]

SNRS_DB = (20, 10, 5, 0, -5, -10)
CONDITION_SNR_DB = 5
TEST_SEED = 1 << 40  # no training run uses it, so the synthetic rooms and noises differ too
MAX_BACKGROUNDS = 64


class Conditions:
    """Each condition by name. Rooms and noises are the corpus's `check` ones, or else unseen or synthetic ones."""

    def __init__(self, corpus: Corpus, unseen: Sequence[Clip]) -> None:
        rng = np.random.default_rng(TEST_SEED)
        quiet = [clip for clip in unseen if clip.label == NO_CRY]
        ambience = [clip for clip in quiet if clip.check and clip.kind == "ambience"]
        self.rooms = [room.load() for room in corpus.rooms if room.check] or [synthetic.room(rng) for _ in range(8)]
        self.machines = [synthetic.noise_machine(10 * SAMPLE_RATE, rng) for _ in range(8)]
        self.hums = [synthetic.hum(SAMPLE_RATE, rng) for _ in range(8)]
        self.noises = some_of(ambience or quiet) or self.machines
        self.talk = some_of([clip for clip in quiet if clip.kind.endswith("speech")])
        self.music = some_of([clip for clip in quiet if clip.kind == "music"])

    def all(self) -> dict[str, Condition]:
        snr = f"at {CONDITION_SNR_DB} dB"
        conditions: dict[str, Condition] = {
            "clean": lambda audio, _: audio,
            "room": self.room,
            f"noise {snr}": partial(self.over, self.noises, CONDITION_SNR_DB),
            f"white-noise machine {snr}": partial(self.over, self.machines, CONDITION_SNR_DB),
            f"hum {snr}": partial(self.over, self.hums, CONDITION_SNR_DB),
            "gain 20 dB too high": lambda audio, _: effects.overdriven(audio, 20),
            "gain so low that 5 bits are left": lambda audio, _: effects.quantised(audio, 5),
            "cheap microphone": lambda audio, rng: effects.filtered(audio, rng, 6, cheap=True),
            **{codec: partial(self.coded, codec) for codec in CODECS},
        }
        if self.talk:
            conditions[f"a parent talking {snr}"] = partial(self.over, self.talk, CONDITION_SNR_DB)
            conditions[f"television {snr}"] = self.television
        return conditions

    def room(self, audio: Samples, rng: np.random.Generator) -> Samples:
        return effects.reverberate(audio, pick(self.rooms, rng))

    def over(self, sounds: Sequence[Samples], snr_db: float, audio: Samples, rng: np.random.Generator) -> Samples:
        return effects.mix(audio, stretch_of(sounds, len(audio), rng), snr_db)

    def noisy_room(self, snr_db: float, audio: Samples, rng: np.random.Generator) -> Samples:
        return self.over(self.noises, snr_db, self.room(audio, rng), rng)

    def television(self, audio: Samples, rng: np.random.Generator) -> Samples:
        """Speech over music, from a small loudspeaker across the room."""
        programme = self.over(self.music or self.noises, 6, stretch_of(self.talk, len(audio), rng), rng)
        return effects.mix(audio, self.room(effects.filtered(programme, rng, 4, cheap=True), rng), CONDITION_SNR_DB)

    def coded(self, codec: str, audio: Samples, rng: np.random.Generator) -> Samples:
        return through_codec(audio, codec, rng)

    def room_and_amr(self, audio: Samples, rng: np.random.Generator) -> Samples:
        return self.coded("amr", self.room(audio, rng), rng)


def under(condition: Condition, clips: Sequence[Clip]) -> Iterator[Samples]:
    for number, audio in enumerate(load_clips(clips)):
        yield condition(audio, np.random.default_rng([TEST_SEED, number]))


def some_of(clips: Sequence[Clip]) -> list[Samples]:
    return list(load_clips(clips[:: len(clips) // MAX_BACKGROUNDS + 1]))


def stretch_of(sounds: Sequence[Samples], length: int, rng: np.random.Generator) -> Samples:
    sound = pick(sounds, rng)
    return effects.looped(sound, int(rng.integers(len(sound))), length)


def fixed_mixes(table: Path, clips: Sequence[Clip]) -> tuple[list[Clip], Iterator[Samples]]:
    """The clips that `noisy.csv` lists, and their mixes: in a room, at 0 dB SNR."""
    rows = {str(table.parent / row["path"]): row for row in read_table(table)}
    needed = {path: [table.parent / row[part] for part in ("room", "bed")] for path, row in rows.items()}
    listed = [clip for clip in clips if clip.path in rows and all(file.exists() for file in needed[clip.path])]
    load = cache(load_audio)

    def mixes() -> Iterator[Samples]:
        for clip, audio in zip(listed, load_clips(listed), strict=True):
            room, bed = map(load, needed[clip.path])
            parts = effects.reverberate(audio, room), effects.looped(bed, int(rows[clip.path]["bed_start"]), len(audio))
            mix = parts[0] / (parts[0].std() + 1e-12) + parts[1] / (parts[1].std() + 1e-12)
            yield mix * np.float32(0.7 / np.abs(mix).max())

    return listed, mixes()
