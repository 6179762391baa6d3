"""Where live audio comes from. No message here ever holds an address, since addresses hold passwords."""

import errno
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import av
import numpy as np

from ..audio import MonoResampler, Samples
from ..audio.containers import FORMATS
from ..audio.decoding import Decoder
from ..audio.mono import check_format
from ..errors import AudioError, BbcryError, needs_extra
from . import capture
from .addresses import ENCODING_HINT, split_address
from .playlists import is_playlist, segment_opener
from .trust import Trust

BLOCK_SAMPLES = 2048  # at the source's own rate: a quarter of a second at most
TIMEOUT_S = 4.0
TIMEOUTS_S = (30.0, TIMEOUT_S)  # to open, which an on-demand stream is slow to do, and to read
NO_CONNECTION = (errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ENETUNREACH, errno.ETIMEDOUT)
SCHEMES = ("rtsp", "rtsps", "http", "https")
TLS_PORTS = {"https": 443, "rtsps": 322}
PROTOCOLS = "crypto,http,https,rtp,rtsp,rtsps,tcp,tls,udp"
# The others open further addresses, and FFmpeg would not hold those to the TLS settings.
SINGLE_ADDRESS_FORMATS = ",".join(sorted(av.formats_available - {"concat", "dash", "hls", "imf"}))
# Little probing and no buffering, or the first seconds would arrive late.
LIVE = {"analyzeduration": "300000", "probesize": "16384"}


class TurnedAwayError(AudioError):
    """Nothing answers, or the password is wrong: asking in another way would not help."""


class Source(Protocol):
    @property
    def states_its_rate(self) -> bool: ...

    @property
    def reconnects(self) -> bool: ...

    def blocks(self) -> Iterator[Samples]:
        """Mono 16 kHz blocks as they arrive. Raises `AudioError` when the source breaks."""


def open_source(name: str | None, trust: Trust, rate: int | None = None, channels: int = 1) -> Source:
    """`-`, a camera's address, or a microphone's number or name; by default, the system's microphone."""
    if name == "-":
        if rate:
            check_format(rate, channels)
        return StandardInput(rate, channels)
    if rate:
        raise BbcryError("--rate describes raw samples on standard input; every other source states its own")
    if name and any(mark in name for mark in ("://", "@")):
        return NetworkStream(name, trust)
    if name and Path(name).is_file():
        raise BbcryError("that is a file: use `bbcry scan` on it, or pipe it to `bbcry listen -`")
    require_portaudio()
    return Microphone(name or "")


def decoded(file: Any, what: str, patience_s: float | None = None, **options: Any) -> Iterator[Samples]:
    try:
        with av.open(file, "r", **options) as container:
            yield from Decoder(container, BLOCK_SAMPLES, live=True, patience_s=patience_s).blocks()
    except av.ExitError:
        raise AudioError(f"{what} has stalled") from None
    except av.HTTPUnauthorizedError:
        raise TurnedAwayError(f"{what} refuses the user name or password") from None
    except (av.FFmpegError, OSError) as error:
        kind = TurnedAwayError if error.errno in NO_CONNECTION else AudioError
        raise kind(f"{what} failed ({error.strerror})") from None


class NetworkStream:
    reconnects = states_its_rate = True

    def __init__(self, url: str, trust: Trust) -> None:
        self._url, self._trust = url, trust
        address = split_address(url, "a stream", SCHEMES)
        port = address.port or TLS_PORTS.get(address.scheme, 0)
        self._tls_server = (address.hostname or "", port) if address.scheme in TLS_PORTS else None
        self._hint = f"; {ENCODING_HINT}" if "@" in address.path + address.query else ""
        # A camera is asked for its sound alone, unless it has shown that it gives none that way.
        self._requests = [{"allowed_media_types": "audio"}, {}] if address.scheme.startswith("rtsp") else [{}]

    def blocks(self) -> Iterator[Samples]:
        try:
            yield from self._playlist() if is_playlist(self._url) else self._first_that_works()
        except AudioError as error:
            objection = self._trust.objection_to(self._tls_server) if self._tls_server else None
            raise AudioError(f"the stream failed: {objection}" if objection else f"{error}{self._hint}") from None
        raise AudioError("the stream ended")

    def _first_that_works(self) -> Iterator[Samples]:
        for request in self._requests:
            blocks = self._single_address(request)
            try:
                first = next(blocks, None)
            except AudioError as error:
                if isinstance(error, TurnedAwayError) or request is self._requests[-1]:
                    raise
                continue
            if first is not None:
                self._requests.sort(key=lambda other: other is not request)
                yield first
                yield from blocks
                return

    def _single_address(self, request: dict[str, str]) -> Iterator[Samples]:
        options = LIVE | {
            "rtsp_flags": "prefer_tcp",
            "protocol_whitelist": PROTOCOLS,
            "format_whitelist": SINGLE_ADDRESS_FORMATS,
        }
        with self._trust.ffmpeg_options(self._tls_server) as tls:
            yield from decoded(
                self._url, "the stream", TIMEOUT_S, container_options=options | request | tls, timeout=TIMEOUTS_S
            )

    def _playlist(self) -> Iterator[Samples]:
        options = LIVE | {"http_persistent": "0", "http_multiple": "0"}
        opener = segment_opener(self._trust, TIMEOUT_S)
        return decoded(
            self._url,
            "the stream",
            TIMEOUTS_S[0],  # its segments come seconds apart
            format="hls",
            container_options=options,
            io_open=opener,
            timeout=TIMEOUTS_S,
        )


@dataclass(frozen=True)
class StandardInput:
    rate: int | None
    channels: int
    reconnects = False

    @property
    def states_its_rate(self) -> bool:
        return self.rate is None

    def blocks(self) -> Iterator[Samples]:
        raw = {"sample_rate": str(self.rate), "ch_layout": f"{self.channels}c"}
        options = (
            LIVE
            | {"protocol_whitelist": "pipe"}
            | (raw if self.rate else {"format_whitelist": FORMATS, "ignore_length": "1"})
        )
        what = "standard input" if self.rate else "standard input (raw samples need --rate)"
        return decoded(
            f"pipe:{sys.stdin.fileno()}", what, format="s16le" if self.rate else None, container_options=options
        )


def require_portaudio() -> None:
    """Tried in another process: loading it here would add a fifth to the monitor's memory."""
    with needs_extra("monitor"):
        if find_spec("sounddevice") is None:
            raise ModuleNotFoundError(name="sounddevice")
    if subprocess.run([sys.executable, "-P", "-c", "import sounddevice"], capture_output=True).returncode:
        raise BbcryError("microphones need the PortAudio library (Debian: apt install libportaudio2)")


def list_microphones() -> list[dict[str, Any]]:
    require_portaudio()
    import sounddevice

    return [device for device in sounddevice.query_devices() if device["max_input_channels"]]


@dataclass(frozen=True)
class Microphone:
    name: str
    reconnects = states_its_rate = True

    def blocks(self) -> Iterator[Samples]:
        command = [sys.executable, "-P", capture.__file__, self.name]
        pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, **pipes) as process:
            assert process.stdout is not None

            def in_time(read: Callable[[], bytes], seconds: float) -> bytes:
                watchdog = threading.Timer(seconds, process.kill)
                watchdog.daemon = True
                watchdog.start()
                try:
                    return read()
                finally:
                    watchdog.cancel()

            try:
                if not (header := in_time(process.stdout.readline, 2 * TIMEOUT_S)):
                    raise AudioError("the microphone is missing or busy; `bbcry listen --list` shows what there is")
                if header == capture.SEVERAL:
                    raise AudioError(
                        "several microphones match that name; give one's number from `bbcry listen --list`"
                    )
                rate, channels = map(int, header.split())
                resampler, size = MonoResampler(rate, channels), int(capture.BLOCK_S * rate) * channels * 4
                while len(data := in_time(partial(process.stdout.read, size), TIMEOUT_S)) == size:
                    yield resampler.push(np.frombuffer(data, np.float32).reshape(-1, channels).T)
            finally:
                process.kill()
        raise AudioError("the microphone has stopped; is it unplugged?")
