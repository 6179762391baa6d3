"""`bbcry classify`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import AudioError, BbcryError
from ..names import DEFAULT_MODEL
from ..reporting import wording
from ..runtime.verdict import Verdict
from .home import Calibration, chosen_home
from .output import Json, Model, Threads, complain, exit_status, report_failure, say, say_json

if TYPE_CHECKING:
    from ..runtime.classifier import Classifier

app = typer.Typer()
EXAMPLE_NAME = "synthetic example"


@app.command()
def classify(
    paths: Annotated[list[str] | None, typer.Argument(metavar="PATH", help="Recordings, or folders of them.")] = None,
    model: Model = DEFAULT_MODEL,
    threads: Threads = None,
    json: Json = False,
    calibration: Calibration = None,
    example: Annotated[bool, typer.Option("--example", help="Classify a generated, synthetic cry.")] = False,
) -> None:
    """Say whether a baby is crying, and what the cry sounds like."""
    from ..audio import find_audio
    from ..audio.example import example_file
    from ..runtime.batch import file_size, for_each
    from ..runtime.classifier import load

    if not paths and not example:
        raise BbcryError("give a recording or a folder, or try --example")
    home = chosen_home(calibration, model)
    unreadable = not_heard = spoke_of_reasons = False
    if example:
        with example_file() as file:
            verdict = load(model, threads).at_home(home).classify(file)
        verdict.path = EXAMPLE_NAME
        spoke_of_reasons |= report(verdict, json)
    files = list(find_audio(paths or []))
    for path, outcome in zip(files, for_each(try_file, files, model, threads, home, file_size), strict=True):
        if isinstance(outcome, AudioError):
            unreadable = True
            report_failure(path, outcome, json)
        else:
            not_heard |= bool(outcome.warnings) and not outcome.crying
            spoke_of_reasons |= report(outcome, json)
    if spoke_of_reasons and not json:
        say("", wording.DISCLAIMER)
    raise exit_status(unreadable, not_heard)


def try_file(classifier: Classifier, path: str) -> Verdict | AudioError:
    try:
        return classifier.classify(path)
    except AudioError as error:
        return error


def report(verdict: Verdict, json: bool) -> bool:
    """Prints one verdict, and returns whether it spoke of reasons."""
    for warning in verdict.warnings:
        complain(f"{verdict.path}: {warning}")
    explanation = wording.explanation(verdict)
    if json:
        say_json(asdict(verdict) | wording.notice_field(verdict.reason))
    else:
        say(f"{verdict.path}: {wording.headline(verdict)} {explanation}".rstrip())
    return bool(explanation)
