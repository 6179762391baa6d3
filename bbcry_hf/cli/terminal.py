"""A monitor's events on standard output, and on a terminal its level and state."""

import sys
import threading

from ..monitor.events import Event
from ..monitor.outbox import Receiver
from ..monitor.remote import Remote
from ..text import printable

METER_WIDTH, METER_FLOOR_DB = 24, -72
CLEAR_LINE = "\r\x1b[K"


class Terminal(Receiver):
    """When nothing reads the output any more, the monitor stops only if this is its one receiver."""

    name = "output"

    def __init__(self, json: bool, remote: Remote, stop: threading.Event, is_alone: bool) -> None:
        self._json, self._remote, self._stop, self._is_alone = json, remote, stop, is_alone
        self._is_live = sys.stderr.isatty()
        # Not sys.stdout: a write blocked on a full pipe would hold its lock, and with it the program's exit.
        self._out = open(sys.stdout.fileno(), "wb", buffering=0, closefd=False)  # noqa: SIM115
        if self._is_live:
            threading.Thread(target=self._draw, daemon=True).start()

    def send(self, event: Event) -> None:
        if self._json or event.event != "heartbeat":
            line = event.as_json() if self._json else printable(f"{event.time[11:19]}  {event.message}")
            self._show("")
            try:
                self._out.write(f"{line}\n".encode())
            except BrokenPipeError:
                if self._is_alone:
                    self._stop.set()

    def _draw(self) -> None:
        while self._is_live and not self._stop.wait(0.25):
            if watch := self._remote.watch:
                level_db = max(watch.level_db, METER_FLOOR_DB)
                bar = "#" * round(METER_WIDTH * (1 - min(level_db, 0) / METER_FLOOR_DB))
                state = "CRYING" if watch.crying else "no crying" if watch.hearing else "CAN'T HEAR"
                self._show(
                    f"[{bar:{METER_WIDTH}}] {level_db:4.0f} dB  {state if watch.has_begun else 'waiting for sound'}"
                )

    def _show(self, status: str) -> None:
        try:
            if self._is_live:
                print(CLEAR_LINE + status, end="", file=sys.stderr, flush=True)
        except OSError:  # the terminal has been closed
            self._is_live = False
