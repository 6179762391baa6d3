"""Delivers events. Each receiver has its own thread and queue, so a slow or dead one delays nothing else."""

import logging
import os
import queue
import shlex
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from ..errors import BbcryError, needs_extra
from .events import Event
from .trust import Trust, refused_certificate

logger = logging.getLogger(__name__)

Receiver = Callable[[Event], None]

BACKLOG = 10_000
RETRY_WAITS_S = (1, 3, 10, 30)
HTTP_TIMEOUT_S, COMMAND_TIMEOUT_S = 5, 30
PUSH_HEARTBEAT_S = 3600
LOG_START = b'{"event"'
URGENT = ("started", "cant_hear", "exited")


class DeliveryError(BbcryError):
    """Worth trying again. The message never holds an address."""


class QueuedSink:
    """One receiver behind a queue and a thread of its own."""

    def __init__(self, name: str, receiver: Receiver) -> None:
        self.name, self.receiver = name, receiver
        self._events: queue.Queue[Event | None] = queue.Queue(BACKLOG)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def send(self, event: Event | None) -> None:
        if self._events.full():
            with suppress(queue.Empty):
                self._events.get_nowait()  # the newest state matters most
        self._events.put_nowait(event)

    def wait(self, deadline: float) -> None:
        self._thread.join(max(deadline - time.monotonic(), 0))

    def _run(self) -> None:
        while (event := self._events.get()) is not None:
            if event.event == "heartbeat" and not self._events.empty():
                continue  # what is waiting says as much
            for wait_s in (*RETRY_WAITS_S, None):
                try:
                    self.receiver(event)
                except DeliveryError as error:
                    logger.warning("%s: %s", self.name, error)
                    if wait_s and self._worth_retrying(event, wait_s):
                        continue
                except Exception as error:  # one bad delivery must not end all later ones
                    logger.warning("%s: %s", self.name, getattr(error, "strerror", None) or type(error).__name__)
                break

    def _worth_retrying(self, event: Event, wait_s: float) -> bool:
        """Waits, unless newer news arrives: that carries the whole state, and must not queue behind old news."""
        deadline = time.monotonic() + wait_s
        while event.event != "heartbeat" and not any(e is None or e.event in URGENT for e in self._events.queue.copy()):
            if time.monotonic() >= deadline:
                return True
            time.sleep(0.1)
        return False


class Dispatcher:
    def __init__(self, receivers: Sequence[tuple[str, Receiver]]) -> None:
        self._sinks = [QueuedSink(name, receiver) for name, receiver in receivers]

    def __call__(self, event: Event) -> None:
        for sink in self._sinks:
            sink.send(event)

    def close(self, patience_s: float = 3.0) -> None:
        deadline = time.monotonic() + patience_s
        for sink in self._sinks:
            sink.send(None)
        for sink in self._sinks:
            sink.wait(deadline)


def event_log(path: Path) -> Receiver:
    """Appends JSON lines. The file is opened for each one, so it may be rotated."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        file.seek(0)
        if not LOG_START.startswith(file.read(4096).lstrip(b"\0\r\n")[: len(LOG_START)]):
            raise BbcryError(f"{path} is not an event log, so nothing will be added to it; give another --log")
        file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
        if file.read(1) not in (b"", b"\n"):
            file.write(b"\n")  # a power cut left half a line

    def append(event: Event) -> None:
        with path.open("a", encoding="utf-8") as file:
            file.write(event.as_json() + "\n")

    return append


def webhook(url: str, trust: Trust, plain: bool = False) -> Receiver:
    """POSTs each event as JSON. `plain` posts only the message, for phone push services, with one heartbeat an hour."""
    with needs_extra("monitor"):
        import httpx

    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise BbcryError("a webhook's address must look like https://host/path, with any odd password percent-encoded")
    client, last_push = httpx.Client(timeout=HTTP_TIMEOUT_S, verify=trust.context()), time.monotonic()

    def post(event: Event) -> None:
        nonlocal last_push
        if plain and event.event == "heartbeat" and time.monotonic() - last_push < PUSH_HEARTBEAT_S:
            return
        last_push = time.monotonic()
        body, headers = event.as_json(), {"Content-Type": "application/json"}
        if plain:
            body = f"{event.name}: {event.message}"
            headers = {
                "Content-Type": "text/plain; charset=utf-8",
                "Priority": "high" if event.crying or not event.hearing else "low",
            }
        try:
            response = client.post(address, content=body, headers=headers)
        except httpx.HTTPError as error:
            cause = refused_certificate(error) or f"could not be reached ({type(error).__name__})"
            raise DeliveryError(cause) from None
        if not response.is_success:
            raise DeliveryError(f"answered {response.status_code}")

    return post


def command(line: str, kinds: Sequence[str] = ()) -> Receiver:
    """Runs a program, with no shell, for these kinds of event or all. The event's fields are in `BBCRY_*` variables."""
    try:
        arguments = shlex.split(line, posix=os.name != "nt")
    except ValueError as error:
        raise BbcryError(f"the command can't be read: {error}") from error
    if not arguments or shutil.which(arguments[0]) is None:
        raise BbcryError("the command's program can't be found, or is not executable")

    def run(event: Event) -> None:
        if kinds and event.event not in kinds:
            return
        fields = {f"BBCRY_{key.upper()}": "" if value is None else str(value) for key, value in asdict(event).items()}
        # Its input and output stay apart from ours, which may be the audio and the JSON lines.
        done = subprocess.run(
            arguments, env=os.environ | fields, stdin=subprocess.DEVNULL, stdout=sys.stderr, timeout=COMMAND_TIMEOUT_S
        )
        if done.returncode:
            logger.warning("command: exited with status %d", done.returncode)

    return run
