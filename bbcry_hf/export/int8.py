"""Quantises the parts of a graph that can afford 8 bits."""

from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_dynamic, quantize_static
from torch import Tensor

from ..runtime.backends import NARROW_WEIGHTS_KEY

MIN_INT8_WEIGHTS = 120_000  # a smaller product gains less than quantising its input costs


class RowReader(CalibrationDataReader):
    def __init__(self, inputs: dict[str, Tensor]) -> None:
        rows = zip(*inputs.values(), strict=True)
        self.feeds = ({name: value[None].numpy() for name, value in zip(inputs, row, strict=True)} for row in rows)

    def get_next(self) -> dict | None:
        return next(self.feeds, None)


def quantise(path: Path, inputs: dict[str, Tensor]) -> None:
    """Rewrites a graph with its large matrix products and its wide 2-D convolutions in int8."""
    graph = onnx.load(path).graph
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    weighted = [(node, shapes[node.input[1]]) for node in graph.node if len(node.input) > 1 and node.input[1] in shapes]
    # The first convolution sees the spectrogram's whole range through 2 channels: int8 is coarse and slow there.
    convs = [node for node, shape in weighted if node.op_type == "Conv" and len(shape) == 4 and shape[1] > 2]
    outputs = {node.output[0] for node in convs}
    relus = [node for node in graph.node if node.op_type == "Relu" and node.input[0] in outputs]
    products = [
        node
        for node, shape in weighted
        if node.op_type == "MatMul" and len(shape) == 2 and torch.Size(shape).numel() >= MIN_INT8_WEIGHTS
    ]
    if convs:
        quantize_static(
            path,
            path,
            RowReader(inputs),
            quant_format=QuantFormat.QOperator,
            op_types_to_quantize=["Conv", "Relu"],
            nodes_to_quantize=[node.name for node in convs + relus],
            per_channel=True,
            reduce_range=True,  # 7 bits can't overflow the fast kernels of an x86 without VNNI
            activation_type=QuantType.QUInt8,
        )
    if products:
        quantize_dynamic(path, path, ["MatMul"], per_channel=True, nodes_to_quantize=[node.name for node in products])
    else:
        model = onnx.load(path)
        model.metadata_props.add(key=NARROW_WEIGHTS_KEY, value="")
        onnx.save(model, path)
