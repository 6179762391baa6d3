"""Where live audio comes from. No message here ever holds an address, since addresses hold passwords."""

import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

import av
import numpy as np

from ..audio import MonoResampler, Samples
from ..audio.containers import FORMATS, open_container
from ..audio.decoding import Decoder
from ..audio.mono import check_format
from ..errors import AudioError, BbcryError, needs_extra
from . import capture
from .playlists import is_playlist, segment_opener
from .trust import Trust

BLOCK_SAMPLES = 2048  # at the source's own rate: a quarter of a second at most
TIMEOUT_S = 4.0
TIMEOUTS_S = (2 * TIMEOUT_S, TIMEOUT_S)  # to open, and to read
SCHEMES = ("rtsp", "rtsps", "http", "https")
TLS_PORTS = {"https": 443, "rtsps": 322}
PROTOCOLS = "crypto,http,https,rtp,rtsp,rtsps,tcp,tls,udp"
# The others open further addresses, and FFmpeg would not hold those to the TLS settings.
SINGLE_ADDRESS_FORMATS = ",".join(sorted(av.formats_available - {"concat", "dash", "hls", "imf"}))
# Little probing and no buffering, or the first seconds would arrive late.
LIVE = {"analyzeduration": "300000", "probesize": "16384"}


class Source(Protocol):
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
        if name.partition("://")[0].lower() not in SCHEMES:
            raise BbcryError(f"a stream's address must start with {', '.join(f'{scheme}://' for scheme in SCHEMES)}")
        return NetworkStream(name, trust)
    if name and Path(name).is_file():
        raise BbcryError("that is a file: use `bbcry scan` on it, or pipe it to `bbcry listen -`")
    require_portaudio()
    return Microphone(name or "")


def decoded(file: Any, what: str, **options: Any) -> Iterator[Samples]:
    try:
        with open_container(file, **options) as container:
            yield from Decoder(container, BLOCK_SAMPLES, live=True).blocks()
    except av.ExitError:
        raise AudioError(f"{what} has stalled") from None
    except (av.FFmpegError, OSError) as error:
        raise AudioError(f"{what} failed ({error.strerror})") from None


class NetworkStream:
    reconnects = True

    def __init__(self, url: str, trust: Trust) -> None:
        self._url, self._trust = url, trust
        try:
            address = urlsplit(url)
            port = address.port or TLS_PORTS.get(address.scheme, 0)
        except ValueError:
            raise BbcryError(
                "the stream's address can't be read: percent-encode odd characters in a password"
            ) from None
        self._tls_server = (address.hostname or "", port) if address.scheme in TLS_PORTS else None

    def blocks(self) -> Iterator[Samples]:
        try:
            yield from self._playlist() if is_playlist(self._url) else self._single_address()
        except AudioError:
            if self._tls_server and (objection := self._trust.objection_to(self._tls_server)):
                raise AudioError(f"the stream failed: {objection}") from None
            raise
        raise AudioError("the stream ended")

    def _single_address(self) -> Iterator[Samples]:
        options = {
            "rtsp_flags": "prefer_tcp",
            "protocol_whitelist": PROTOCOLS,
            "format_whitelist": SINGLE_ADDRESS_FORMATS,
        }
        with self._trust.ffmpeg_options(self._tls_server) as tls:
            yield from decoded(self._url, "the stream", container_options=LIVE | options | tls, timeout=TIMEOUTS_S)

    def _playlist(self) -> Iterator[Samples]:
        options = LIVE | {"http_persistent": "0", "http_multiple": "0"}
        opener = segment_opener(self._trust, TIMEOUT_S)
        return decoded(
            self._url, "the stream", format="hls", container_options=options, io_open=opener, timeout=TIMEOUTS_S
        )


@dataclass(frozen=True)
class StandardInput:
    rate: int | None
    channels: int
    reconnects = False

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
    reconnects = True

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
                rate, channels = map(int, header.split())
                resampler, size = MonoResampler(rate, channels), int(capture.BLOCK_S * rate) * channels * 4
                while len(data := in_time(partial(process.stdout.read, size), TIMEOUT_S)) == size:
                    yield resampler.push(np.frombuffer(data, np.float32).reshape(-1, channels).T)
            finally:
                process.kill()
        raise AudioError("the microphone has stopped; is it unplugged?")
