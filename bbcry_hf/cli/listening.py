"""`bbcry listen`."""

import signal
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import BbcryError
from ..monitor.settings import SWITCH_S, WatchSettings
from ..names import DEFAULT_MODEL
from ..runtime.rules import EpisodeRules
from .home import Calibration, chosen_home
from .output import Json, Model, say, say_json, say_table, show_progress_messages
from .receiving import CaFile, Command, CommandOn, Log, Mqtt, Name, Push, Webhook
from .scanning import MinDuration, Threshold

if TYPE_CHECKING:
    from ..monitor.check import Finding

app = typer.Typer()

ENDINGS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")


@app.command(context_settings={"allow_extra_args": True})
def listen(
    context: typer.Context,
    source: Annotated[
        str | None,
        typer.Argument(
            envvar="BBCRY_SOURCE",
            help="A microphone's number or name, an rtsp:// or http:// address, or - for standard input.",
        ),
    ] = None,
    list_microphones: Annotated[bool, typer.Option("--list", help="List the microphones.")] = False,
    check: Annotated[
        bool,
        typer.Option("--check", help="Only test the sound, and send each receiver a test alert. Takes 15 s at most."),
    ] = False,
    rate: Annotated[
        int | None, typer.Option(help="Standard input is raw 16-bit little-endian samples at this rate.")
    ] = None,
    channels: Annotated[int, typer.Option(help="The channels of raw samples.")] = 1,
    model: Model = DEFAULT_MODEL,
    json: Json = False,
    name: Name = WatchSettings.name,
    log: Log = None,
    webhook: Webhook = None,
    push: Push = None,
    command: Command = None,
    command_on: CommandOn = None,
    mqtt: Mqtt = None,
    ca_file: CaFile = None,
    clips: Annotated[Path | None, typer.Option(help="Keep a clip of each episode in this folder.")] = None,
    keep_days: Annotated[
        int | None,
        typer.Option(min=1, help="Delete clips and lines of the log after this many days.  [default: never]"),
    ] = None,
    dead_after: Annotated[
        int, typer.Option(min=0, metavar="SECONDS", help="Have ntfy report a monitor that is silent for this long.")
    ] = SWITCH_S,
    threshold: Threshold = None,
    calibration: Calibration = None,
    min_duration: MinDuration = EpisodeRules.min_duration_s,
    cooldown: Annotated[
        float, typer.Option(metavar="SECONDS", help="Quiet needed before the crying counts as stopped.")
    ] = EpisodeRules.max_pause_s,
    reminder: Annotated[
        float, typer.Option(min=1, metavar="SECONDS", help="Repeat an alert that still holds this often.")
    ] = WatchSettings.reminder_s,
    heartbeat: Annotated[
        float, typer.Option(min=1, metavar="SECONDS", help="Send a sign of life this often.")
    ] = WatchSettings.heartbeat_s,
) -> None:
    """Listen to a room, and tell when crying starts and stops.

    It also tells when the sound is lost.
    """
    from ..monitor import listener, sources
    from ..monitor.addresses import without_secrets
    from ..monitor.check import check_monitor
    from ..monitor.clips import ClipFolder
    from ..monitor.episode_audio import EpisodeAudio
    from ..monitor.last_episode import LastEpisode
    from ..monitor.outbox import Dispatcher
    from ..monitor.receivers.destinations import Destinations
    from ..monitor.remote import Remote
    from ..monitor.trust import Trust
    from ..runtime.classifier import load
    from ..runtime.home import OUTDATED
    from .terminal import Terminal

    if context.args:  # the usual message would repeat them, passwords and all
        raise BbcryError("give one source, in quotes if it holds spaces")
    if list_microphones:
        rows = ([str(d["index"]), d["name"], f"{d['default_samplerate']:.0f} Hz"] for d in sources.list_microphones())
        say_table(["number", "name", "rate"], rows)
        return
    show_progress_messages()
    rules, home = EpisodeRules(threshold, min_duration, cooldown), chosen_home(calibration, model)
    trust, remote, stop = Trust(ca_file), Remote(), threading.Event()
    audio, classifier = sources.open_source(source, trust, rate, channels), load(model, threads=1)
    taught = classifier.at_home(home)
    destinations = Destinations(
        log, webhook or (), push or (), command, command_on or (), mqtt, trust, keep_days, dead_after
    )
    receivers = destinations.open(name, without_secrets(source or ""), remote)
    folder = ClipFolder(clips, remote.notify, keep_days) if clips else None
    if check:
        raise report_check(check_monitor(audio, receivers, name), json)

    last = LastEpisode(classifier, calibration, remote) if calibration and mqtt else None
    remote.not_crying = last.was_not_crying if last else None
    episode_audio = EpisodeAudio(folder, last.study if last else None) if folder or last else None
    if folder:
        threading.Thread(target=folder.prune_until, args=(stop,), daemon=True).start()
    for number in filter(None, (getattr(signal, ending, None) for ending in ENDINGS)):
        if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:  # under nohup, it goes on
            signal.signal(number, lambda *_: stop.set())
    settings = WatchSettings(name, reminder, heartbeat, OUTDATED if calibration and not home else "")
    dispatcher = Dispatcher([Terminal(json, remote, stop, is_alone=not receivers), *receivers], remote.notify)
    try:
        listener.listen(audio, taught, rules, settings, dispatcher, stop, remote, episode_audio)
    finally:
        dispatcher.close()


def report_check(findings: list[Finding], json: bool) -> typer.Exit:
    for finding in findings:
        if json:
            say_json(finding._asdict())
        else:
            say(f"{'ok    ' if finding.ok else 'FAILED'}  {finding.part}: {finding.detail}")
    if len(findings) == 1 and not json:
        say("No receiver was given, so alerts would show only in this terminal.")
    return typer.Exit(0 if all(finding.ok for finding in findings) else 1)
