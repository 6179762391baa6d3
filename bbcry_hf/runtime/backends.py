"""The engines that turn windows into logits: ONNX Runtime, or torch for a checkpoint with no export."""

import ctypes
import os
import re
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar, Protocol

import numpy as np

from ..audio import WINDOW_SAMPLES, Samples, Windows
from ..errors import CheckpointError, needs_extra
from .checkpoint import Checkpoint, context_graph

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import
import onnxruntime

INPUT_NAME, OUTPUT_NAME = "windows", "logits"
CONTEXTS_NAME, WINDOW_LOGITS_NAME = "contexts", "window_logits"
TORCH_WINDOWS_PER_PASS = 8
DIGEST_KEY, EMBEDDING_PREFIX = "bbcry_digest", "bbcry_embedding_"
NARROW_WEIGHTS_KEY = "bbcry_7_bit_weights"


class Backend(Protocol):
    def score(self, windows: Windows) -> Samples:
        """(windows, labels)."""

    def embed(self, windows: Windows) -> Samples:
        """(windows, size): what the logits are read from."""


class Engine(Backend, Protocol):
    """It scores each window on its own second."""

    def reconsider(self, contexts: Samples, window_logits: Samples) -> Samples:
        """As the model's method of this name."""


class WithDetector:
    """A model of cries alone, behind another's detector."""

    def __init__(self, detector: Backend, reasons: Backend) -> None:
        self._detector, self._reasons = detector, reasons

    def score(self, windows: Windows) -> Samples:
        return np.concatenate([self._detector.score(windows)[:, :1], self._reasons.score(windows)], axis=1)

    def embed(self, windows: Windows) -> Samples:
        return self._reasons.embed(windows)


def open_backend(checkpoint: Checkpoint, threads: int | None) -> Engine:
    export = checkpoint.fastest_export
    if export is None:
        return TorchBackend(checkpoint.folder, threads)
    return OnnxBackend(export, checkpoint.digests, threads, checkpoint.has_context)


class OnnxBackend:
    """`digests` are those of the weights that the graphs must have been made from."""

    def __init__(self, path: Path, digests: tuple[str, ...], threads: int | None, has_context: bool = False) -> None:
        self._sources = [(path.absolute(), digests, threads)]
        if has_context:  # opened now, so that a damaged file can't wait for the first cry to show
            self._sources.append((context_graph(path.absolute()), digests, 1))
        self._sessions = [Session(*source) for source in self._sources]

    def __getstate__(self) -> dict[str, Any]:
        return {"_sources": self._sources}

    @cached_property
    def _sessions(self) -> list["Session"]:
        """After unpickling."""
        return [latest_session(*source) for source in self._sources]

    def score(self, windows: Windows) -> Samples:
        # One at a time: a batch rounds differently, int8 magnifies that, and a stream's scores would follow its blocks.
        run = self._sessions[0].engine.run
        rows = [run([OUTPUT_NAME], {INPUT_NAME: heard[None, -WINDOW_SAMPLES:]})[0] for heard in windows]
        return rows[0] if len(rows) == 1 else np.concatenate(rows)

    def reconsider(self, contexts: Samples, window_logits: Samples) -> Samples:
        return self._sessions[1].engine.run(None, {CONTEXTS_NAME: contexts, WINDOW_LOGITS_NAME: window_logits})[0]

    def embed(self, windows: Windows) -> Samples:
        engine = self._sessions[0].engine
        names = [output.name for output in engine.get_outputs()[1:]]
        if not names:
            raise CheckpointError(f"{self._sources[0][0]} is too old to give embeddings; `bbcry export` makes it again")
        return np.concatenate(
            [np.hstack(engine.run(names, {INPUT_NAME: heard[None, -WINDOW_SAMPLES:]})) for heard in windows]
        )


class Session:
    """An ONNX Runtime session that survives a fork."""

    with_threads: ClassVar["weakref.WeakSet[Session]"] = weakref.WeakSet()

    def __init__(self, path: Path, digests: tuple[str, ...], threads: int | None) -> None:
        self._source = path, digests, threads
        self.engine = open_session(path, digests, threads)
        if threads != 1:
            self.with_threads.add(self)

    @cached_property
    def engine(self) -> Any:
        """After a fork."""
        return open_session(*self._source)

    @classmethod
    def abandon_threads(cls) -> None:
        """A fork copies no threads, and freeing an engine waits for its own. So the child never frees it."""
        for session in cls.with_threads:
            if engine := vars(session).pop("engine", None):
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))


latest_session = lru_cache(maxsize=3)(Session)  # a pool's worker unpickles the same classifier for every task
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=Session.abandon_threads)


def has_vnni() -> bool:
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    return bool({"AVX512_CLX", "AVX512_ICL"} & {*extensions.get("baseline", []), *extensions.get("found", [])})


def with_embeddings(graph: bytes) -> bytes:
    """The file's one output is the logits, but the embedding's parts have names in it, and are made outputs here.

    Protobuf merges what is appended to a message, so this needs no `onnx` package.
    """

    def field(number: int, content: bytes) -> bytes:
        return bytes([number << 3 | 2, len(content)]) + content

    names = sorted(set(re.findall(EMBEDDING_PREFIX.encode() + rb"\d", graph)))
    return graph + b"".join(field(7, field(12, field(1, name))) for name in names)  # model.graph.output.name


def open_session(path: Path, digests: tuple[str, ...], threads: int | None) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.log_severity_level = 4  # failures are raised, and worded below
    options.add_session_config_entry("session.force_spinning_stop", "1")  # a monitor idles between windows
    try:
        # From bytes, so that a graph can't name other files to read.
        graph = with_embeddings(path.read_bytes())
        # Without VNNI, x86's fast int8 kernels overflow on 8-bit weights. The exact ones are a third slower.
        if NARROW_WEIGHTS_KEY.encode() not in graph and not has_vnni():
            options.add_session_config_entry("session.x64quantprecision", "1")
        session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise CheckpointError(f"{path} is missing or damaged; `bbcry export` makes it again") from error
    if session.get_modelmeta().custom_metadata_map.get(DIGEST_KEY) not in digests:
        raise CheckpointError(
            f"{path} does not match the weights and config beside it, which are damaged or have changed; "
            "`bbcry export` makes it again"
        )
    return session


class TorchBackend:
    def __init__(self, folder: Path, threads: int | None = None, gpu: bool = True) -> None:
        with needs_extra("torch"):
            import torch
            import transformers  # noqa: F401

        if threads:
            torch.set_num_threads(threads)
        self._device = "cuda" if gpu and torch.cuda.is_available() else "cpu"
        self._model = load_torch_model(folder).to(self._device)
        self._process = os.getpid()

    def score(self, windows: Windows) -> Samples:
        return self._in_passes(self._model.score_windows, windows)

    def embed(self, windows: Windows) -> Samples:
        import torch

        return self._in_passes(lambda batch: torch.cat(self._model.run_windows(batch).summaries, dim=1), windows)

    def reconsider(self, contexts: Samples, window_logits: Samples) -> Samples:
        return self._run(self._model.reconsider, contexts, window_logits)

    def _in_passes(self, step: Callable[[Any], Any], windows: Windows) -> Samples:
        seconds, size = [heard[-WINDOW_SAMPLES:] for heard in windows], TORCH_WINDOWS_PER_PASS
        return np.concatenate([self._run(step, np.stack(seconds[i : i + size])) for i in range(0, len(seconds), size)])

    def _run(self, step: Callable[..., Any], *inputs: Samples) -> Samples:
        import torch

        if self._process != os.getpid():  # a forked child would wait for ever on its parent's OpenMP threads
            self._process = os.getpid()
            torch.set_num_threads(1)
        with torch.inference_mode():
            return step(*(torch.tensor(array, device=self._device) for array in inputs)).cpu().numpy()


@contextmanager
def no_weight_bars() -> Iterator[None]:
    """transformers draws a bar each time it loads or saves weights."""
    from transformers.utils import logging

    previous = logging.set_tqdm_hook(lambda bar, arguments, options: bar(*arguments, **options | {"disable": True}))
    try:
        yield
    finally:
        logging.set_tqdm_hook(previous)


def load_torch_model(folder: Path) -> Any:
    """The checkpoint's weights in this package's own class, in fp32, or an error if any are missing."""
    from safetensors import SafetensorError

    from ..modeling import BbcryForAudioClassification

    try:
        with no_weight_bars():
            loaded: Any = BbcryForAudioClassification.from_pretrained(
                folder, dtype="float32", use_safetensors=True, output_loading_info=True
            )
    except (OSError, RuntimeError, ValueError, SafetensorError) as error:
        raise CheckpointError(f"the weights in {folder} are damaged, or don't fit its config") from error
    model, report = loaded
    if report["missing_keys"] or report["unexpected_keys"]:
        raise CheckpointError(f"the weights in {folder} don't fit its config")
    return model
