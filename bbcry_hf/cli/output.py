"""The options and the printing that commands share."""

import json
import logging
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import BbcryError
from ..names import SHIPPED_MODELS
from ..reporting.wording import DISCLAIMER
from ..text import printable

if TYPE_CHECKING:
    from ..reporting.tables import Table
    from ..runtime.evidence import Results

UNREADABLE, NOT_HEARD = 1, 3  # exit statuses; 2 is a mistake in the command line

MODEL_HELP = f"{', '.join(SHIPPED_MODELS)}, a checkpoint folder or a Hub id."
Model = Annotated[str, typer.Option("--model", metavar="NAME|FOLDER|HUB_ID", help=MODEL_HELP)]
ModelArgument = Annotated[str, typer.Argument(help=MODEL_HELP)]
CorpusArgument = Annotated[str, typer.Argument(help="A corpus folder, a CSV manifest, or a dataset's Hub id.")]
Labels = Annotated[
    list[str] | None, typer.Option("--label", metavar="OLD=NEW", help="Say what a label means, such as 0=no_cry.")
]
Threads = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="How many cores to use.  [default: all]", show_default=False)
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]


def renamings(pairs: list[str] | None) -> dict[str, str]:
    parts = [pair.rpartition("=") for pair in pairs or []]
    if not all(old and new for old, _, new in parts):
        raise BbcryError("--label takes OLD=NEW, such as 0=no_cry")
    return {old: new for old, _, new in parts}


def say(*lines: str) -> None:
    print("\n".join(map(printable, lines)), flush=True)


def say_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def complain(*lines: str) -> None:
    print("bbcry: " + "\n  ".join(map(printable, lines)), file=sys.stderr, flush=True)


def report_failure(path: str, error: Exception | str, json: bool) -> None:
    complain(f"{path}: {error}")
    if json:
        say_json({"path": path, "error": str(error)})


def exit_status(unreadable: bool, not_heard: bool) -> typer.Exit:
    """`not_heard`: no crying was found in some recording, but part of it could not be heard."""
    return typer.Exit(UNREADABLE if unreadable else NOT_HEARD if not_heard else 0)


def say_table(header: list[str], rows: Iterable[list[str]]) -> None:
    table = [header, *([printable(cell) for cell in row] for row in rows)]
    widths = [max(len(row[column]) for row in table) for column in range(len(header))]
    say(*("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in table))


def say_tables(tables: Iterable[Table]) -> None:
    for table in tables:
        say(table.title)
        say_table(table.header, table.rows)
        say(*filter(None, [table.note]), "")


def say_results(results: Results, more: Iterable[Table] = ()) -> None:
    from ..reporting.results import left_out_sentence, result_tables

    say(
        f"{results.corpus}: {results.clips} test clips in {results.groups} groups, with 95% intervals over groups.",
        left_out_sentence(results.left_out),
        "",
    )
    say_tables([*result_tables(results), *more])
    say(*results.cautions, DISCLAIMER)


def show_progress_messages() -> None:
    logger = logging.getLogger("bbcry_hf")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
