"""`bbcry demo`."""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import BbcryError, needs_extra
from ..monitor.settings import WatchSettings
from ..names import DEFAULT_MODEL
from .home import Calibration, chosen_home
from .output import MODEL_HELP, show_progress_messages
from .receiving import CaFile, Command, CommandOn, Log, Mqtt, Name, Push, Webhook

app = typer.Typer()

Examples = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="Real recordings to offer on the page, with their credits.txt.")
]


@app.command()
def demo(
    model: Annotated[str | None, typer.Option(metavar="NAME|FOLDER|HUB_ID", help=MODEL_HELP)] = None,
    host: Annotated[str, typer.Option(help="0.0.0.0 opens the page to your whole network.")] = "127.0.0.1",
    port: int = 7860,
    password: Annotated[
        str | None, typer.Option(envvar="BBCRY_PASSWORD", help="Beyond localhost, one is made up if you give none.")
    ] = None,
    certificate: Annotated[Path | None, typer.Option(help="Serve https with this PEM certificate.")] = None,
    key: Annotated[Path | None, typer.Option(help="The certificate's private key.")] = None,
    examples: Examples = None,
    calibration: Calibration = None,
    name: Name = WatchSettings.name,
    log: Log = None,
    webhook: Webhook = None,
    push: Push = None,
    command: Command = None,
    command_on: CommandOn = None,
    mqtt: Mqtt = None,
    ca_file: CaFile = None,
) -> None:
    """Serve the web page on this machine.

    Its live sessions send their events to the same receivers as `listen` does.
    """
    with needs_extra("demo"):
        from ..app import Address, serve
    from ..monitor.receivers.destinations import Destinations
    from ..monitor.trust import Trust

    if (certificate is None) != (key is None):
        raise BbcryError("--certificate and --key go together")
    show_progress_messages()
    destinations = Destinations(log, webhook or (), push or (), command, command_on or (), mqtt, Trust(ca_file))
    home = chosen_home(calibration, model or DEFAULT_MODEL)
    serve(model, Address(host, port, password, certificate, key), examples, destinations, name, home=home)
