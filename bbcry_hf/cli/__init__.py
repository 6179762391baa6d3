"""The `bbcry` command. Its modules hold arguments and printing only, and import what is heavy inside commands."""

import os
import sys
from typing import Annotated

import typer

from .. import __version__
from ..errors import BbcryError
from . import classifying, corpora, home, listening, measuring, scanning, serving, sharing, training
from .output import complain

app = typer.Typer(
    help="Hears a baby cry, says when, and says why only as far as the evidence goes. Not a medical device.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (classifying, scanning, listening, home, serving, corpora, training, measuring, sharing):
    app.add_typer(module.app)


def show_version(wanted: bool) -> None:
    if wanted:
        print(f"bbcry {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Before the libraries that read them are imported: nothing about a user's work leaves their machine.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="bbcry")
    except BbcryError as error:
        complain(*str(error).splitlines())
        sys.exit(1)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
        # A full standard output would fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
