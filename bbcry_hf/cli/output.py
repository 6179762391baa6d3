"""The options and the printing that commands share."""

import json
import logging
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..names import SHIPPED_MODELS
from ..runtime.wording import DISCLAIMER
from ..text import printable

if TYPE_CHECKING:
    from ..evaluation.summary import Table

MODEL_HELP = f"{', '.join(SHIPPED_MODELS)}, a checkpoint folder or a Hub id."
Model = Annotated[str, typer.Option("--model", metavar="NAME|FOLDER|HUB_ID", help=MODEL_HELP)]
ModelArgument = Annotated[str, typer.Argument(help=MODEL_HELP)]
CorpusArgument = Annotated[str, typer.Argument(help="A corpus folder, a CSV manifest, or a dataset's Hub id.")]
Threads = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="How many cores to use.  [default: all]", show_default=False)
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]


def say(*lines: str) -> None:
    print("\n".join(map(printable, lines)), flush=True)


def say_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def complain(*lines: str) -> None:
    print("bbcry: " + "\n  ".join(map(printable, lines)), file=sys.stderr, flush=True)


def report_failure(path: str, error: Exception, json: bool) -> None:
    complain(f"{path}: {error}")
    if json:
        say_json({"path": path, "error": str(error)})


def say_table(header: list[str], rows: Iterable[list[str]]) -> None:
    table = [header, *([printable(cell) for cell in row] for row in rows)]
    widths = [max(len(row[column]) for row in table) for column in range(len(header))]
    say(*("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in table))


def say_tables(tables: Iterable["Table"]) -> None:
    for table in tables:
        say(table.title)
        say_table(table.header, table.rows)
        say(*filter(None, [table.note]), "")


def say_results(results: dict[str, Any], more: Iterable["Table"] = ()) -> None:
    from ..evaluation.summary import result_tables

    say(
        f"{results['corpus']}: {results['clips']} test clips in {results['groups']} groups, "
        "with 95% intervals over groups.",
        "",
    )
    say_tables([*result_tables(results), *more])
    say(*results["cautions"], DISCLAIMER)


def show_progress_messages() -> None:
    logger = logging.getLogger("bbcry_hf")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
