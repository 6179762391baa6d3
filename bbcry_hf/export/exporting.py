"""Exports a checkpoint, and checks each export against torch on real clips."""

import filecmp
import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch

from ..audio import SAMPLE_RATE, WINDOW_SAMPLES, Samples, find_audio
from ..augment import synthetic
from ..corpora.corpus import Clip, load_clips
from ..errors import BbcryError
from ..files import copy_files, files_under
from ..modeling import BbcryForAudioClassification
from ..names import DEFAULT_MODEL, NO_CRY, SHIPPED_MODELS
from ..runtime.backends import Backend, OnnxBackend, TorchBackend, load_torch_model, no_weight_bars
from ..runtime.checkpoint import FP32_NAME, INT8_NAME, POOLING_NAME, SHIPPED, Checkpoint
from ..runtime.evidence import ExportCheck
from . import graphs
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
            script = torch.jit.load(path)
        self._model, self._device, self._process = script, "cpu", os.getpid()

    def score(self, windows: Samples) -> Samples:
        return self._run(self._model, windows)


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
            exports.append(reference.check(backend, name, FILES[name], path.stat().st_size))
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
    if name == "onnx-int8":
        windows = calibration_windows(calibration)
        graphs.write_scorer(arranged_for_int8(model, windows), path)
        with graphs.quietly():
            quantise(path, windows)
    else:
        graphs.write_scorer(model, path)
    graphs.stamp(path, digest)
    return OnnxBackend(path, (digest,), threads=1)


def remove_stale_graphs(checkpoint: Checkpoint) -> None:
    """An export of older weights, in a format that was not asked for this time, would be picked and refused."""
    for path in (checkpoint.folder / INT8_NAME, checkpoint.folder / FP32_NAME):
        if path.exists() and not any(digest.encode() in path.read_bytes() for digest in checkpoint.digests):
            path.unlink()


def calibration_windows(clips: list[Samples]) -> torch.Tensor:
    """Random seconds of the clips, and a few synthetic sounds so that a narrow set of clips still covers the range."""
    rng = np.random.default_rng(0)
    makers = (synthetic.tonal_sound, synthetic.tonal_sound, synthetic.noise_machine, synthetic.hum)
    windows = [makers[number % len(makers)](WINDOW_SAMPLES, rng) for number in range(SYNTHETIC_WINDOWS)]
    for number in range(min(CALIBRATION_WINDOWS, 4 * len(clips))):
        clip = clips[number % len(clips)]
        start = rng.integers(max(len(clip) - WINDOW_SAMPLES, 0) + 1)
        windows.append(np.resize(clip[start:], WINDOW_SAMPLES))
    return torch.from_numpy(np.stack(windows))
