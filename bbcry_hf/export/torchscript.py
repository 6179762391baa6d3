"""TorchScript, the paper's format. torch now has it only under private names, so pyproject.toml caps its version."""

from torch.jit._serialization import load
from torch.jit._trace import trace, trace_module

__all__ = ["load", "trace", "trace_module"]
