"""Synthetic audio and small servers for the tests. Nothing made here supports an accuracy claim."""

import json
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from bbcry_hf.audio.encoding import encode
from bbcry_hf.audio.example import synthetic_cry

ROOT = Path(__file__).parent.parent
DATA = ROOT.parent / "shared" / "data"
RATE = 16_000
BBCRY = [sys.executable, "-m", "bbcry_hf"]

needs_data = pytest.mark.skipif(not DATA.exists(), reason="needs the real audio in ../shared/data")


def needs_program(*names):
    missing = [name for name in names if shutil.which(name) is None]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}, which .ci/run installs")


def hiss(seconds, seed=0, level=0.003):
    return np.random.default_rng(seed).normal(0, level, round(seconds * RATE)).astype(np.float32)


def room_with_cries(seconds, *bouts):
    """Quiet hiss, with a synthetic cry at each (start, length)."""
    audio = hiss(seconds)
    for seed, (start, length) in enumerate(bouts):
        audio[start * RATE : (start + length) * RATE] += synthetic_cry(length, seed)
    return audio


def write_audio(path, audio):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(audio, *(("flac", "flac") if path.suffix == ".flac" else ("wav", "pcm_s16le"))))
    return path


def tone(hertz, seconds, seed):
    return hiss(seconds, seed, 0.02) + 0.3 * np.sin(
        2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE, dtype=np.float32
    )


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)


def bbcry(*arguments, status=0, **options):
    done = subprocess.run([*BBCRY, *map(str, arguments)], capture_output=True, text=True, timeout=1200, **options)
    assert done.returncode == status, done.stderr[-3000:]
    assert "Traceback" not in done.stderr, done.stderr[-3000:]
    return done


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, port=None, **options):
    process = subprocess.Popen(list(map(str, command)), **options)
    try:
        if port:
            wait_for(lambda: is_listening(port), 90)
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def serving(handler):
    handler.log_message = lambda *_: None
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def without_modules(*names):
    """Python source that makes these packages look not installed."""
    return f"import sys; sys.modules.update(dict.fromkeys({names!r}))\n"


def python(source, *arguments, **options):
    done = subprocess.run(
        [sys.executable, "-c", source, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout
