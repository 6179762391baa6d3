"""The network for one window: front end, transformer and classifier."""

from typing import NamedTuple, Self, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .configuration_bbcry import BbcryConfig
from .encoder import Encoder
from .front_ends import LogMelFrontEnd, WaveformFrontEnd


class Layers(NamedTuple):
    features: Tensor
    """The front end's frames."""
    states: list[Tensor]
    """The transformer's input, then each layer's output."""
    summaries: list[Tensor]
    """The means over time that the outputs are read from."""
    outputs: Tensor


class SummaryNorm(nn.BatchNorm1d):
    def forward(self, summaries: Tensor) -> Tensor:
        """A last batch of one window has no statistics of its own, and takes the running ones."""
        if self.training and len(summaries) == 1:
            return F.batch_norm(summaries, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)
        return super().forward(summaries)


class BbcryNetwork(nn.Module):
    def __init__(self, config: BbcryConfig, outputs: int) -> None:
        super().__init__()
        self.front_end = WaveformFrontEnd(config) if config.front_end == "waveform" else LogMelFrontEnd(config)
        self.encoder = Encoder(config, self.front_end.size)
        self.projector = nn.Linear(config.hidden_size, config.classifier_proj_size)
        self.reason_layer, self.reason_head = config.reason_layer, None
        if config.reason_layer:
            size = cast(LogMelFrontEnd, self.front_end).sizes[config.reason_layer - 1]
            self.reason_head = nn.Sequential(SummaryNorm(size, eps=1e-3), nn.Linear(size, outputs - 1))
        self.classifier = nn.Linear(config.classifier_proj_size, 1 if config.reason_layer else outputs)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.front_end.modules():
            if isinstance(module, nn.BatchNorm2d) and not module.weight.requires_grad:
                module.eval()  # a frozen layer's statistics must not drift either
        return self

    def forward(self, windows: Tensor | None, features: Tensor | None = None) -> Layers:
        """`features` may stand in for the windows, unless the reasons are read from a convolution."""
        summaries, reasons = [], []
        if self.reason_head is not None and self.reason_layer and windows is not None:
            layers = cast(LogMelFrontEnd, self.front_end).each_layer(windows)
            features, summaries = layers[-1], [layers[self.reason_layer - 1].mean(1)]
            reasons = [self.reason_head(summaries[0])]
        elif features is None:
            features = self.front_end(windows)
        states = self.encoder(features)
        summaries.append(states[-1].mean(1))
        outputs = torch.cat([self.classifier(self.projector(summaries[-1])), *reasons], dim=1)
        return Layers(features, states, summaries, outputs)
