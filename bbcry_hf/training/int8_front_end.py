"""Frozen waveform convolutions, computed as the int8 export computes them."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ..export import graphs
from ..export.exporting import CALIBRATION_WINDOWS
from ..export.int8 import quantise
from ..export.rearranging import arranged_for_int8
from ..modeling import BbcryForAudioClassification
from ..runtime.backends import INPUT_NAME, open_session
from .sampling import WindowSet

DIGEST = "training"


class Int8FrontEnd(nn.Module):
    """Twice as fast as fp32 on a CPU, and a student that learns from it learns to bear the export's rounding."""

    @torch.no_grad()
    def __init__(self, model: BbcryForAudioClassification, windows: WindowSet) -> None:
        super().__init__()
        rows = range(0, len(windows), len(windows) // CALIBRATION_WINDOWS + 1)
        sample = torch.from_numpy(np.stack([windows[row].audio for row in rows]))
        with tempfile.TemporaryDirectory() as folder, graphs.quietly():
            path, inputs = Path(folder, "front_end.onnx"), {INPUT_NAME: sample[[0, -1]]}
            graphs.write_onnx(arranged_for_int8(model, sample).network.front_end, inputs, path)
            quantise(path, inputs)
            graphs.stamp(path, DIGEST)
            self.session = open_session(path, (DIGEST,), torch.get_num_threads())

    def forward(self, windows: Tensor) -> Tensor:
        frames = [self.session.run(None, {INPUT_NAME: window[None]})[0] for window in windows.cpu().numpy()]
        return torch.from_numpy(np.concatenate(frames))
