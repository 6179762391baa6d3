"""The same model, rearranged so that it is fast and accurate in int8."""

import copy
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..modeling import BbcryForAudioClassification
from ..modeling.front_ends import WaveformFrontEnd

FIRST_LAYER_SHARE = 5 / 16  # of the first convolution's channels, which reproduce the rest to about 1%
RIDGE = 1e-5
FRAMES_PER_WINDOW = 200


class MatrixFrontEnd(nn.Module):
    """A `WaveformFrontEnd` rearranged for int8, with the same output to within quantisation error.

    The 512 channels of the first convolution all come from the same 10 samples, so a few of them predict the others
    linearly: only those are computed. Each later convolution becomes a matrix product, whose inputs are scaled
    by channel and by frame, so that neither loud channels nor loud moments use up the 8 bits.
    """

    def __init__(self, source: WaveformFrontEnd, windows: Tensor) -> None:
        super().__init__()
        convs = [cast(nn.Conv1d, conv) for conv in source.convs[1:]]
        kernels = [conv.weight.transpose(1, 2) for conv in convs]  # (out, taps, in)
        inputs = sample_activations(source, windows)
        kept, expansion = spanning_channels(inputs[0], kernels[0], round(inputs[0].shape[1] * FIRST_LAYER_SHARE))
        inputs[0], kernels[0] = inputs[0][:, kept], kernels[0] @ expansion

        self.first = copy.deepcopy(source)
        del self.first.convs[1:]
        for parameter in self.first.parameters():
            parameter.data = parameter.data[kept]
        self.steps = [(conv.kernel_size[0], conv.stride[0]) for conv in convs]
        self.scales, self.matrices = nn.ParameterList(), nn.ParameterList()
        for activations, kernel in zip(inputs, kernels, strict=True):
            levels, weights = activations.square().mean(0).sqrt(), kernel.abs().amax((0, 1))
            scale = (weights.clamp(min=1e-6) / levels.clamp(min=1e-4)).sqrt()  # both sides share the unevenness
            self.scales.append(scale)
            self.matrices.append((kernel / scale).flatten(1).T.contiguous())

    def forward(self, windows: Tensor) -> Tensor:
        frames = self.first(windows)
        for (kernel, stride), scale, matrix in zip(self.steps, self.scales, self.matrices, strict=True):
            taps = torch.arange(0, frames.shape[1] - kernel + 1, stride)[:, None] + torch.arange(kernel)
            frames = frames * scale
            peaks = frames.abs().amax(2)[:, taps].amax(2, keepdim=True).clamp(min=1e-12)
            patches = frames.index_select(1, taps.flatten()).reshape(frames.shape[0], len(taps), -1)
            frames = F.gelu((patches * peaks.reciprocal()) @ matrix * peaks)
        return frames


class SpectralPositions(nn.Module):
    """A `PositionalConvolution`, which is as long as the window itself, as a product of spectra."""

    def __init__(self, conv: nn.Conv1d, frames: int) -> None:
        super().__init__()
        size, groups = 2 * frames - 1, conv.groups  # long enough that nothing wraps around
        impulses = torch.eye(size, dtype=torch.float64)
        spectra = torch.fft.rfft(impulses[:frames]).T
        self.to_spectrum = nn.Parameter(torch.view_as_real(spectra).transpose(1, 2).flatten(0, 1).float())
        units = torch.view_as_complex(torch.eye(2 * frames, dtype=torch.float64).unflatten(1, (frames, 2)))
        self.from_spectrum = nn.Parameter(torch.fft.irfft(units, size)[:, :frames].T.float().contiguous())
        centre = conv.kernel_size[0] // 2
        kernel = F.pad(conv.weight.double(), (frames, frames))[..., centre + 1 : centre + 1 + size]
        gains = torch.fft.rfft(kernel.flip(2).roll(1 - frames, 2)).unflatten(0, (groups, -1)).permute(3, 0, 2, 1)
        blocks = [torch.cat(row, dim=3) for row in ([gains.real, gains.imag], [-gains.imag, gains.real])]
        self.gains = nn.Parameter(torch.cat(blocks, dim=2).float())  # (bins, groups, 2 * in, 2 * out)
        self.bias = conv.bias

    def forward(self, states: Tensor) -> Tensor:
        bins, groups = self.gains.shape[:2]
        spectrum = (self.to_spectrum @ states).unflatten(1, (bins, 2)).unflatten(3, (groups, -1))
        spectrum = spectrum.transpose(2, 3).flatten(3)[:, :, :, None] @ self.gains
        return (
            self.from_spectrum @ spectrum[:, :, :, 0].unflatten(3, (2, -1)).transpose(2, 3).flatten(3).flatten(1, 2)
            + self.bias
        )


def sample_activations(front_end: WaveformFrontEnd, windows: Tensor) -> list[Tensor]:
    """Some of the frames that reach each convolution after the first: (frames, channels) each."""
    samples: list[list[Tensor]] = [[] for _ in front_end.convs[1:]]
    for window in windows:
        frames = front_end.first_layer(window[None])
        for index, layer_samples in enumerate(samples, start=1):
            layer_samples.append(frames[0, :: max(frames.shape[1] // FRAMES_PER_WINDOW, 1)].clone())
            frames = front_end.later_layer(index, frames)
    return [torch.cat(layer_samples) for layer_samples in samples]


def spanning_channels(activations: Tensor, next_kernel: Tensor, count: int) -> tuple[list[int], Tensor]:
    """Greedily picks the channels that best explain the next layer's input, and the map from them to all channels."""
    loudness = (activations - activations.median(0).values).norm(dim=1, keepdim=True)
    # Later norms make quiet frames count as much as loud ones.
    activations = activations / (loudness + loudness.quantile(0.1) + 1e-9)
    covariance = activations.T.double() @ activations.double() / len(activations)
    covariance += RIDGE * torch.diag(covariance.diagonal() + 1e-9)  # large weights would amplify quantisation noise
    importance = next_kernel.flatten(0, 1).T.double() @ next_kernel.flatten(0, 1).double()
    residual, weighted = covariance.clone(), importance @ covariance
    kept: list[int] = []
    for _ in range(count):
        gain = (residual * weighted).sum(0) / residual.diagonal().clamp(min=1e-12)
        gain[kept] = -torch.inf
        kept.append(int(gain.argmax()))
        column = residual[:, kept[-1]] / residual[kept[-1], kept[-1]].sqrt()
        residual -= torch.outer(column, column)
        weighted -= torch.outer(importance @ column, column)
    return kept, torch.linalg.solve(covariance[kept][:, kept], covariance[kept]).T.float()


@torch.no_grad()
def arranged_for_int8(model: BbcryForAudioClassification, windows: Tensor) -> BbcryForAudioClassification:
    model = copy.deepcopy(model)
    for network in model.networks():
        if network.reason_head is not None:  # ONNX Runtime's batch norm is slow on a single row
            norm, linear = cast(nn.BatchNorm1d, network.reason_head[0]), cast(nn.Linear, network.reason_head[1])
            at_zero = norm(torch.zeros(1, norm.num_features))
            linear.bias.copy_(linear(at_zero)[0])
            linear.weight *= norm(torch.ones(1, norm.num_features)) - at_zero
            del network.reason_head[0]
        if isinstance(network.front_end, WaveformFrontEnd):
            network.front_end = MatrixFrontEnd(network.front_end, windows)  # type: ignore[assignment]
            if (conv := network.encoder.position) is not None:
                frames = network.front_end(windows[:1]).shape[1]
                network.encoder.position = SpectralPositions(conv, frames)  # type: ignore[assignment]
    return model
