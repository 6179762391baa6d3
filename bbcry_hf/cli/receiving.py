"""The options for a monitor's receivers, which `listen` and `demo` share."""

from pathlib import Path
from typing import Annotated

import typer

Name = Annotated[str, typer.Option(help="This monitor's name in events and in Home Assistant.")]
Log = Annotated[Path | None, typer.Option(help="Append the events to this file, for `bbcry diary`.")]
Webhook = Annotated[
    list[str] | None, typer.Option(envvar="BBCRY_WEBHOOK", metavar="URL", help="POST each event as JSON.")
]
Push = Annotated[
    list[str] | None, typer.Option(envvar="BBCRY_PUSH", metavar="URL", help="POST each message as text, as ntfy wants.")
]
Command = Annotated[
    str | None, typer.Option(help="Run this for each event, with no shell. See BBCRY_EVENT and BBCRY_MESSAGE.")
]
CommandOn = Annotated[list[str] | None, typer.Option(metavar="EVENT", help="Run the command only for this event.")]
Mqtt = Annotated[str | None, typer.Option(envvar="BBCRY_MQTT", metavar="URL", help="mqtt://user:password@host")]
CaFile = Annotated[
    Path | None,
    typer.Option(envvar="BBCRY_CA_FILE", help="Also trust these PEM certificates, for your own camera or broker."),
]
