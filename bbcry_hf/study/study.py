"""Runs the experiments over one split or several folds, and gathers their figures."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from accelerate import PartialState
from msgspec import to_builtins

from ..corpora import Clip, Corpus, fold_splits, split_clips
from ..corpora.audit import audit_corpus
from ..errors import BbcryError, CorpusError
from ..evaluation.heard import without_repeats
from ..evaluation.intervals import by_group_and_seed, sure_figure
from ..evaluation.measure import cautions
from ..evaluation.metrics import confusion_matrix, macro_f1
from ..evaluation.reasons import classification_figures, control_figures
from ..files import as_json
from ..output_folder import write_output
from ..reporting.results import left_out_sentence
from ..training.recipe import Recipe
from ..training.run import Run
from ..training.teacher import has_base_layout
from .experiments import SMALLEST, UNCACHED, SplitScorer, describe_models, train_models
from .presentation import report_page

FORMAT_VERSION = 1
PROPOSED, RIVALS = "adaptive KD", ("normal KD", "logits-only KD", "student alone")


def run_study(
    corpus: Corpus, recipe: Recipe, folder: Path, folds: int | None = None, uncached: bool = False, seeds: int = 1
) -> dict[str, Any] | None:
    """Writes `report.html` and `results.json`, and returns the results (on the main process)."""
    if recipe.initial:
        raise BbcryError("the study trains new students, so it takes no `initial`")
    if recipe.start or not has_base_layout(recipe.teacher.name):
        raise BbcryError("the study is of the paper's method, so it needs a teacher with wav2vec2-base's layout")
    corpus = replace(corpus, clips=[clip for clip in corpus.clips if clip.label in corpus.labels])
    audit_corpus(corpus).require_readable()
    by_group = recipe.split == "grouped"
    splits = (
        fold_splits(corpus.clips, folds, recipe.validation, recipe.seed, by_group)
        if folds
        else [split_clips(corpus.clips, recipe.validation, recipe.test, recipe.seed, by_group)]
    )
    runs = [Run(corpus, without_repeats(corpus.clips, split, by_group)[0], recipe, folder) for split in splits]
    if not all(run.split.test for run in runs):
        raise CorpusError("there are too few groups to test on; `bbcry inspect` counts them")

    tested = [corpus.clips[index] for run in runs for index in run.split.test]
    for number, run in enumerate(runs, start=1):
        run.save_settings(f"splits-{number}.json" if folds else "splits.json")
    scores = []
    for seed in range(recipe.seed, recipe.seed + seeds):  # the splits stay the first seed's
        for run in runs:
            seeded = Run(corpus, run.split, recipe.model_copy(update={"seed": seed}), folder)
            folders = train_models(seeded, uncached)
            scores.append(SplitScorer(seeded).all(folders))
    if not PartialState().is_main_process:
        return None

    labels = corpus.labels
    probabilities = {name: np.concatenate([fold[name] for fold in scores]) for name in scores[0]}
    left_out = {"repeats_training": sum(len(split.test) for split in splits) - len(tested)}
    how = f"{folds} {recipe.split} folds" if folds else f"One {recipe.split} split"
    results = {
        "format_version": FORMAT_VERSION,
        "corpus": corpus.name,
        "labels": labels,
        "split": f"{how}, testing on {len(tested)} clips of {len({clip.group for clip in tested})} groups",
        "seeds": seeds,
        "left_out": left_out,
        "leaky": not by_group,
        "cautions": [*cautions(corpus, leaky=not by_group), left_out_sentence(left_out)],
        "frozen_convolutions": recipe.freeze_convolutions,
        "departures": departures(recipe.model_dump(mode="json"), Recipe().model_dump(mode="json")),
        "models": describe_models(folders),
        "figures": {name: classification_figures(tested, labels, values) for name, values in probabilities.items()},
        "controls": control_figures(corpus, tested, labels),
        "comparisons": {
            rival: compare(tested, labels, probabilities[PROPOSED], probabilities[rival]) for rival in RIVALS
        },
    }
    if uncached:
        results["caching"] = compare(tested, labels, probabilities[SMALLEST], probabilities[UNCACHED])
    write_output(folder / "results.json", as_json(to_builtins(results)))
    write_output(folder / "report.html", report_page(results))
    return results


def compare(clips: list[Clip], labels: list[str], first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
    """The paired difference in macro-F1, and whether its interval settles which is better."""

    def difference(targets: np.ndarray, *predictions: np.ndarray) -> float:
        one, other = (macro_f1(confusion_matrix(targets, predicted, len(labels))) for predicted in predictions)
        return one - other

    targets = np.resize([labels.index(clip.label) for clip in clips], len(first))
    gap = sure_figure(difference, by_group_and_seed(clips, len(first)), targets, first.argmax(1), second.argmax(1))
    return {
        "macro_f1_difference": gap,
        "outcome": "better" if gap.low > 0 else "worse" if gap.high < 0 else "inconclusive",
    }


def departures(used: Any, paper: Any, name: str = "") -> list[list[str]]:
    """The settings that differ from the defaults, which are the paper's: name, paper's value, this study's."""
    if isinstance(paper, dict) and paper:
        return [row for key in paper for row in departures(used[key], paper[key], f"{name}.{key}".lstrip("."))]
    if name == "stages" and isinstance(used, list):
        return [row for stage in used for row in departures(stage, paper[0], name)]
    return [] if used == paper else [[name, str(paper), str(used)]]
