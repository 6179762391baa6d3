"""Any audio classifier as a teacher: a stock one with its own feature extractor, or any Bbcry model."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import soxr
import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import FEATURE_EXTRACTOR_MAPPING, AutoFeatureExtractor, AutoModelForAudioClassification

from ..audio import SAMPLE_RATE, WINDOW_S, WINDOW_SAMPLES
from ..errors import CheckpointError
from ..modeling import BbcryForAudioClassification
from ..names import SHIPPED_MODELS
from ..runtime.backends import no_weight_bars
from ..runtime.checkpoint import checkpoint_path

HEAD_WEIGHTS = ("classifier.", "projector.", "layer_weights", "masked_spec_embed")
AST_FRAMES_PER_S, AST_CLASS_TOKENS = 100, 2


def load_classifier(name: str | os.PathLike[str]) -> tuple[Any, bool]:
    """The model, and whether its head is trained. transformers would fill whatever it lacks with random weights."""
    try:
        with no_weight_bars():
            model, report = AutoModelForAudioClassification.from_pretrained(
                checkpoint_path(name) if name in SHIPPED_MODELS else name,
                dtype="float32",
                trust_remote_code=False,
                output_loading_info=True,
            )
    except (OSError, RuntimeError, ValueError, SafetensorError) as error:
        raise CheckpointError(f"the model {str(name)!r} can't be loaded: {str(error).splitlines()[0]}") from error
    missing = [key for key in sorted(report["missing_keys"]) if not key.endswith("masked_spec_embed")]
    if lacking := [key for key in missing if not any(part in key for part in HEAD_WEIGHTS)]:
        raise CheckpointError(f"the model {str(name)!r} lacks {len(lacking)} of its weights, such as {lacking[0]}")
    return model, not missing


def feature_extractor_of(model: Any) -> Any:
    """The one saved with it or, for a model that was built in memory, its architecture's default."""
    if model.name_or_path:
        with suppress(OSError):
            return AutoFeatureExtractor.from_pretrained(model.name_or_path)
    default: Any = FEATURE_EXTRACTOR_MAPPING[type(model.config)]
    return default()


def stock_inputs(extractor: Any, waveforms: Sequence[Any], device: torch.device) -> Any:
    """From 16 kHz arrays of one length."""
    rate = extractor.sampling_rate
    resampled = [
        waveform if rate == SAMPLE_RATE else soxr.resample(waveform, SAMPLE_RATE, rate) for waveform in waveforms
    ]
    return extractor(resampled, sampling_rate=rate, return_tensors="pt").to(device)


class Teacher(nn.Module):
    """Gives a batch of 1 s windows' logits, (batch, labels), and layers' outputs, (batch, layers, frames, size).

    Attributes:
        labels: The names of the logits, in order.
        layers: How many layers there are.
        size: Their width.
    """

    def __init__(self, model: Any, feature_extractor: Any = None) -> None:
        super().__init__()
        self.model, self.is_own = model.eval(), isinstance(model, BbcryForAudioClassification)
        self.extractor: Any = None if self.is_own else feature_extractor or feature_extractor_of(model)
        names = {int(number): str(label) for number, label in model.config.id2label.items()}
        self.labels = model.config.labels if self.is_own else [names[number] for number in sorted(names)]
        with torch.no_grad():
            _, states = Teacher.forward(self, torch.zeros(1, WINDOW_SAMPLES, device=model.device))
        _, self.layers, _, self.size = states.shape

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        if self.is_own:
            layers = self.model.run_windows(windows)
            return layers.outputs, torch.stack(layers.states[1:], dim=1)
        inputs = stock_inputs(self.extractor, list(windows.float().cpu().numpy()), windows.device)
        output = self.model(**inputs.to(self.model.dtype), output_hidden_states=True)
        return output.logits, torch.stack([self._in_time(states) for states in output.hidden_states[1:]], dim=1)

    def _in_time(self, states: Tensor) -> Tensor:
        """The frames that cover the window. Whisper pads it to 30 s, and AST pads it and cuts it into patches."""
        config = self.model.config
        if config.model_type == "whisper":
            return states[:, : round(states.shape[1] * WINDOW_S / self.extractor.chunk_length)]
        if config.model_type == "audio-spectrogram-transformer":
            steps = (config.max_length - config.patch_size) // config.time_stride + 1
            heard = math.ceil((WINDOW_S * AST_FRAMES_PER_S - config.patch_size) / config.time_stride)
            return states[:, AST_CLASS_TOKENS:].unflatten(1, (-1, steps)).mean(1)[:, :heard]
        return states

    def columns_for(self, labels: Sequence[str]) -> list[int] | None:
        """Where each of these labels is among the logits. None if the teacher has others."""
        return [self.labels.index(label) for label in labels] if sorted(labels) == sorted(self.labels) else None
