"""`bbcry train` and `bbcry study`."""

import json
import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..errors import needs_extra
from .output import CorpusArgument, Labels, renamings, say, say_results, say_tables, show_progress_messages

app = typer.Typer()

Out = Annotated[Path, typer.Option(help="The run's folder. Give the same one again to resume.")]
RecipeFile = Annotated[Path | None, typer.Option(help="A TOML recipe.")]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a setting, such as stages.epochs=10.")
]
SplitKind = Annotated[
    Literal["grouped", "random"] | None,
    typer.Option(help="random puts one infant on both sides, and is marked as leaky."),
]


def all_changes(changes: list[str] | None, split: str | None) -> list[str]:
    return [*(changes or []), f"split={split}"] if split else changes or []


def is_main_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


@app.command()
def train(
    corpus: CorpusArgument,
    out: Out = Path("runs/model"),
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="MODEL", help="Adapt this model to your labels, and keep its detector."),
    ] = None,
    recipe: RecipeFile = None,
    changes: Changes = None,
    split: SplitKind = None,
    label: Labels = None,
    max_size: Annotated[float | None, typer.Option(metavar="KB", help="Fit the file that runs into this size.")] = None,
    max_latency: Annotated[
        float | None, typer.Option(metavar="MS", help="Fit one window, on one core here, into this time.")
    ] = None,
) -> None:
    """Train, calibrate, export and measure a model of your own."""
    with needs_extra("train"):
        from ..corpora import read_corpus
        from ..runtime.checkpoint import Checkpoint
        from ..training import budget, pipeline
        from ..training.recipe import read_recipe

    show_progress_messages()
    starting = [f"start={json.dumps(start, ensure_ascii=False)}"] if start else []
    settings = read_recipe(recipe, [*all_changes(changes, split), *starting])
    cost = None
    if max_size is None and max_latency is None:
        folder = pipeline.train(read_corpus(corpus, renamings(label)), settings, out)
    else:
        folder, cost = budget.train_within(
            read_corpus(corpus, renamings(label)), settings, out, budget.Budget(max_size, max_latency)
        )
    if is_main_process() and (evidence := Checkpoint.open(folder).evidence):
        say_results(evidence, [cost] if cost else [])
        say(f"The model is in {folder}. Try: bbcry classify --model {folder} RECORDING")


@app.command()
def study(
    corpus: CorpusArgument,
    out: Out = Path("runs/study"),
    recipe: RecipeFile = None,
    changes: Changes = None,
    split: SplitKind = None,
    label: Labels = None,
    folds: Annotated[int | None, typer.Option(min=2, help="Use this many folds in place of one split.")] = None,
    seeds: Annotated[
        int, typer.Option(min=1, help="Train everything this many times. The intervals include them.")
    ] = 3,
    uncached: Annotated[bool, typer.Option("--uncached", help="Also train v4 the slow way, to compare.")] = False,
) -> None:
    """Run the paper's experiments on a corpus, and write a report."""
    with needs_extra("train"):
        from ..corpora import read_corpus
        from ..study import run_study, study_tables
        from ..training.recipe import read_recipe

    show_progress_messages()
    settings = read_recipe(recipe, all_changes(changes, split), as_in_paper=True)
    results = run_study(read_corpus(corpus, renamings(label)), settings, out, folds, uncached, seeds)
    if results:
        say_tables(study_tables(results))
        say(
            *results["cautions"], f"The report is {out / 'report.html'}, and its figures are in {out / 'results.json'}."
        )
