"""Detection under each hard condition, and against the signal-to-noise ratio."""

import io
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.special import expit
from tqdm import tqdm

from ..corpora import Clip, Corpus
from ..names import NO_CRY, UNSURE
from ..output_folder import write_output
from ..reporting.tables import Table, counted, percent
from ..runtime.classifier import Classifier
from .clip_scores import score_clips
from .conditions import SNRS_DB, Condition, Conditions, under
from .detection import threshold_figures
from .intervals import column, share

SAME_ANSWER_WITHIN = 0.1
CURVES = {
    "found_at_1_percent": "cries found at 1% false positives",
    "found": "cries found at the default threshold",
    "false_positives": "false positives at the default threshold",
}


def measure_robustness(classifier: Classifier, corpus: Corpus, clips: Sequence[Clip]) -> dict[str, Any]:
    clips = [clip for clip in clips if clip.label != UNSURE]
    conditions = Conditions(corpus, clips)
    groups, cry = column(clips, "group"), column(clips, "label") != NO_CRY

    def scored(named: dict[Any, Condition], title: str) -> dict[Any, np.ndarray]:
        return {
            name: score_clips(classifier, clips, under(condition, clips))
            for name, condition in tqdm(named.items(), title, disable=None, leave=False)
        }

    by_condition = scored(conditions.all(), "Conditions")
    by_snr = scored({snr: partial(conditions.noisy_room, snr) for snr in SNRS_DB}, "Noise levels")

    def figures(logits: np.ndarray) -> dict[str, Any]:
        kept = share(groups[cry], same_answer(by_condition["clean"], logits, classifier.threshold)[cry])
        return threshold_figures(clips, logits, classifier.threshold) | {"same_answer": kept}

    return {
        "conditions": {name: figures(logits) for name, logits in by_condition.items()},
        "snr_db": {snr: figures(logits) for snr, logits in by_snr.items()},
    }


def same_answer(first: np.ndarray, second: np.ndarray, threshold: float) -> np.ndarray:
    """Whether each clip gets one verdict, and nearly one probability, from two sets of logits."""
    one, other = expit(-first[:, 0]), expit(-second[:, 0])
    return ((one >= threshold) == (other >= threshold)) & (np.abs(one - other) <= SAME_ANSWER_WITHIN)


def robustness_table(results: dict[str, Any]) -> Table:
    named = results["conditions"] | {
        f"room and noise at {snr} dB": figures for snr, figures in results["snr_db"].items()
    }
    rows = [
        [
            name,
            percent(figures["found_at_1_percent"]),
            *(counted(figures[key]) for key in ("found", "false_positives", "same_answer")),
        ]
        for name, figures in named.items()
    ]
    note = f"A cry keeps its answer if its verdict stays, and its probability moves by at most {SAME_ANSWER_WITHIN}."
    return Table("Hard conditions", ["", *CURVES.values(), "cries that keep their answer"], rows, note)


def plot_against_snr(results: dict[str, Any], title: str, path: Path) -> Path:
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    by_snr = results["snr_db"]
    for key, label in CURVES.items():
        if all(figures[key] for figures in by_snr.values()):
            value, low, high = (
                [100 * getattr(figures[key], part) for figures in by_snr.values()] for part in ("value", "low", "high")
            )
            axes.plot(list(by_snr), value, marker="o", label=label)
            axes.fill_between(list(by_snr), low, high, alpha=0.15)
    axes.set(xlabel="signal-to-noise ratio in a room (dB)", ylabel="% of clips, with 95% intervals", ylim=(0, 101))
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.3)
    axes.legend(loc="center right", frameon=False)
    image = io.BytesIO()
    figure.savefig(image, format=path.suffix[1:] or "png", dpi=130)
    return write_output(path, image.getvalue())
