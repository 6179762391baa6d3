"""`bbcry evaluate` and `bbcry benchmark`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import BbcryError, needs_extra
from ..names import DEFAULT_MODEL, SHIPPED_MODELS
from .output import CorpusArgument, Json, Labels, Model, Threads, renamings, say, say_json, say_results, say_tables

app = typer.Typer()


@app.command()
def evaluate(
    corpus: CorpusArgument,
    model: Model = DEFAULT_MODEL,
    predictions: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Measure this table of predictions, in place of a model.")
    ] = None,
    beside: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|FOLDER|HUB_ID", help="Compare with this model, in one table. May be repeated."),
    ] = None,
    label: Labels = None,
    conditions: Annotated[
        bool, typer.Option("--conditions", help="Also measure in rooms and noise, and through codecs.")
    ] = False,
    plot: Annotated[Path, typer.Option(help="Where --conditions plots detection against SNR.")] = Path("snr.png"),
    nights: Annotated[
        float | None, typer.Option(min=0.1, metavar="HOURS", help="Also scan this many hours of mixed nights.")
    ] = None,
    threads: Threads = None,
    json: Json = False,
) -> None:
    """Measure a model on groups that it never heard, beside controls.

    The model may be any audio classifier of transformers.
    """
    from msgspec import to_builtins

    with needs_extra("train"):
        from ..corpora import read_corpus
        from ..corpora.audit import audit_corpus
        from ..evaluation.comparison import compare, comparison_table
        from ..evaluation.episodes import episodes_table, measure_episodes
        from ..evaluation.measure import evaluate_unseen
        from ..evaluation.outside import measure_predictions
        from ..evaluation.prediction_table import read_predictions
        from ..evaluation.robustness import measure_robustness, plot_against_snr, robustness_table
        from ..evaluation.scenes import measure_nights, nights_table
        from ..runtime.checkpoint import is_stock_model
        from ..runtime.classifier import load

    source = read_corpus(corpus, renamings(label))
    if predictions or is_stock_model(model):
        if conditions or nights or beside:
            raise BbcryError("--beside, --conditions and --nights need a Bbcry model")
        audit_corpus(source).require_readable()
        if predictions:
            given = read_predictions(predictions, source)
        else:
            from ..training.stock_predictions import stock_predictions

            given = stock_predictions(model, source.clips)
        results = measure_predictions(source, given)
        if json:
            say_json(to_builtins(results))
        else:
            say_results(results)
        return

    if beside:
        if conditions:
            raise BbcryError("--conditions measures one model at a time, so leave out --beside")
        comparison = compare({name: load(name, threads) for name in (model, *beside)}, source, nights)
        if json:
            say_json(to_builtins(comparison))
        else:
            say_tables([comparison_table(comparison)])
        return

    classifier = load(model, threads)
    clips, results = evaluate_unseen(classifier, source)
    tables, more = [], {}
    if episodes := measure_episodes(classifier, source, clips):
        more["episodes"] = episodes
        tables.append(episodes_table(episodes))
    if conditions:
        more["robustness"] = measure_robustness(classifier, source, clips)
        plot = plot_against_snr(more["robustness"], Path(model).name, plot)
        tables.append(robustness_table(more["robustness"]))
    if nights:
        more["nights"] = measure_nights(classifier, source, clips, nights)
        tables.append(nights_table(more["nights"]))
    if json:
        say_json(to_builtins(results) | to_builtins(more))
    else:
        say_results(results, tables)
        if conditions:
            say(f"The plot is {plot}.")


@app.command()
def benchmark(
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|FOLDER|HUB_ID", help="May be repeated.  [default: the shipped ones]"),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Time every feature through every interface. Takes minutes.")
    ] = False,
    json: Json = False,
) -> None:
    """Time the models beside the paper's TorchScript deployment."""
    with needs_extra("torch"):
        from ..benchmark.latency import time_windows, window_table
    if everything:
        with needs_extra("all"):
            from ..benchmark.interfaces import headline_ratios, interface_table, time_interfaces

    timings = time_windows(model or SHIPPED_MODELS)
    results: dict[str, Any] = {"window": [asdict(timing) for timing in timings]}
    tables = [window_table(timings)]
    if everything:
        jobs = time_interfaces((model or SHIPPED_MODELS)[0])
        results |= {"interfaces": [asdict(job) for job in jobs], "ratios": headline_ratios(jobs)}
        tables.append(interface_table(jobs))
    if json:
        say_json(results)
    else:
        say_tables(tables)
