"""Every feature through every interface, on synthetic audio of several sizes."""

import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..audio import SAMPLE_RATE, load_audio
from ..audio.encoding import encode
from ..audio.example import synthetic_cry
from ..errors import BbcryError
from ..evaluation.summary import NOTHING, Table
from ..evaluation.timing import median_seconds
from ..runtime.checkpoint import checkpoint_path
from ..runtime.classifier import Classifier, load

LENGTHS_S = {"1 s": 1, "7 s": 7, "1 hour": 3600}
MANY_FILES, USUAL_CORPUS, USUAL_EXPORT_CLIPS = 10_000, 200, 10
BBCRY = [sys.executable, "-m", "bbcry_hf"]
COLD_PIPELINE = (
    "import sys, transformers, bbcry_hf, bbcry_hf.modeling;"
    "transformers.pipeline('audio-classification', sys.argv[1])(bbcry_hf.load_audio(sys.argv[2]))"
)
# A child starts with its parent's peak memory, so a small process in between does the measuring.
MEASURE = (
    "import resource, subprocess, sys, time; start = time.perf_counter();"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
RSS_UNITS_PER_MB = 1e6 if sys.platform == "darwin" else 1e6 / 1024


@dataclass(frozen=True)
class Job:
    interface: str
    input: str
    seconds: float
    peak_mb: float | None = None


def process(interface: str, given: str, *command: object, runs: int = 1) -> Job:
    """A fresh process, start-up included."""
    results = []
    for _ in range(runs):
        done = subprocess.run([sys.executable, "-c", MEASURE, *map(str, command)], capture_output=True, text=True)
        if done.returncode:
            raise BbcryError(f"{interface} failed on {given}:\n{done.stderr}")
        results.append([float(value) for value in done.stdout.split()])
    seconds, peak = np.median(results, axis=0)
    return Job(interface, given, float(seconds), float(peak) / RSS_UNITS_PER_MB)


def call(interface: str, given: str, function: Callable[[], object], warm_up: bool) -> Job:
    """In this process, with the model already loaded."""
    return Job(interface, given, median_seconds({"": function}, rounds=1, warm_up=warm_up)[""])


def time_interfaces(model: str) -> list[Job]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        minute = np.concatenate([synthetic_cry(12), np.random.default_rng(0).normal(0, 0.01, 48 * SAMPLE_RATE)])
        files = {name: folder / f"{seconds}.flac" for name, seconds in LENGTHS_S.items()}
        for name, path in files.items():
            path.write_bytes(encode(np.resize(minute.astype(np.float32), LENGTHS_S[name] * SAMPLE_RATE)))
        parts = (time_commands, time_many_files, time_corpus_tools, time_libraries, time_page)
        return [job for part in tqdm(parts, "Timing", disable=None, leave=False) for job in part(model, files, folder)]


def time_commands(model: str, files: dict[str, Path], _: Path) -> Iterator[Job]:
    yield process("bbcry --help", NOTHING, *BBCRY, "--help", runs=3)
    for command in ("classify", "scan"):
        for name, path in files.items():
            yield process(f"bbcry {command}", name, *BBCRY, command, path, "--model", model, "--threads", 1, runs=3)
    yield process(
        "pipeline, fresh process", "7 s", sys.executable, "-c", COLD_PIPELINE, checkpoint_path(model), files["7 s"]
    )


def time_many_files(model: str, files: dict[str, Path], folder: Path) -> Iterator[Job]:
    (folder / "many").mkdir()
    for number in range(MANY_FILES):
        (folder / "many" / f"{number}.flac").hardlink_to(files["7 s"])
    for command, cores in (("classify", 1), ("classify", 2), ("scan", 2)):
        arguments = [command, folder / "many", "--model", model, "--threads", cores]
        yield process(f"bbcry {command}, {cores} core(s)", f"{MANY_FILES:,} files of 7 s", *BBCRY, *arguments)


def time_corpus_tools(model: str, _: dict[str, Path], folder: Path) -> Iterator[Job]:
    corpus, cry, rng = folder / "corpus", synthetic_cry(3), np.random.default_rng(0)
    for scale in (1, 10):
        for number in range(USUAL_CORPUS * scale):
            label = ("no_cry", "pain", "discomfort")[number % 3]
            path = corpus / label / f"group{number // 12}" / f"{number}.flac"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(encode(cry * (label != "no_cry") + rng.normal(0, 0.01, len(cry)).astype(np.float32)))
        given = f"{USUAL_CORPUS * scale:,} clips of 3 s"
        yield process("bbcry inspect", given, *BBCRY, "inspect", corpus)
        yield process("bbcry evaluate", given, *BBCRY, "evaluate", corpus, "--model", model)
        clips = [f"--clips={path}" for path in list(corpus.glob("pain/*/*"))[: USUAL_EXPORT_CLIPS * scale]]
        shutil.rmtree(folder / "export", ignore_errors=True)
        yield process(
            "bbcry export", f"{len(clips)} clips of 3 s", *BBCRY, "export", model, "--out", folder / "export", *clips
        )


def time_libraries(model: str, files: dict[str, Path], folder: Path) -> Iterator[Job]:
    from transformers import pipeline

    from ..release.export import TORCHSCRIPT_NAME, TorchScriptBackend

    classifier = load(model, threads=1)
    scripted = Classifier(classifier.checkpoint, TorchScriptBackend(folder / "export" / TORCHSCRIPT_NAME))
    pipe = pipeline("audio-classification", checkpoint_path(model))
    interfaces: dict[str, Callable[[Path], object]] = {
        "Python": classifier.classify,
        "TorchScript": scripted.classify,
        "pipeline": lambda path: pipe(load_audio(path)),
    }
    for interface, function in interfaces.items():
        for name, path in files.items():
            yield call(interface, name, partial(function, path), warm_up=LENGTHS_S[name] < 60)


def time_page(model: str, files: dict[str, Path], _: Path) -> Iterator[Job]:
    from gradio_client import Client, handle_file

    with demo_server(model) as address:
        client = Client(address, verbose=False, analytics_enabled=False, download_files=False)
        for name, path in files.items():
            short = LENGTHS_S[name] < 60
            ask = partial(client.predict, handle_file(path), api_name="/classify" if short else "/diary")
            yield call("web page, upload included", name, ask, warm_up=short)


@contextmanager
def demo_server(model: str) -> Iterator[str]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with subprocess.Popen([*BBCRY, "demo", "--model", model, "--port", str(port)], stdout=subprocess.PIPE) as server:
        assert server.stdout is not None
        try:
            server.stdout.readline()  # it prints its address once it serves
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def interface_table(jobs: list[Job]) -> Table:
    rows = [
        [
            job.interface,
            job.input,
            f"{job.seconds:.2f} s" if job.seconds >= 1 else f"{1000 * job.seconds:.3g} ms",
            f"{job.peak_mb:.0f} MB" if job.peak_mb else NOTHING,
        ]
        for job in jobs
    ]
    note = "Synthetic 16 kHz FLAC, decoding included. Rows with a peak memory are fresh processes, start-up and all."
    return Table("Every interface", ["", "input", "time", "peak memory"], rows, note)
