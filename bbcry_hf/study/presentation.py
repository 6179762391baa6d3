"""A study's results as the paper's tables and figures."""

import base64
import io
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from ..reporting.rendering import render
from ..reporting.results import CONTROL_NAMES, marked_as_leaky
from ..reporting.tables import Table, decimal, percent
from ..reporting.wording import DISCLAIMER
from .baselines import HEADS
from .experiments import SMALLEST, TEACHER, UNCACHED

METHODS = ("student alone", "logits-only KD", "normal KD", "adaptive KD")
SIZES = {TEACHER: TEACHER, "v1": "adaptive KD", "v2": "v2", "v3": "v3", "v4": SMALLEST}
SCORES = ["accuracy", "macro-F1", "AUC"]


def study_tables(results: dict[str, Any]) -> list[Table]:
    figures, models = results["figures"] | results["controls"], results["models"]

    def scores(name: str) -> list[str]:
        return [percent(figures[name].accuracy), percent(figures[name].macro_f1), decimal(figures[name].auc)]

    def table(title: str, *names: str) -> Table:
        return Table(title, ["", *SCORES], [[CONTROL_NAMES.get(name, name), *scores(name)] for name in names])

    def size(model: dict[str, Any]) -> list[str]:
        return [
            str(model["layers"]),
            f"{model['parameters'] / 1e6:.2f} M",
            f"{model['megabytes']:.1f} MB",
            f"{model['window_ms']:.1f} ms",
        ]

    tables = [
        table("Table 2: ways to train the 8-layer student", TEACHER, *METHODS),
        Table(
            "Did adaptive KD win?",
            ["against", "difference in macro-F1", "outcome"],
            [
                [name, decimal(found["macro_f1_difference"]), found["outcome"]]
                for name, found in results["comparisons"].items()
            ],
            f"The interval is over test groups and {results['seeds']} seeds."
            if results["seeds"] > 1
            else "The interval is over test groups. It leaves out the luck of training, which ran with one seed.",
        ),
        Table(
            "Table 3: fewer layers",
            ["", "layers", "parameters", "size", "latency", *SCORES],
            [[label, *size(models[name]), *scores(name)] for label, name in SIZES.items()],
            "Size is of fp32 weights. Latency is of one window in torch, on one thread.",
        ),
        table("Table 4: other classifiers", *(f"{name} + {head}" for name in (TEACHER, SMALLEST) for head in HEADS)),
        table("Table 5: baselines on the same split", "MFCC + SVM", "MFCC + CNN", "mel + CNN", SMALLEST),
        table("Controls", *CONTROL_NAMES),
    ]
    if UNCACHED in models:
        rows = [[name, f"{models[name]['epoch_s']:.1f} s", *scores(name)] for name in (SMALLEST, UNCACHED)]
        speedup = models[UNCACHED]["epoch_s"] / max(models[SMALLEST]["epoch_s"], 1e-9)
        gap = results["caching"]
        note = (
            f"Once they are filled, the caches make an epoch {speedup:.1f}x faster. "
            f"They change macro-F1 by {decimal(gap['macro_f1_difference'])}: {gap['outcome']}."
        )
        tables.append(Table("What caching buys and costs", ["", "one epoch", *SCORES], rows, note))
    if results["leaky"]:
        tables = marked_as_leaky(tables)
    if results["departures"]:
        tables.append(Table("Settings that differ from the paper's", ["", "default", "here"], results["departures"]))
    return tables


def report_page(results: dict[str, Any]) -> str:
    mark = " (LEAKY)" if results["leaky"] else ""
    with matplotlib.rc_context({"text.parse_math": False}):  # labels are users' text
        plots = {
            f"Fig. 4: validation accuracy by epoch{mark}": as_svg(curves(results)),
            f"Confusion matrices{mark}": as_svg(confusions(results)),
            "Learned weights over the teacher's layers": as_svg(layer_weights(results)),
        }
    return render("report.html", results=results, tables=study_tables(results), figures=plots, disclaimer=DISCLAIMER)


def curves(results: dict[str, Any]) -> Figure:
    figure = Figure(figsize=(7, 3.5), layout="constrained")
    axes = figure.subplots()
    for name in METHODS:
        values = results["models"][name]["validation_accuracy"]
        axes.plot(range(1, len(values) + 1), values, marker=".", label=name)
    axes.set(xlabel="epoch", ylabel="accuracy on 1 s windows")
    axes.locator_params(axis="x", integer=True)
    axes.legend(frameon=False)
    return figure


def confusions(results: dict[str, Any]) -> Figure:
    labels, names = results["labels"], (TEACHER, "adaptive KD", SMALLEST)
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(names)), names, strict=True):
        matrix = np.array(results["figures"][name].confusion)
        axes.imshow(matrix / np.maximum(matrix.sum(1, keepdims=True), 1), cmap="Blues", vmin=0, vmax=1.6)
        for (row, column), count in np.ndenumerate(matrix):
            axes.text(column, row, str(count), ha="center", va="center")
        axes.set_xticks(range(len(labels)), labels, rotation=30, ha="right")
        axes.set_yticks(range(len(labels)), labels)
        axes.set(title=name, xlabel="predicted", ylabel="true")
    return figure


def layer_weights(results: dict[str, Any]) -> Figure:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    for axes, label in zip(figure.subplots(1, 2), ("v1", "v4"), strict=True):
        weights = np.array(results["models"][SIZES[label]]["layer_weights"])
        image = axes.imshow(weights, cmap="Blues", vmin=0, aspect="auto")
        axes.set_xticks(range(weights.shape[1]), range(1, weights.shape[1] + 1))
        axes.set_yticks(range(len(weights)), range(1, len(weights) + 1))
        axes.set(title=label, xlabel="teacher layer", ylabel="student layer")
        figure.colorbar(image)
    return figure


def as_svg(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return base64.b64encode(buffer.getvalue()).decode()
