"""Every feature through every interface, on synthetic audio of several sizes."""

import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from tqdm import tqdm

from ..audio import SAMPLE_RATE, Samples, load_audio
from ..audio.encoding import encode
from ..audio.example import synthetic_cry
from ..reporting.tables import Table
from ..runtime.backends import no_weight_bars
from ..runtime.checkpoint import checkpoint_path
from ..runtime.classifier import Classifier, load
from .measurement import Measurement, call, process

LENGTHS_S = {"1 s": 1, "7 s": 7, "10 minutes": 600, "1 hour": 3600}
CLIP, LONGEST = "7 s", "1 hour"
MANY_FILES, USUAL_CORPUS, USUAL_EXPORT_CLIPS = 10_000, 200, 10
MANY = f"{MANY_FILES:,} files of {CLIP}"
BBCRY = [sys.executable, "-m", "bbcry_hf"]
CLASSIFY, TWO_CORES, FRESH_PIPELINE = "bbcry classify", ", two cores", "pipeline, fresh process"
PIPELINE_SCRIPT = (
    "import sys, transformers, bbcry_hf, bbcry_hf.modeling;"
    "transformers.pipeline('audio-classification', sys.argv[1])(bbcry_hf.load_audio(sys.argv[2]))"
)


@dataclass(frozen=True)
class Inputs:
    folder: Path
    files: dict[str, Path]
    many: list[Path]

    @classmethod
    def write(cls, folder: Path) -> Self:
        minute = np.concatenate([synthetic_cry(12), hiss(48)])
        files = {name: folder / f"{seconds}.flac" for name, seconds in LENGTHS_S.items()}
        for name, path in files.items():
            path.write_bytes(encode(np.resize(minute, LENGTHS_S[name] * SAMPLE_RATE)))
        (folder / "many").mkdir()
        many = [folder / "many" / f"{number}.flac" for number in range(MANY_FILES)]
        for path in many:
            path.hardlink_to(files[CLIP])
        return cls(folder, files, many)


def hiss(seconds: int, seed: int = 0) -> Samples:
    return np.random.default_rng(seed).normal(0, 0.01, seconds * SAMPLE_RATE).astype(np.float32)


def time_interfaces(model: str) -> list[Measurement]:
    with tempfile.TemporaryDirectory() as folder:
        inputs = Inputs.write(Path(folder))
        parts = (time_commands, time_monitoring, time_corpus_tools, time_libraries, time_page)
        return [job for part in tqdm(parts, "Timing", disable=None, leave=False) for job in part(model, inputs)]


def time_commands(model: str, inputs: Inputs) -> Iterator[Measurement]:
    yield process("bbcry --help", "no input", *BBCRY, "--help", runs=5)
    for command in ("classify", "scan"):
        for cores, names in ((1, LENGTHS_S), (2, [LONGEST])):
            interface = f"bbcry {command}" + TWO_CORES * (cores == 2)
            arguments = [*BBCRY, command, "--model", model, "--threads", cores]
            for name in names:
                yield process(interface, name, *arguments, inputs.files[name], runs=5)
            yield process(interface, MANY, *arguments, inputs.folder / "many")
    for name in (CLIP, LONGEST):
        script = [sys.executable, "-c", PIPELINE_SCRIPT, checkpoint_path(model), inputs.files[name]]
        yield process(FRESH_PIPELINE, name, *script, runs=3 if name == CLIP else 1)


def time_monitoring(model: str, inputs: Inputs) -> Iterator[Measurement]:
    log, room, hour = inputs.folder / "events.jsonl", inputs.folder / "room.flac", inputs.files[LONGEST]
    yield process("bbcry listen -", LONGEST, *BBCRY, "listen", "-", "--model", model, "--log", log, stdin=hour)
    yield process("bbcry diary", f"the log of {LONGEST}", *BBCRY, "diary", log, "--out", inputs.folder / "diary")
    room.write_bytes(encode(hiss(LENGTHS_S[LONGEST])))
    options = ["--model", model, "--false-alarms", 8, "--out", inputs.folder / "room.json"]
    yield process("bbcry calibrate" + TWO_CORES, LONGEST, *BBCRY, "calibrate", room, *options)


def time_corpus_tools(model: str, inputs: Inputs) -> Iterator[Measurement]:
    corpus, cry = inputs.folder / "corpus", synthetic_cry(3)
    for scale in (1, 10):
        for number in range(USUAL_CORPUS * scale):
            label = ("no_cry", "pain", "discomfort")[number % 3]
            path = corpus / label / f"group{number // 12}" / f"{number}.flac"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(encode(cry * (label != "no_cry") + hiss(3, number)))
        given = f"{USUAL_CORPUS * scale:,} clips of 3 s"
        yield process("bbcry inspect", given, *BBCRY, "inspect", corpus)
        yield process("bbcry evaluate", given, *BBCRY, "evaluate", corpus, "--model", model)
        clips = [f"--clips={path}" for path in list(corpus.glob("pain/*/*"))[: USUAL_EXPORT_CLIPS * scale]]
        export = ["export", model, "--out", inputs.folder / "export", *clips]
        yield process("bbcry export", f"{len(clips)} clips of 3 s", *BBCRY, *export)


def time_libraries(model: str, inputs: Inputs) -> Iterator[Measurement]:
    from transformers import pipeline

    from ..export.exporting import TORCHSCRIPT_NAME, TorchScriptBackend

    classifier = load(model, threads=1)
    scripted = Classifier(classifier.checkpoint, TorchScriptBackend(inputs.folder / "export" / TORCHSCRIPT_NAME))
    with no_weight_bars():
        pipe = pipeline("audio-classification", checkpoint_path(model))
    interfaces: dict[str, Callable[[Path], object]] = {
        "Python": classifier.classify,
        "TorchScript": scripted.classify,
        "pipeline": lambda path: pipe(load_audio(path)),
    }
    for interface, function in interfaces.items():
        for name, path in inputs.files.items():
            yield call(interface, name, partial(function, path), warm_up=LENGTHS_S[name] < 60)
        yield call(interface, MANY, partial(each, function, inputs.many), warm_up=False)


def each(function: Callable[[Path], object], paths: Iterable[Path]) -> None:
    for path in paths:
        function(path)


def time_page(model: str, inputs: Inputs) -> Iterator[Measurement]:
    from gradio_client import Client, handle_file

    with demo_server(model) as address:
        client = Client(address, verbose=False, analytics_enabled=False, download_files=False)
        for name, path in inputs.files.items():
            ask = partial(client.predict, handle_file(path), api_name="/diary" if name == LONGEST else "/classify")
            yield call("web page", name, ask, warm_up=LENGTHS_S[name] < 60)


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


def headline_ratios(jobs: list[Measurement]) -> dict[str, float]:
    found = {(job.interface, job.input): job for job in jobs}
    cold, pipeline = found[CLASSIFY, CLIP], found[FRESH_PIPELINE, CLIP]
    assert cold.peak_mb and pipeline.peak_mb
    return {
        "cold_classify_time": cold.seconds / pipeline.seconds,
        "cold_classify_memory": cold.peak_mb / pipeline.peak_mb,
        "two_core_speedup": found[CLASSIFY, MANY].seconds / found[CLASSIFY + TWO_CORES, MANY].seconds,
    }


def interface_table(jobs: list[Measurement]) -> Table:
    """One row for each interface, and a column for each usual input. Other inputs are named in the last one."""
    columns, rows = [*LENGTHS_S, MANY], []
    for interface in dict.fromkeys(job.interface for job in jobs):
        cells = {job.input: cost(job) for job in jobs if job.interface == interface}
        usual = [cells.pop(column, "") for column in columns]
        rows.append([interface, *usual, "; ".join(f"{given}: {text}" for given, text in cells.items())])
    note = (
        "A cold classify takes {cold_classify_time:.1%} of a fresh pipeline's time and {cold_classify_memory:.1%} of "
        "its memory. A folder runs {two_core_speedup:.2f}x faster on two cores."
    ).format(**headline_ratios(jobs))
    return Table("Every interface: time, and peak memory", ["", *columns, "other"], rows, note)


def cost(job: Measurement) -> str:
    time = f"{job.seconds:.3g} s" if job.seconds >= 1 else f"{1000 * job.seconds:.3g} ms"
    return f"{time}, {job.peak_mb:.0f} MB" if job.peak_mb else time
