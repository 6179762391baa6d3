"""Trains edge's window network with and without a teacher, over seeds: compare_teachers.py DATA OUT

The teacher is bbcry-edge's own, which has trained many times as long. Figures are on validation and `tune` audio.
"""

import sys
from functools import partial
from itertools import product
from pathlib import Path

from sklearn.metrics import roc_auc_score

from bbcry_hf.corpora import read_corpus, split_clips
from bbcry_hf.evaluation.clip_scores import score_clips, torch_classifier
from bbcry_hf.evaluation.conditions import Conditions, under
from bbcry_hf.evaluation.heard import without_repeats
from bbcry_hf.evaluation.intervals import column
from bbcry_hf.names import NO_CRY, UNSURE
from bbcry_hf.training.recipe import read_recipe
from bbcry_hf.training.run import Run
from bbcry_hf.training.stages import train_student

SEEDS, WINDOWS, MAX_FALSE_POSITIVES = (1, 2), 48_000, 0.05
WAYS = {"labels alone": {}, "distilled": {"method": "logits", "teachers": ["bbcry-edge"], "hard_label_weight": 0.05}}


def main(data: str, out: str) -> None:
    corpus, shipped = read_corpus(data), read_recipe(Path(__file__).parent / "recipes/bbcry-edge.toml")
    drawn = split_clips(corpus.clips, shipped.validation, shipped.test, shipped.seed)
    split, _ = without_repeats(corpus.clips, drawn, True)
    clips = [clip for index in split.validation if (clip := corpus.clips[index]).label != UNSURE]
    is_cry, conditions = column(clips, "label") != NO_CRY, Conditions(corpus, clips)
    conditions.rooms = [room.load() for room in corpus.rooms if not room.check]
    for seed, (way, changes) in product(SEEDS, WAYS.items()):
        stage = shipped.stages[0].model_copy(update={"windows": WINDOWS, "batch_size": 64} | changes)
        run = Run(corpus, split, shipped.model_copy(update={"seed": seed, "stages": [stage]}), Path(out))
        student = torch_classifier(train_student(run))
        clean, noisy = (
            roc_auc_score(is_cry, -score_clips(student, clips, audio)[:, 0], max_fpr=MAX_FALSE_POSITIVES)
            for audio in (None, under(partial(conditions.noisy_room, 0), clips))
        )
        print(f"Seed {seed}, {way}: partial AUC {clean:.3f} clean, {noisy:.3f} in a room at 0 dB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
