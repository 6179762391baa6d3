"""Gathers the cries that a finished model carries, so that `bbcry teach` can tell what a mark would cost."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, cycle, islice, zip_longest

import numpy as np

from ..audio import SAMPLE_RATE, Windower
from ..augment import effects, synthetic
from ..augment.augmenter import pick
from ..corpora.corpus import Clip, Corpus, load_clips
from ..evaluation.conditions import some_of, stretch_of
from ..evaluation.scenes import trimmed
from ..names import NO_CRY, UNSURE
from ..runtime.classifier import Classifier
from ..runtime.known_cries import KnownCries

CRIES, MAX_REPEATS, SCENE_S, SNR_DB = 300, 3, 4, (5, 25)


def known_cries(classifier: Classifier, corpus: Corpus, clips: Sequence[Clip]) -> KnownCries | None:
    """From as many groups as there are, each in a room and over noise. `tune` and `check` audio is left out."""
    usable = [clip for clip in clips if not (clip.tune or clip.check)]
    by_group = defaultdict(list)
    for clip in usable:
        if clip.label not in (NO_CRY, UNSURE):
            by_group[clip.group].append(clip)
    dealt = [clip for clip in chain.from_iterable(zip_longest(*by_group.values())) if clip]
    if not dealt:
        return None
    rng, length = np.random.default_rng(0), SCENE_S * SAMPLE_RATE
    rooms = [room.load() for room in corpus.rooms if not room.check] or [synthetic.room(rng) for _ in range(8)]
    noises = some_of([clip for clip in usable if clip.kind == "ambience"])
    noises = noises or [synthetic.noise_machine(length, rng) for _ in range(8)]
    log_odds, vectors = [], []
    for cry in load_clips(list(islice(cycle(dealt), min(CRIES, MAX_REPEATS * len(dealt))))):
        heard = effects.reverberate(np.resize(trimmed(cry), length), pick(rooms, rng))
        windows = Windower().push(effects.mix(heard, stretch_of(noises, length, rng), rng.uniform(*SNR_DB)))
        odds = -classifier.backend.score(windows)[:, 0]
        strongest = np.argsort(odds)[-classifier.decision.pooled_windows :]
        log_odds.append(odds[strongest])
        vectors.append(classifier.backend.embed([windows[row] for row in strongest]))
    return KnownCries(np.stack(log_odds), np.stack(vectors))
