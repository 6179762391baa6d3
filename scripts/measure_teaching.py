"""Measures `bbcry teach` on audio that bbcry-edge never heard: measure_teaching.py DATA

Each home is one room and one ambience. Every clip is repeated there for 10 s, and scanned. For each kind of sound of
each source, three false alarms are marked; the others of that kind, and all the cries, are then scanned again.
"""

import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np

from bbcry_hf import BbcryError, load
from bbcry_hf.augment import effects
from bbcry_hf.corpora import Clip, read_corpus
from bbcry_hf.corpora.corpus import load_clips
from bbcry_hf.evaluation.conditions import TEST_SEED, Conditions, stretch_of
from bbcry_hf.evaluation.intervals import figure
from bbcry_hf.evaluation.scenes import repeated
from bbcry_hf.evaluation.unseen import unseen_clips
from bbcry_hf.names import NO_CRY, UNSURE
from bbcry_hf.reporting.tables import percent
from bbcry_hf.runtime.home import Home
from bbcry_hf.runtime.known_cries import KnownCries
from bbcry_hf.teaching.examining import Examined, examine
from bbcry_hf.teaching.marking import lessons_of, teach

HOMES, MARKS, DRAWS, SNR_DB = 3, 3, 3, (7, 18)
CLASSIFIER = load(threads=1)
KNOWN = KnownCries.of(CLASSIFIER.checkpoint)

Alarms = dict[str, list[Examined]]


def alarms_in_a_home(clips: list[Clip], conditions: Conditions, rng: np.random.Generator) -> tuple[Alarms, Alarms]:
    """The false ones by source and kind, and the true ones by infant."""
    room, ambience = (sounds[rng.integers(len(sounds))] for sounds in (conditions.rooms, conditions.noises))
    false, true = defaultdict(list), defaultdict(list)
    for clip, audio in zip(clips, load_clips([replace(clip, end_s=clip.start_s + 10) for clip in clips]), strict=True):
        sound = effects.reverberate(repeated(audio, rng), room)
        scene = effects.mix(sound, stretch_of([ambience], len(sound), rng), rng.uniform(*SNR_DB))
        heard = examine(CLASSIFIER, clip.path, [scene])
        if heard.episodes(CLASSIFIER, None, None):
            (false[f"{clip.source} {clip.kind}"] if clip.label == NO_CRY else true[clip.group]).append(heard)
    return false, true


def trial(alarms: list[Examined], cries: list[Examined]) -> tuple[float, float, float]:
    """Whether marking the first three was refused, and the shares of the other alarms and of the cries that go."""
    try:
        lessons = lessons_of(CLASSIFIER, KNOWN, teach(CLASSIFIER, Home(digest=""), alarms[:MARKS], []).home)
    except BbcryError:
        return 1, 0, 0
    removed, lost = (
        np.mean([not each.episodes(CLASSIFIER, lessons, None) for each in part]) for part in (alarms[MARKS:], cries)
    )
    return 0, removed, lost


def main(folder: str) -> None:
    corpus, rng = read_corpus(folder), np.random.default_rng(TEST_SEED)
    clips = [clip for clip in unseen_clips(CLASSIFIER.checkpoint, corpus.clips).clips if clip.label != UNSURE]
    conditions, trials = Conditions(corpus, clips), defaultdict(list)
    for _ in range(HOMES):
        false, true = alarms_in_a_home(clips, conditions, rng)
        cries = [cry for infant in true.values() for cry in infant]
        for title, sources in (("false alarms", false), ("one baby's cries, by mistake", true)):
            for name, alarms in sources.items():
                for _ in range(DRAWS if len(alarms) > MARKS else 0):
                    trials[title].append((name, *trial([alarms[i] for i in rng.permutation(len(alarms))], cries)))
    for title, rows in trials.items():
        names, *columns = map(np.array, zip(*rows, strict=True))
        refused, removed, lost = (percent(figure(np.mean, names, column)) for column in columns)
        print(f"Marking {title}, {len(set(names))} sources: refused {refused}, removed {removed}, cries lost {lost}")


if __name__ == "__main__":
    main(sys.argv[1])
