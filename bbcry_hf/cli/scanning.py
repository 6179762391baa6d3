"""`bbcry scan` and `bbcry diary`."""

import re
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import BbcryError
from ..names import DEFAULT_MODEL
from ..reporting import wording
from ..runtime.rules import EpisodeRules
from ..text import span
from .home import Calibration, chosen_home
from .output import Json, Model, Threads, complain, exit_status, report_failure, say, say_json

if TYPE_CHECKING:
    from ..scanning.night import Night

app = typer.Typer()

Threshold = Annotated[
    float | None,
    typer.Option(help="The cry probability that starts an episode.  [default: the model's]", show_default=False),
]
MinDuration = Annotated[float, typer.Option(metavar="SECONDS", help="Ignore crying shorter than this.")]
SEVERAL_STARTS = "--start is one recording's clock time, and there are several"
TIME_FORMATS = [f"%Y-%m-%d{gap}%H:%M{rest}" for gap in " T" for rest in ("", ":%S", "%z", ":%S%z")]


@app.command()
def scan(
    paths: Annotated[list[str], typer.Argument(metavar="PATH", help="Recordings, or folders of them.")],
    model: Model = DEFAULT_MODEL,
    threads: Threads = None,
    json: Json = False,
    out: Annotated[
        Path | None, typer.Option(help="Add to the diary, CSV and label files here. A scan resumes from it.")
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
    from ..scanning.archive import scan_takes
    from ..scanning.diary import Diary, file_entry, timed_entry
    from ..scanning.takes import into_takes

    rules, home = EpisodeRules(threshold, min_duration, max_pause), chosen_home(calibration, model)
    takes = into_takes(list(dict.fromkeys(find_audio(paths))))
    if start and len(takes) > 1:
        raise BbcryError(SEVERAL_STARTS)
    diary = out and Diary(out)
    nights = []
    outcomes = scan_takes(takes, model, rules, home, threads, out and out / ".finished", dask)
    for take, found in tqdm(outcomes, "Scanning", len(takes), leave=False, disable=len(takes) < 2 or None):
        if start and len(found) > 1:  # they had the names of one recorder's segments, but none follows another
            raise BbcryError(SEVERAL_STARTS)
        for night in found:
            entry = diary and (file_entry(night) if night.files is None else timed_entry(night, take.series))
            if start:
                night.begin_at(start)
            with tqdm.external_write_mode():
                report_night(night, json)
            if diary and entry:
                diary.add(entry)
        nights += found
    if diary and not diary.is_empty:
        page = diary.write()
        if not json:
            say(f"The diary is {page}.")
    if not json and any(episode.reason for night in nights for episode in night.episodes):
        say("", wording.DISCLAIMER)
    unreadable = any(each.error for night in nights for each in (night, *(night.files or ())))
    raise exit_status(unreadable, not_heard=any(night.warnings and not night.episodes for night in nights))


def report_night(night: Night, json: bool) -> None:
    if night.error:
        report_failure(night.title, night.error, json)
        return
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


def say_night_as_json(night: Night) -> None:
    """Printing nothing means a quiet night that was heard whole. A recorder's segments speak for themselves."""
    for file in night.files or ():
        if file.error:
            say_json({"path": file.title, "error": file.error})
        else:
            say_night_as_json(file)
    losses = {"warnings": night.warnings, "unheard": night.unheard} if night.warnings else {}
    episodes = night.episodes if night.files is None else []
    for episode in episodes:
        moment = night.moment(episode.start_s)
        clock = {"start_time": moment.isoformat(timespec="seconds")} if moment else {}
        say_json({"path": night.title} | asdict(episode) | clock | wording.notice_field(episode.reason) | losses)
    if losses and not episodes:
        say_json({"path": night.title, "error": "; ".join(night.warnings)} | losses)


@app.command()
def diary(
    log: Annotated[Path, typer.Argument(help="An event log from `bbcry listen --log`.")],
    out: Annotated[Path, typer.Option(help="Add to the diary, CSV and label files here.")] = Path("diary"),
) -> None:
    """Turn a monitor's event log into a diary."""
    from ..monitor.log import read_log
    from ..scanning.diary import Diary, timed_entry

    nights = read_log(log)
    for warning in nights[0].warnings:
        complain(warning)
    book, unrotated = Diary(out), re.sub(r"\.\d+$", "", str(log.resolve()))
    for night in nights:
        book.add(timed_entry(night, f"{unrotated} {night.title}"))
    say(f"The diary is {book.write()}.")
