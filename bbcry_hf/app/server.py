"""Starts the page's server."""

import ipaddress
import os
import secrets
import signal
import ssl
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import gradio as gr
from starlette.middleware import Middleware
from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles

from ..audio.example import example_file
from ..errors import BbcryError
from ..monitor.receivers.destinations import Destinations
from ..monitor.settings import WatchSettings
from ..names import SHIPPED_MODELS
from ..runtime.classifier import Classifier, load
from ..runtime.home import Home
from .access import Gate
from .answers import answer_clip
from .examples import Examples, read_examples
from .jobs import clip_job, night_job
from .live import live_routes
from .night_view import REDATE_ROUTE
from .page import build_page
from .sessions import Sessions
from .uploads import upload_route

STATIC = Path(__file__).parent / "static"
HOSTED_UPLOAD_MB, LOCAL_UPLOAD_MB = 300, 4000


@dataclass(frozen=True)
class Address:
    """`host` and `port` default to Gradio's variables, and then to 127.0.0.1:7860."""

    host: str | None = None
    port: int | None = None
    password: str | None = None
    certificate: Path | None = None
    key: Path | None = None

    @property
    def is_local(self) -> bool:
        try:
            return ipaddress.ip_address(("127.0.0.1" if self.host is None else self.host).strip("[]")).is_loopback
        except ValueError:
            return self.host == "localhost"

    def check_certificate(self) -> None:
        try:
            if self.certificate:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate, self.key)
        except OSError as error:
            raise BbcryError(f"{self.certificate} and {self.key} are not a PEM certificate and its key") from error


def serve(
    model: str | None = None,
    address: Address | None = None,
    examples: Path | None = None,
    destinations: Destinations | None = None,
    name: str = WatchSettings.name,
    hosted: bool = False,
    home: Home | None = None,
) -> None:
    """Serves until interrupted. A hosted page is open to all, so its live sessions have no receivers."""
    address = address or Address()
    address.check_certificate()
    classifiers, offered = load_models(model, home), read_examples(examples)
    sessions = Sessions(Destinations() if hosted or destinations is None else destinations, name)
    password = address.password or (None if address.is_local or hosted else secrets.token_urlsafe(9))
    upload_mb = HOSTED_UPLOAD_MB if hosted else LOCAL_UPLOAD_MB
    # Only this user can read the folder, and it goes with the server.
    with tempfile.TemporaryDirectory(prefix="bbcry-") as uploads, sessions.watched():
        os.environ |= {"GRADIO_TEMP_DIR": uploads, "GRADIO_ANALYTICS_ENABLED": "False"}
        page = build_page(classifiers, offered, hosted, upload_mb)
        try:
            _, url, _ = page.launch(
                server_name=address.host,
                server_port=address.port,
                ssl_certfile=str(address.certificate) if address.certificate else None,
                ssl_keyfile=str(address.key) if address.key else None,
                ssl_verify=False,  # only Gradio's own request to itself, at start-up
                share=False,
                quiet=True,
                prevent_thread_lock=True,
                ssr_mode=False,
                run_history=False,
                enable_monitoring=False,
                footer_links=[],
                max_file_size=f"{upload_mb}mb",
                app_kwargs={
                    "routes": routes(classifiers, offered, sessions, upload_mb),
                    "middleware": [] if hosted else [Middleware(Gate, password=password)],
                },
                theme=gr.themes.Base(primary_hue="slate", font=["system-ui", "sans-serif"], font_mono=["monospace"]),
                css_paths=STATIC / "page.css",
            )
        except OSError as error:
            where = f"{address.host or '127.0.0.1'}:{address.port or 7860}"
            raise BbcryError(f"the page can't be served on {where}; try another --port") from error
        print(f"Bbcry is at {url} (Ctrl-C stops it)", flush=True)
        if password and not address.password:
            print(f"Give any user name, and the password {password}", flush=True)
        for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, signal.default_int_handler)  # so that uploads go, and receivers hear of it
        page.block_thread()


def load_models(model: str | None, home: Home | None = None) -> dict[str, Classifier]:
    """Each answers once now, so that the first visitor does not wait for what is loaded on first use."""
    classifiers = {}
    with example_file() as file:
        for name in dict.fromkeys(filter(None, (model, *SHIPPED_MODELS))):
            shown = name if name in SHIPPED_MODELS else f"{Path(name).absolute().name} (own)"
            classifier = load(name, threads=1)
            classifiers[shown] = classifier.at_home(
                home if home and home.digest in classifier.checkpoint.digests else None
            )
            answer_clip(classifiers[shown], shown, str(file), "")
    return classifiers


def routes(
    classifiers: Mapping[str, Classifier], examples: Examples, sessions: Sessions, upload_mb: int
) -> list[BaseRoute]:
    return [
        upload_route("/page/clip", clip_job, classifiers, upload_mb),
        upload_route("/page/night", night_job, classifiers, upload_mb),
        REDATE_ROUTE,
        examples.route(),
        *live_routes(classifiers, sessions),
        Mount("/page/static", StaticFiles(directory=STATIC)),
    ]
