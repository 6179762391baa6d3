"""Exports a checkpoint, and checks each export against torch on real clips."""

import filecmp
import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch

from ..audio import CONTEXT_SAMPLES, SAMPLE_RATE, WINDOW_SAMPLES, Samples, Windows, find_audio
from ..augment import synthetic
from ..corpora.corpus import Clip, load_clips
from ..errors import BbcryError
from ..files import copy_files, files_under
from ..modeling import BbcryForAudioClassification
from ..names import DEFAULT_MODEL, NO_CRY, SHIPPED_MODELS
from ..runtime.backends import INPUT_NAME, Backend, OnnxBackend, TorchBackend, load_torch_model, no_weight_bars
from ..runtime.checkpoint import FP32_NAME, INT8_NAME, POOLING_NAME, SHIPPED, Checkpoint, context_graph
from ..runtime.evidence import ExportCheck
from . import graphs, torchscript
from .agreement import Reference, require_agreement
from .copying import copy_checkpoint
from .int8 import quantise
from .rearranging import arranged_for_int8

TORCHSCRIPT_NAME = "model.torchscript"
FILES = {"onnx-fp32": FP32_NAME, "onnx-int8": INT8_NAME, "torchscript": TORCHSCRIPT_NAME}
MAX_CLIPS, MAX_CLIP_S = 100, 10
CALIBRATION_WINDOWS, SYNTHETIC_WINDOWS = 128, 16


class TorchScriptBackend(TorchBackend):
    def __init__(self, path: Path) -> None:
        with graphs.quietly():
            script = torchscript.load(path)
        self._model, self._device, self._process = script, "cpu", os.getpid()

    def score(self, windows: Windows) -> Samples:
        return self._in_passes(self._model, windows)


def export_model(model: str, paths: Sequence[str], out: Path | None = None) -> tuple[Path, list[ExportCheck]]:
    """Exports in every format, checked on up to 100 of the recordings. A model of cries alone gets a detector."""
    source = Checkpoint.open(model)
    files = list(find_audio(paths))
    clips = list(load_clips([Clip(file, "", "", end_s=MAX_CLIP_S) for file in files[:: len(files) // MAX_CLIPS + 1]]))
    own = model not in SHIPPED_MODELS and Path(model).is_dir() and source.labels[0] == NO_CRY
    folder = out or (source.folder if own else Path(f"{Path(model).absolute().name}-export"))
    if own and folder.resolve() == source.folder.resolve():
        return folder, export_checkpoint(folder, clips)
    with tempfile.TemporaryDirectory() as temporary:
        staged = Path(temporary)
        if source.labels[0] == NO_CRY:
            copy_checkpoint(source, staged)
        else:
            save_with_detector(source, staged)
        check_nothing_is_lost(staged, folder)
        exports = export_checkpoint(staged, clips)
        copy_files(staged, folder)
    return folder, exports


def save_with_detector(source: Checkpoint, folder: Path) -> None:
    detector = load_torch_model(SHIPPED / DEFAULT_MODEL)
    with no_weight_bars():
        load_torch_model(source.folder).with_detector(detector).save_pretrained(folder)


def check_nothing_is_lost(staged: Path, folder: Path) -> None:
    """Only exports may be replaced. Any other file that differs is another model's, or has been edited."""
    for name in files_under(staged):
        there = folder / name
        if name.suffix != ".onnx" and there.exists() and not filecmp.cmp(staged / name, there, shallow=False):
            raise BbcryError(f"{folder} already holds another model, or its own {name}; give a new folder with --out")


def export_checkpoint(
    folder: Path, clips: Iterable[Samples], formats: Sequence[str] = tuple(FILES)
) -> list[ExportCheck]:
    """Writes the exports into the checkpoint's folder, all or none. Int8 is calibrated on every other clip."""
    waveforms = [clip[: MAX_CLIP_S * SAMPLE_RATE].copy() for clip in clips]
    checkpoint, model = Checkpoint.open(folder), load_torch_model(folder)
    reference = Reference(checkpoint, waveforms)
    with tempfile.TemporaryDirectory() as temporary:
        staged = Path(temporary)
        (staged / POOLING_NAME).parent.mkdir()
        graphs.write_pooler(model, staged / POOLING_NAME)
        graphs.stamp(staged / POOLING_NAME, checkpoint.digest)
        exports = []
        for name in formats:
            path = staged / FILES[name]
            backend = write_export(name, model, path, waveforms[::2], checkpoint.digest)
            exports.append(reference.check(backend, name, FILES[name], export_bytes(path)))
        require_agreement(exports)
        copy_files(staged, folder)
    remove_stale_graphs(checkpoint)
    return exports


def write_export(
    name: str, model: BbcryForAudioClassification, path: Path, calibration: list[Samples], digest: str
) -> Backend:
    if name == "torchscript":
        graphs.write_torchscript(model, path)
        return TorchScriptBackend(path)
    has_context = model.context is not None
    if name == "onnx-int8":
        write_int8(model, path, calibration)
    else:
        graphs.write_scorer(model, path)
        if has_context:
            graphs.write_context(model, context_graph(path))
    for graph in export_files(path):
        graphs.stamp(graph, digest)
    return OnnxBackend(path, (digest,), threads=1, has_context=has_context)


def write_int8(model: BbcryForAudioClassification, path: Path, calibration: list[Samples]) -> None:
    windows = calibration_audio(calibration, WINDOW_SAMPLES)
    model = arranged_for_int8(model, windows)
    with graphs.quietly():
        graphs.write_scorer(model, path)
        quantise(path, {INPUT_NAME: windows})
        if model.context is not None:
            graphs.write_context(model, context_graph(path))
            quantise(context_graph(path), graphs.context_inputs(model, calibration_audio(calibration, CONTEXT_SAMPLES)))


def export_files(path: Path) -> list[Path]:
    return [file for file in (path, context_graph(path)) if file.exists()]


def export_bytes(path: Path) -> int:
    return sum(file.stat().st_size for file in export_files(path))


def remove_stale_graphs(checkpoint: Checkpoint) -> None:
    """An export of older weights, in a format that was not asked for this time, would be picked and refused."""
    for path in (*export_files(checkpoint.folder / INT8_NAME), *export_files(checkpoint.folder / FP32_NAME)):
        if not any(digest.encode() in path.read_bytes() for digest in checkpoint.digests):
            path.unlink()


def calibration_audio(clips: list[Samples], samples: int) -> torch.Tensor:
    """Random parts of the clips, and a few synthetic sounds so that a narrow set of clips still covers the range."""
    rng = np.random.default_rng(0)
    makers = (synthetic.tonal_sound, synthetic.tonal_sound, synthetic.noise_machine, synthetic.hum)
    parts = [makers[number % len(makers)](samples, rng) for number in range(SYNTHETIC_WINDOWS)]
    for number in range(min(CALIBRATION_WINDOWS, 4 * len(clips))):
        clip = clips[number % len(clips)]
        part = clip[rng.integers(max(len(clip) - samples, 0) + 1) :][:samples]
        parts.append(np.pad(part, (samples - len(part), 0)))
    return torch.from_numpy(np.stack(parts))
