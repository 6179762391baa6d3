"""`bbcry teach` and `bbcry calibrate`, and the option that uses their file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import BbcryError
from ..names import DEFAULT_MODEL
from ..text import span
from .output import Model, complain, say, say_table
from .receiving import CaFile

if TYPE_CHECKING:
    from ..runtime.classifier import Classifier
    from ..runtime.home import Home
    from ..teaching.examining import Examined

app = typer.Typer()

DEFAULT_FILE, LIVE_MINUTES = Path("bbcry-calibration.json"), 60
Calibration = Annotated[Path | None, typer.Option(help="Your home's file, from `bbcry teach` or `bbcry calibrate`.")]
Out = Annotated[Path, typer.Option(help="Your home's file. It is added to, and holds no audio.")]


def chosen_home(calibration: Path | None, model: str) -> Home | None:
    from ..runtime.checkpoint import Checkpoint
    from ..runtime.home import OUTDATED, home_for

    home = home_for(Checkpoint.open(model), calibration) if calibration else None
    if calibration and not home:
        complain(OUTDATED)
    return home


def examined(classifier: Classifier, paths: list[str] | None) -> list[Examined]:
    from ..audio import find_audio
    from ..teaching.examining import examine_file

    return [examine_file(classifier, path) for path in dict.fromkeys(find_audio(paths or []))]


@app.command()
def teach(
    not_crying: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="A false alarm's recording, or a folder. May be repeated.")
    ] = None,
    crying: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Your own baby's crying, to protect it. May be repeated.")
    ] = None,
    undo: Annotated[
        list[str] | None, typer.Option(metavar="MARK", help="Forget a mark: its id, its file's name, or 'last'.")
    ] = None,
    model: Model = DEFAULT_MODEL,
    out: Out = DEFAULT_FILE,
) -> None:
    """Teach it the sounds of your home that are not crying.

    With no recordings, it lists the marks.
    """
    from ..runtime.classifier import load
    from ..runtime.home import home_to_change
    from ..runtime.known_cries import KnownCries
    from ..teaching import marking

    classifier = load(model)
    cries, before = KnownCries.of(classifier.checkpoint), home_to_change(classifier.checkpoint, out)
    recordings = examined(classifier, not_crying), examined(classifier, crying)
    home, notes = marking.teach(classifier, marking.undo(before, undo or []), *recordings)
    for note in notes:
        complain(note)
    if home != before or not out.exists():
        home.save(out)
    rows = ([mark.id, "crying" if mark.crying else "not crying", mark.time[:16], mark.name] for mark in home.marks)
    say_table(["mark", "is", "made", "from"], rows)
    lost, earlier = (marking.cost(classifier, cries, each) for each in (home, before))
    say(
        f"These marks lose {lost:.1%} of known cries (before: {earlier:.1%}; the limit is {marking.MAX_COST:.0%}).",
        f"Use them with: bbcry listen --calibration {out}",
    )


@app.command()
def calibrate(
    recordings: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PATH", help="Recordings or folders of the room with no crying, or a source of `listen`."
        ),
    ] = None,
    model: Model = DEFAULT_MODEL,
    minutes: Annotated[
        float | None,
        typer.Option(min=0.5, max=1440, help=f"Listen live for this long.  [default: {LIVE_MINUTES}, for an address]"),
    ] = None,
    false_alarms: Annotated[float, typer.Option(help="How many false alarms you accept in 8 hours.")] = 1.0,
    max_missed: Annotated[
        float, typer.Option(min=0, max=1, help="Refuse a threshold that misses more than this share of cries.")
    ] = 0.25,
    ca_file: CaFile = None,
    out: Out = DEFAULT_FILE,
) -> None:
    """Fit it to your room, from a night with no crying."""
    from ..runtime.classifier import load
    from ..runtime.home import home_to_change
    from ..teaching.room import calibrate_room

    classifier, names = load(model), recordings or []
    before = home_to_change(classifier.checkpoint, out)
    if minutes or any("://" in name for name in names):
        if len(names) > 1:
            raise BbcryError("give one live source, or else recordings")
        heard = [examined_live(classifier, names[0] if names else None, ca_file, 60 * (minutes or LIVE_MINUTES))]
    elif names:
        heard = examined(classifier, names)
    else:
        raise BbcryError("give a recording, a folder or a camera's address, or --minutes for the microphone")
    home, notes = calibrate_room(classifier, before, heard, false_alarms, max_missed)
    for note in notes:
        complain(note)
    home.save(out)
    taught = len(home.marks) - len(before.marks)
    say(
        *([f"It has learned the false alarms of {taught} recording(s); `bbcry teach` lists them."] if taught else []),
        f"Threshold {home.threshold:.3f} (default {classifier.threshold:.3f}): {home.false_alarms_per_night:.1f} false "
        f"alarm(s) a night in these {span(home.recording_s or 0)}. Other nights will differ.",
        f"It misses {home.missed:.0%} of the model's short, clean test cries "
        f"(default: {home.missed_by_default:.0%}); noise adds to that.",
        f"Use it with: bbcry listen --calibration {out}",
    )


def examined_live(classifier: Classifier, name: str | None, ca_file: Path | None, seconds: float) -> Examined:
    from ..monitor.listener import blocks_for
    from ..monitor.sources import open_source
    from ..monitor.trust import Trust
    from ..teaching.examining import examine

    source = open_source(name, Trust(ca_file))
    say(f"Listening for {span(seconds)}. No audio is kept.")
    return examine(classifier, "the room", blocks_for(source, seconds))
