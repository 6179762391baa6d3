"""Turns a model's steps (scoring windows, reconsidering doubtful ones, and pooling) into ONNX and TorchScript."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import onnxscript.optimizer
import torch
from torch import Tensor, nn

from ..audio import CONTEXT_SAMPLES, WINDOW_SAMPLES
from ..modeling import BbcryForAudioClassification
from ..runtime.backends import CONTEXTS_NAME, DIGEST_KEY, EMBEDDING_PREFIX, INPUT_NAME, OUTPUT_NAME, WINDOW_LOGITS_NAME
from . import torchscript

OPSET = 20  # the first with GELU
MAX_FOLDED_VALUES = 4096  # larger constants, such as the Fourier basis, stay formulas in the file


class ScoringGraph(nn.Module):
    def __init__(self, model: BbcryForAudioClassification) -> None:
        super().__init__()
        self.model = model

    def forward(self, windows: Tensor) -> Tensor:
        return self.model.score_windows(windows)

    def pool(self, window_logits: Tensor) -> Tensor:
        return self.model.pool(window_logits)

    def reconsider(self, contexts: Tensor, window_logits: Tensor) -> Tensor:
        return self.model.reconsider(contexts, window_logits)


class ContextGraph(ScoringGraph):
    def forward(self, contexts: Tensor, window_logits: Tensor) -> Tensor:  # type: ignore[override]
        return self.reconsider(contexts, window_logits)


class EmbeddingGraph(ScoringGraph):
    def forward(self, windows: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        layers = self.model.run_windows(windows)
        return layers.outputs, *layers.summaries


class PoolingGraph(ScoringGraph):
    def forward(self, window_logits: Tensor) -> Tensor:
        return self.pool(window_logits)


@contextmanager
def quietly() -> Iterator[None]:
    """The exporters warn about themselves at length. Whether an export is right is measured afterwards."""
    disabled = logging.root.manager.disable
    logging.disable(max(disabled, logging.WARNING))
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            yield
    finally:
        logging.disable(disabled)


def write_scorer(model: BbcryForAudioClassification, path: Path) -> None:
    """The embedding's parts are outputs only until `stamp`, which leaves them their names."""
    parts = 1 + bool(model.config.reason_layer) + bool(model.detector)
    names = [f"{EMBEDDING_PREFIX}{number}" for number in range(parts)]
    write_onnx(EmbeddingGraph(model), {INPUT_NAME: torch.zeros(2, WINDOW_SAMPLES)}, path, names)


def write_pooler(model: BbcryForAudioClassification, path: Path) -> None:
    write_onnx(PoolingGraph(model), {WINDOW_LOGITS_NAME: torch.zeros(16, len(model.config.labels))}, path)


def write_context(model: BbcryForAudioClassification, path: Path) -> None:
    write_onnx(ContextGraph(model), context_inputs(model, torch.zeros(2, CONTEXT_SAMPLES)), path)


def context_inputs(model: BbcryForAudioClassification, contexts: Tensor) -> dict[str, Tensor]:
    return {CONTEXTS_NAME: contexts, WINDOW_LOGITS_NAME: torch.zeros(len(contexts), len(model.config.labels))}


def write_onnx(module: nn.Module, examples: dict[str, Tensor], path: Path, more: Sequence[str] = ()) -> None:
    with quietly():
        program = torch.onnx.export(
            module.eval(),
            tuple(examples.values()),
            input_names=list(examples),
            output_names=[OUTPUT_NAME, *more],
            dynamic_shapes=({0: "count"},) * len(examples),
            opset_version=OPSET,
            optimize=False,
            verbose=False,
        )
        assert program is not None
        onnxscript.optimizer.optimize(program.model, num_iterations=4, output_size_limit=MAX_FOLDED_VALUES)
        program.save(path, external_data=False)


def stamp(path: Path, digest: str) -> None:
    """Marks a graph with its weights' digest, and strips the source paths that the exporter leaves in it."""
    model = onnx.load(path)
    graph = model.graph
    del graph.value_info[:], graph.output[1:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
        part.doc_string = ""
    store_in_half(graph)
    model.metadata_props.add(key=DIGEST_KEY, value=digest)
    onnx.save(model, path)


def store_in_half(graph: onnx.GraphProto) -> None:
    """Weights that came from fp16 take half the room that way, and lose nothing. They are widened once, on loading."""
    for tensor in graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.size > MAX_FOLDED_VALUES and (values.astype("f2") == values).all():
            name = tensor.name
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype("f2"), f"{name}_half"))
            graph.node.insert(0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))


def write_torchscript(model: BbcryForAudioClassification, path: Path) -> None:
    examples: dict[str, object] = {
        "forward": torch.zeros(2, WINDOW_SAMPLES),
        "pool": torch.zeros(16, len(model.config.labels)),
    }
    if model.context is not None:
        examples["reconsider"] = tuple(context_inputs(model, torch.zeros(2, CONTEXT_SAMPLES)).values())
    with quietly():
        torchscript.trace_module(ScoringGraph(model).eval(), examples, check_trace=False).save(str(path))
