"""`bbcry listen`."""

import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import BbcryError
from ..monitor.events import Event
from ..monitor.settings import WatchSettings
from ..names import DEFAULT_MODEL
from ..runtime.rules import EpisodeRules
from ..text import printable
from .output import Json, Model, say_table, show_progress_messages
from .receiving import CaFile, Command, CommandOn, Log, Mqtt, Name, Push, Webhook
from .scanning import OUTDATED_CALIBRATION, Calibration, MinDuration, Threshold, chosen_threshold

if TYPE_CHECKING:
    from ..monitor.watch import Watch

app = typer.Typer()

METER_WIDTH, METER_FLOOR_DB = 24, -72
CLEAR_LINE = "\r\x1b[K"


class Terminal:
    """Prints events, and on a terminal the level and the state. Neither is done on the listening thread."""

    def __init__(self, json: bool, stop: threading.Event) -> None:
        self.json, self.stop = json, stop
        self.live = sys.stderr.isatty()
        self.watch: Watch | None = None
        # Not sys.stdout: a write blocked on a full pipe would hold its lock, and with it the program's exit.
        self._out = open(sys.stdout.fileno(), "wb", buffering=0, closefd=False)  # noqa: SIM115
        if self.live:
            threading.Thread(target=self._draw, daemon=True).start()

    def __call__(self, event: Event) -> None:
        if self.json or event.event != "heartbeat":
            line = event.as_json() if self.json else printable(f"{event.time[11:19]}  {event.message}")
            if self.live:
                print(CLEAR_LINE, end="", file=sys.stderr, flush=True)
            try:
                self._out.write(f"{line}\n".encode())
            except BrokenPipeError:
                self.stop.set()

    def show(self, watch: "Watch") -> None:
        self.watch = watch

    def _draw(self) -> None:
        while not self.stop.wait(0.25):
            if watch := self.watch:
                level_db = max(watch.level_db, METER_FLOOR_DB)
                bar = "#" * round(METER_WIDTH * (1 - min(level_db, 0) / METER_FLOOR_DB))
                state = "CAN'T HEAR" if not watch.hearing else "CRYING" if watch.crying else "no crying"
                print(
                    f"{CLEAR_LINE}[{bar:{METER_WIDTH}}] {level_db:4.0f} dB  {state}",
                    end="",
                    file=sys.stderr,
                    flush=True,
                )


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
    from ..monitor import listener, receivers, sources
    from ..monitor.clips import ClipRecorder
    from ..monitor.destinations import Destinations
    from ..monitor.trust import Trust
    from ..runtime.classifier import load

    if context.args:  # the usual message would repeat them, passwords and all
        raise BbcryError("give one source, in quotes if it holds spaces")
    if list_microphones:
        rows = ([str(d["index"]), d["name"], f"{d['default_samplerate']:.0f} Hz"] for d in sources.list_microphones())
        say_table(["number", "name", "rate"], rows)
        return
    show_progress_messages()
    rules = EpisodeRules(chosen_threshold(threshold, calibration, model), min_duration, cooldown)
    trust = Trust(ca_file)
    audio, classifier = sources.open_source(source, trust, rate, channels), load(model, threads=1)
    stop = threading.Event()
    terminal = Terminal(json, stop)
    destinations = Destinations(log, webhook or (), push or (), command, command_on or (), mqtt, trust)
    chosen: list[tuple[str, receivers.Receiver]] = [("output", terminal), *destinations.open(name)]
    recorder = ClipRecorder(clips) if clips else None
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    dispatcher = receivers.Dispatcher(chosen)
    try:
        listener.listen(
            audio,
            classifier,
            rules,
            WatchSettings(
                name, reminder, heartbeat, OUTDATED_CALIBRATION if calibration and not rules.threshold else ""
            ),
            dispatcher,
            stop,
            recorder,
            terminal.show,
        )
    finally:
        dispatcher.close()
