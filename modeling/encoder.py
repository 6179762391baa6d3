"""The transformer over a window's frames: wav2vec2-base's layout, at any size."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.activations import ACT2FN

from .configuration_bbcry import BbcryConfig


class EncoderLayer(nn.Module):
    def __init__(self, config: BbcryConfig) -> None:
        super().__init__()
        self.heads = config.num_attention_heads
        self.scale = (config.hidden_size // self.heads) ** -0.5
        self.qkv = nn.Linear(config.hidden_size, 3 * config.hidden_size)
        self.attention_out = nn.Linear(config.hidden_size, config.hidden_size)
        self.attention_norm = nn.LayerNorm(config.hidden_size)
        self.expand = nn.Linear(config.hidden_size, config.intermediate_size)
        self.activation = ACT2FN[config.hidden_act]
        self.contract = nn.Linear(config.intermediate_size, config.hidden_size)
        self.output_norm = nn.LayerNorm(config.hidden_size)
        self.dropout = nn.Dropout(config.dropout)

    def attend(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """The weights, (batch, heads, frames, frames), and the values. Written out, it exports to fewer steps."""
        query, key, value = self.qkv(states).unflatten(2, (3 * self.heads, -1)).transpose(1, 2).chunk(3, dim=1)
        return (query @ key.transpose(2, 3) * self.scale).softmax(3), value

    def forward(self, states: Tensor) -> Tensor:
        weights, value = self.attend(states)
        attended = (weights @ value).transpose(1, 2).flatten(2)
        states = self.attention_norm(states + self.dropout(self.attention_out(attended)))
        return self.output_norm(states + self.dropout(self.contract(self.activation(self.expand(states)))))


class PositionalConvolution(nn.Conv1d):
    def forward(self, states: Tensor) -> Tensor:
        """(batch, frames, size) in and out. Taps that only ever meet padding, in so short a window, are skipped."""
        frames, centre = int(states.shape[1]), self.kernel_size[0] // 2
        reach = min(centre, frames - 1)
        kernel = self.weight[..., centre - reach : centre + reach + 1]
        if self.training and states.is_cpu and kernel.shape[2] > frames:
            return self.by_spectra(states, kernel)
        convolved = F.conv1d(states.transpose(1, 2), kernel, self.bias, padding=reach, groups=self.groups)
        return convolved[..., :frames].transpose(1, 2)

    def by_spectra(self, states: Tensor, kernel: Tensor) -> Tensor:
        """The same as a product of spectra, which takes a third off a step of training v4 on a CPU."""
        frames, reach = states.shape[1], kernel.shape[2] // 2
        size = 2 * frames + 2  # long enough that nothing wraps around
        gains = torch.fft.rfft(F.pad(kernel.float(), (0, size - kernel.shape[2])).roll(-reach, 2)).conj()
        spectra = torch.fft.rfft(states.float(), size, dim=1).unflatten(2, (self.groups, -1))
        product = spectra.permute(1, 2, 0, 3).contiguous() @ gains.unflatten(0, (self.groups, -1)).permute(3, 0, 2, 1)
        return torch.fft.irfft(product.permute(2, 0, 1, 3).flatten(2), size, dim=1)[:, :frames] + self.bias


class Encoder(nn.Module):
    def __init__(self, config: BbcryConfig, feature_size: int) -> None:
        super().__init__()
        size, kernel = config.hidden_size, config.num_conv_pos_embeddings
        self.feature_norm = nn.LayerNorm(feature_size)
        self.projection = nn.Linear(feature_size, size)
        self.position = (
            PositionalConvolution(size, size, kernel, padding=kernel // 2, groups=config.num_conv_pos_embedding_groups)
            if kernel
            else None
        )
        self.input_norm = nn.LayerNorm(size)
        self.layers = nn.ModuleList(EncoderLayer(config) for _ in range(config.num_hidden_layers))

    def forward(self, features: Tensor) -> list[Tensor]:
        """The first layer's input, then each layer's output: (batch, frames, hidden_size) each."""
        states = self.projection(self.feature_norm(features))
        if self.position is not None:
            states = states + F.gelu(self.position(states))
        hidden_states = [self.input_norm(states)]
        for layer in self.layers:
            hidden_states.append(layer(hidden_states[-1]))
        return hidden_states
