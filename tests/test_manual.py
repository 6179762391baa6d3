"""Runs every example in the manual, against stand-ins on loopback for whatever it names outside this machine.

A command must print the lines shown under it, where `...` stands for anything. Those lines come from a real cry, so
without ../shared/data the commands run on a synthetic one and only have to succeed.
"""

import re
import shlex
import signal
import subprocess
import sys
import threading
import zlib
from contextlib import ExitStack, contextmanager, nullcontext
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from camera import camera, needs_rtsp
from helpers import BBCRY, DATA, ROOT, free_port, hiss, needs_program, python, running, serving, tone, write_audio

from bbcry_hf import load_audio
from bbcry_hf.audio.encoding import encode
from bbcry_hf.audio.example import synthetic_cry

pytestmark = [needs_program("ffmpeg", "sox", "mosquitto", "openssl"), needs_rtsp]

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:<!-- (?P<file>[\w.]+) -->\n)?```(?P<language>\w+)\n(?P<code>.*?)```", re.DOTALL)
REAL_CRY = DATA / "corvin/RAR_D01.flac"
PROGRAMS = {"bbcry": BBCRY, "scripts/classify.sh": [ROOT / "scripts/classify.sh"], "openssl": ["openssl"]}
SMALL_MODEL = "model={hidden_size=32, intermediate_size=32, num_attention_heads=2, num_conv_pos_embeddings=8}"


class Internet(BaseHTTPRequestHandler):
    """Takes any push, and has a recording at any address."""

    def do_GET(self):
        self.do_POST()
        self.wfile.write(encode(hiss(1, zlib.crc32(self.path.encode()))))

    def do_POST(self):
        self.send_response(200)
        self.end_headers()


class Home:
    """A folder with the files that the examples name, and the servers that they talk to."""

    def __init__(self, folder, hub, teacher, launch, stack):
        self.folder, self.env, self.launch = folder, hub.env | {"BBCRY_SOURCE": "-"}, launch
        cry = load_audio(REAL_CRY) if DATA.exists() else synthetic_cry()
        sounds = {
            "recording.wav": cry,
            "night.wav": np.r_[hiss(5), cry, hiss(50)],
            "quiet-night.flac": hiss(60),
            "false-alarms/kettle.wav": hiss(3),
            "anna/monday.wav": hiss(10),
            "ben/vaccination.m4a": cry,
        }
        for seed, (infant, take) in enumerate(np.ndindex(6, 2)):
            sounds[f"my-cries/pain/{infant}/{take}.wav"] = synthetic_cry(2, seed + 1)
            sounds[f"my-cries/hunger/{infant}/{take}.wav"] = synthetic_cry(2, seed + 20)
            sounds[f"my-cries/no_cry/{infant}/{take}.wav"] = tone(200 + 50 * seed, 2, seed)
        for name, audio in sounds.items():
            write_audio(folder / name, audio)

        web, broker, camera_port, self.page_port = stack.enter_context(serving(Internet)), *(free_port() for _ in "abc")
        stack.enter_context(running(["mosquitto", "-p", broker], broker, stderr=subprocess.DEVNULL))
        stack.enter_context(
            camera(camera_port, f"filesrc location={folder}/night.wav ! wavparse ! audioconvert ! rtpL16pay")
        )
        quick = f"--set teacher.name={teacher} --set teacher.epochs=1 --set stages.epochs=1 --set '{SMALL_MODEL}'"
        self.swaps = {
            "@camera/stream": f"@127.0.0.1:{camera_port}/cot",
            "https://ntfy.sh": web,
            "@broker": f"@127.0.0.1:{broker}",
            "--host 0.0.0.0": "--host 127.0.0.1",
            "OWNER/": "owner/",
            "bbcry demo": f"bbcry demo --port {self.page_port}",
            ":7860": f":{self.page_port}",
            "bbcry fetch": f"bbcry fetch --mirror {web}",
            "--from bbcry-edge": "--from bbcry-edge --set stages.windows=256",
            "bbcry study": "bbcry study --seeds 1",
            "--nights 1": "--nights 0.1",
            "--recipe recipe.toml": f"--recipe {folder}/recipe.toml {quick}",
            " my-cries": f" {folder}/my-cries",
            "/opt/bbcry/bin/": "",
            "/var/lib/bbcry-%i/": "",
        }

    def local(self, text):
        for outside, stand_in in self.swaps.items():
            text = text.replace(outside, stand_in)
        return text

    def run(self, line, shown):
        words = shlex.split(self.local(line).replace("< night.wav", ""), comments=True)
        if words[0] == "accelerate":
            self.launch(ROOT / words[2], *words[3:-1], self.folder / words[-1])
        elif words[0] == "scripts/test.sh" or (
            words[0] == "scripts/classify.sh" and Path(sys.prefix) != ROOT / ".venv"
        ):
            assert (ROOT / words[0]).exists()  # one is running now, and the other would install a second environment
        else:
            command = [*PROGRAMS[words[0]], *words[1:]]
            self._expect(
                command, shown, endless=words[1:2] == ["demo"] or ("rtsp://" in line and "--check" not in line)
            )

    def _expect(self, command, shown, endless):
        with (
            (self.folder / "night.wav").open("rb") as stdin,
            running(command, stdin=stdin, stdout=subprocess.PIPE, text=True, cwd=self.folder, env=self.env) as process,
            deadline(process, 90) if endless else nullcontext(),
        ):
            if endless:
                assert_shows(process.stdout, map(self.local, shown))
                process.send_signal(signal.SIGINT)
            output = process.communicate()[0]
            assert process.returncode in ((0, 130) if endless else (0,)), command
        if DATA.exists() and not endless:
            assert_shows(iter(output.splitlines()), shown)


@contextmanager
def deadline(process, seconds):
    timer = threading.Timer(seconds, process.kill)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def assert_shows(lines, shown):
    seen = []
    for wanted in shown:
        pattern = ".*".join(map(re.escape, wanted.split("...")))
        while not (seen and re.fullmatch(pattern, seen[-1].rstrip())):
            seen.append(next(lines, None))
            assert seen[-1] is not None, f"{wanted!r} is not among {seen}"


@pytest.mark.parametrize("page", [page for page in PAGES if "```" in page.read_text()], ids=lambda page: page.name)
def test_every_example_runs_and_prints_what_is_shown(page, hub, tiny_wav2vec2, launch, tmp_path):
    with ExitStack() as stack:
        home, printed = Home(tmp_path, hub, tiny_wav2vec2, launch, stack), ""
        for block in BLOCK.finditer(page.read_text()):
            language, code = block["language"], block["code"]
            if block["file"]:
                (tmp_path / block["file"]).write_text(code)
            elif language == "python":
                printed = python(home.local(code), cwd=tmp_path, env=home.env)
            elif language == "text":
                assert_shows(iter(printed.splitlines()), code.splitlines() if DATA.exists() else [])
            elif language == "ini":
                home.run(re.search("ExecStart=(.*)", code)[1], [])
            else:
                assert language == "console"
                for example in code.split("$ ")[1:]:
                    line, *shown = example.splitlines()
                    home.run(line, shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
