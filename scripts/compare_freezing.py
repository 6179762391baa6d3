"""Distils v4 with frozen and with trainable convolutions, over seeds: compare_freezing.py CORPUS OUT

The split and the teacher are those of `bbcry train CORPUS --out OUT`, and are reused if that has run.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.special import softmax

from bbcry_hf.corpora import read_corpus, split_clips
from bbcry_hf.evaluation.clip_scores import score_clips, torch_classifier
from bbcry_hf.evaluation.heard import without_repeats
from bbcry_hf.evaluation.reasons import classification_figures
from bbcry_hf.reporting.tables import decimal, percent
from bbcry_hf.study.study import compare
from bbcry_hf.training.recipe import read_recipe
from bbcry_hf.training.run import Run
from bbcry_hf.training.stages import train_student, train_teacher

SEEDS = (0, 1, 2)
TRAINABLE = "trainable, 6 epochs"
WAYS = {TRAINABLE: (False, 6), "frozen, 20 epochs": (True, 20)}


def main(data: str, out: str) -> None:
    corpus, plain = read_corpus(data), read_recipe(None)
    split, _ = without_repeats(corpus.clips, split_clips(corpus.clips, plain.validation, plain.test, plain.seed))
    teacher = train_teacher(Run(corpus, split, plain, Path(out)))
    parts = {part: [corpus.clips[index] for index in getattr(split, part)] for part in ("validation", "test")}
    scores = defaultdict(list)
    for seed in SEEDS:
        for way, (frozen, epochs) in WAYS.items():
            changes = [f"freeze_convolutions={str(frozen).lower()}", f"stages.epochs={epochs}"]
            recipe = read_recipe(None, [*changes, f"seed={seed}", f"teacher.name={teacher}"])
            student = torch_classifier(train_student(Run(corpus, split, recipe, Path(out))))
            for part, clips in parts.items():
                scores[part, way].append(softmax(score_clips(student, clips), axis=1))
                print(f"Seed {seed}, {way}, {part}: {summary(clips, corpus.labels, scores[part, way][-1])}", flush=True)
    for (part, way), rows in scores.items():
        gap = compare(parts[part], corpus.labels, np.concatenate(scores[part, TRAINABLE]), np.concatenate(rows))
        figures = summary(parts[part], corpus.labels, np.concatenate(rows))
        print(f"All seeds, {way}, {part}: {figures}; trainable gains {percent(gap['macro_f1_difference'])}")


def summary(clips: list, labels: list[str], probabilities: np.ndarray) -> str:
    figures = classification_figures(clips, labels, probabilities)
    return f"macro-F1 {percent(figures.macro_f1)}, AUC {decimal(figures.auc)}"


if __name__ == "__main__":
    main(*sys.argv[1:])
