"""The engines that turn windows into logits: ONNX Runtime, or torch for a checkpoint with no export."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ..audio import Samples
from ..errors import CheckpointError, require_extra
from .checkpoint import POOLING_NAME, Checkpoint

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import
import onnxruntime

INPUT_NAME, OUTPUT_NAME = "windows", "logits"
POOLING_INPUT_NAME = "window_logits"
TORCH_WINDOWS_PER_PASS = 8
DIGEST_KEY = "bbcry_digest"


class Backend(Protocol):
    def score(self, windows: Samples) -> Samples:
        """(windows, 16000) to (windows, labels)."""

    def pool(self, window_logits: Samples) -> Samples:
        """(windows, labels) to (labels,)."""


def open_backend(checkpoint: Checkpoint, threads: int | None) -> Backend:
    export = checkpoint.fastest_export
    return (
        TorchBackend(checkpoint.folder, threads) if export is None else OnnxBackend(export, checkpoint.digest, threads)
    )


class OnnxBackend:
    def __init__(self, path: Path, digest: str, threads: int | None) -> None:
        self._pooling_path, self._digest = path.with_name(Path(POOLING_NAME).name), digest
        self._session = open_session(path, digest, threads)

    def score(self, windows: Samples) -> Samples:
        # One at a time: a batch rounds differently, int8 magnifies that, and a stream's scores would follow its blocks.
        if len(windows) == 1:
            return self._session.run([OUTPUT_NAME], {INPUT_NAME: windows})[0]
        return np.concatenate([self.score(window) for window in windows[:, None]])

    def pool(self, window_logits: Samples) -> Samples:
        return self._pooling.run([OUTPUT_NAME], {POOLING_INPUT_NAME: window_logits})[0]

    @cached_property
    def _pooling(self) -> Any:
        return open_session(self._pooling_path, self._digest, threads=1)


def has_vnni() -> bool:
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    return bool({"AVX512_CLX", "AVX512_ICL"} & {*extensions.get("baseline", []), *extensions.get("found", [])})


def open_session(path: Path, digest: str, threads: int | None) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.log_severity_level = 4  # failures are raised, and worded below
    options.add_session_config_entry("session.force_spinning_stop", "1")  # a monitor idles between windows
    if not has_vnni():  # the fast int8 kernels then overflow on x86; the exact ones are a third slower
        options.add_session_config_entry("session.x64quantprecision", "1")
    try:
        # From bytes, so that a graph can't name other files to read.
        session = onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise CheckpointError(f"{path} is missing or damaged; `bbcry export` makes it again") from error
    if session.get_modelmeta().custom_metadata_map.get(DIGEST_KEY) != digest:
        raise CheckpointError(
            f"{path} does not match the weights and config beside it, which are damaged or have changed; "
            "`bbcry export` makes it again"
        )
    return session


class TorchBackend:
    def __init__(self, folder: Path, threads: int | None = None, gpu: bool = True) -> None:
        require_extra("torch")
        import torch

        if threads:
            torch.set_num_threads(threads)
        self._device = "cuda" if gpu and torch.cuda.is_available() else "cpu"
        model = load_torch_model(folder).to(self._device)
        self._score, self._pool = model.score_windows, model.pool

    def score(self, windows: Samples) -> Samples:
        passes = range(0, len(windows), TORCH_WINDOWS_PER_PASS)
        return np.concatenate([self._call(self._score, windows[at : at + TORCH_WINDOWS_PER_PASS]) for at in passes])

    def pool(self, window_logits: Samples) -> Samples:
        return self._call(self._pool, window_logits)

    def _call(self, function: Any, array: np.ndarray) -> Samples:
        import torch

        with torch.inference_mode():
            return function(torch.tensor(array, device=self._device)).cpu().numpy()


def hide_weight_bars() -> None:
    """transformers draws a bar each time it loads or saves weights. Downloads keep theirs."""
    from transformers.utils import logging

    logging.set_tqdm_hook(lambda bar, arguments, options: bar(*arguments, **options | {"disable": True}))


def load_torch_model(folder: Path) -> Any:
    """The checkpoint's weights in this package's own class, in fp32, or an error if any are missing."""
    from safetensors import SafetensorError

    from ..modeling import BbcryForAudioClassification

    hide_weight_bars()
    try:
        loaded: Any = BbcryForAudioClassification.from_pretrained(
            folder, dtype="float32", use_safetensors=True, output_loading_info=True
        )
    except (OSError, RuntimeError, ValueError, SafetensorError) as error:
        raise CheckpointError(f"the weights in {folder} are damaged, or don't fit its config") from error
    model, report = loaded
    if report["missing_keys"] or report["unexpected_keys"]:
        raise CheckpointError(f"the weights in {folder} don't fit its config")
    return model
