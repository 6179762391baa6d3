"""`bbcry scan`, `bbcry diary` and `bbcry calibrate`."""

from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import AudioError, BbcryError
from ..names import DEFAULT_MODEL
from ..reporting import wording
from ..runtime.rules import EpisodeRules
from ..text import span
from .output import Json, Model, Threads, complain, exit_status, report_failure, say, say_json

if TYPE_CHECKING:
    from ..scanning.night import Night

app = typer.Typer()

Threshold = Annotated[
    float | None,
    typer.Option(help="The cry probability that starts an episode.  [default: the model's]", show_default=False),
]
Calibration = Annotated[Path | None, typer.Option(help="Take the threshold from this file of `bbcry calibrate`.")]
MinDuration = Annotated[float, typer.Option(metavar="SECONDS", help="Ignore crying shorter than this.")]
OUTDATED_CALIBRATION = "The calibration is for older weights, so the default threshold is in use: calibrate again."
TIME_FORMATS = [f"%Y-%m-%d{gap}%H:%M{rest}" for gap in " T" for rest in ("", ":%S", "%z", ":%S%z")]


def chosen_threshold(threshold: float | None, calibration: Path | None, model: str) -> float | None:
    if calibration is None:
        return threshold
    if threshold is not None:
        raise BbcryError("give --threshold or --calibration, not both")
    from ..runtime.checkpoint import Checkpoint
    from ..runtime.room import read_threshold

    if (threshold := read_threshold(calibration, Checkpoint.open(model))) is None:
        complain(OUTDATED_CALIBRATION)
    return threshold


@app.command()
def scan(
    paths: Annotated[list[str], typer.Argument(metavar="PATH", help="Recordings, or folders of them.")],
    model: Model = DEFAULT_MODEL,
    threads: Threads = None,
    json: Json = False,
    out: Annotated[
        Path | None, typer.Option(help="Write the diary, CSV and label files here. A scan resumes from it.")
    ] = None,
    start: Annotated[
        datetime | None,
        typer.Option(formats=TIME_FORMATS, metavar="'YYYY-MM-DD HH:MM'", help="When the recording began."),
    ] = None,
    threshold: Threshold = None,
    calibration: Calibration = None,
    min_duration: MinDuration = EpisodeRules.min_duration_s,
    max_pause: Annotated[
        float, typer.Option(metavar="SECONDS", help="Join episodes across a pause up to this long.")
    ] = EpisodeRules.max_pause_s,
    dask: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")] = None,
) -> None:
    """Find when a baby cried in long recordings."""
    from tqdm import tqdm

    from ..audio import find_audio
    from ..scanning.archive import scan_files

    rules = EpisodeRules(chosen_threshold(threshold, calibration, model), min_duration, max_pause)
    files = list(dict.fromkeys(find_audio(paths)))
    if start and len(files) > 1:
        raise BbcryError("--start is one recording's clock time, and there are several")
    if out:
        (out / ".finished").mkdir(parents=True, exist_ok=True)
    nights, unreadable = [], False
    outcomes = scan_files(files, model, rules, threads, out and out / ".finished", dask)
    for path, night in tqdm(outcomes, "Scanning", len(files), leave=False, unit="file", disable=len(files) < 2 or None):
        with tqdm.external_write_mode():
            if isinstance(night, AudioError):
                unreadable = True
                report_failure(path, night, json)
                continue
            night.start = start
            nights.append(night)
            report_night(night, json)
    if out and nights:
        from ..scanning.formats import write_outputs

        written = write_outputs(nights, out)
        if not json:
            say(f"The diary is {written[0]}.")
    if not json and any(episode.reason for night in nights for episode in night.episodes):
        say("", wording.DISCLAIMER)
    raise exit_status(unreadable, not_heard=any(night.warnings and not night.episodes for night in nights))


def report_night(night: "Night", json: bool) -> None:
    for warning in night.warnings:
        complain(f"{night.title}: {warning}")
    if json:
        say_night_as_json(night)
        return
    if night.episodes:
        found = f"{len(night.episodes)} bout(s), {span(night.crying_s)} of crying"
        missed = f" {span(night.unheard_s)} could not be heard." if night.unheard else ""
        say(f"{night.title}: {found} in {span(night.duration_s)}.{missed}")
    else:
        found = wording.no_crying(night.duration_s, night.unheard, night.warnings)
        say(f"{night.title}: {found} in {span(night.duration_s)}.")
    for episode in night.episodes:
        likeness = wording.likeness(episode.reason) if episode.reason else ""
        say(f"  {night.when(episode.start_s)}  for {span(episode.duration_s)}. {likeness}".rstrip())


def say_night_as_json(night: "Night") -> None:
    """Printing nothing means a quiet night that was heard whole."""
    losses = {"warnings": night.warnings, "unheard": night.unheard} if night.warnings else {}
    for episode in night.episodes:
        say_json({"path": night.title} | asdict(episode) | wording.notice_field(episode.reason) | losses)
    if losses and not night.episodes:
        say_json({"path": night.title, "error": "; ".join(night.warnings)} | losses)


@app.command()
def diary(
    log: Annotated[Path, typer.Argument(help="An event log from `bbcry listen --log`.")],
    out: Annotated[Path, typer.Option(help="Write the diary, CSV and label files here.")] = Path("diary"),
) -> None:
    """Turn a monitor's event log into a diary."""
    from ..monitor.log import read_log
    from ..scanning.formats import write_outputs

    nights = read_log(log)
    for warning in nights[0].warnings:
        complain(warning)
    say(f"The diary is {write_outputs(nights, out)[0]}.")


@app.command()
def calibrate(
    recording: Annotated[
        str, typer.Argument(help="A recording of the room with no crying in it, ideally a whole night.")
    ],
    model: Model = DEFAULT_MODEL,
    false_alarms: Annotated[float, typer.Option(help="How many false alarms you accept in 8 hours.")] = 1.0,
    max_missed: Annotated[
        float, typer.Option(min=0, max=1, help="Refuse a threshold that misses more than this share of cries.")
    ] = 0.25,
    out: Annotated[Path, typer.Option(help="Where to save the threshold.")] = Path("bbcry-calibration.json"),
) -> None:
    """Set the threshold for your own room."""
    from ..runtime.classifier import load
    from ..runtime.room import calibrate_room, check_replaceable

    check_replaceable(out)
    classifier = load(model)
    try:
        room, warnings = calibrate_room(classifier, recording, false_alarms, max_missed)
    except AudioError as error:
        raise BbcryError(f"{recording}: {error}") from error
    for warning in warnings:
        complain(f"{recording}: {warning}")
    room.save(out)
    say(
        f"Threshold {room.threshold:.3f} (default {classifier.threshold:.3f}): {room.false_alarms_per_night:.1f} false "
        f"alarm(s) a night in these {span(room.recording_s)}. Other nights will differ.",
        f"It misses {room.missed:.0%} of the model's short, clean test cries "
        f"(default: {room.missed_by_default:.0%}); noise adds to that.",
        f"Use it with: bbcry listen --calibration {out}",
    )
