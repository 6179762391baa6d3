"""Front ends: equal windows of samples (batch, samples) in, frames (batch, frames, size) out."""

import math
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .configuration_bbcry import SAMPLE_RATE, BbcryConfig

LOW_PASS_TAPS = 65
FRAME_SAMPLES = 480
FRAME_HOP = 320
BIN_HZ = SAMPLE_RATE / FRAME_SAMPLES
MIN_FREQUENCY = 150.0
MEL_FLOOR = 1e-4  # of the window's mean power: anything fainter is codec and quantisation noise
# Below any recording's noise. A floor and not a term, because the ONNX optimiser drops so small an addition.
TINY_POWER = 1e-14


class WaveformFrontEnd(nn.Module):
    """wav2vec2's feature encoder, computed channels last, where its convolutions are fastest."""

    def __init__(self, config: BbcryConfig) -> None:
        super().__init__()
        self.max_frequency = config.max_frequency
        self.size, self.frame_samples = config.conv_dim[-1], math.prod(config.conv_stride)
        shapes = zip([1, *config.conv_dim[:-1]], config.conv_dim, config.conv_kernel, config.conv_stride, strict=True)
        self.convs = nn.ModuleList(nn.Conv1d(*shape, bias=False) for shape in shapes)
        self.norm = nn.GroupNorm(config.conv_dim[0], config.conv_dim[0])

    def forward(self, windows: Tensor) -> Tensor:
        frames = self.first_layer(windows)
        for index in range(1, len(self.convs)):
            frames = self.later_layer(index, frames)
        return frames

    def later_layer(self, index: int, frames: Tensor) -> Tensor:
        conv = cast(nn.Conv1d, self.convs[index])
        if self.training and frames.is_cpu and frames.dtype == torch.float32:  # a product's gradient takes half as long
            patches = frames.unfold(1, conv.kernel_size[0], conv.stride[0]).transpose(2, 3).flatten(2)
            return F.gelu(patches @ conv.weight.permute(2, 1, 0).flatten(0, 1))
        image = frames[:, None].permute(0, 3, 1, 2)  # only 2-D convolutions know channels last
        image = F.conv2d(image, conv.weight[:, :, None], stride=(1, conv.stride[0]))
        return F.gelu(image.permute(0, 2, 3, 1)[:, 0])

    def first_layer(self, windows: Tensor) -> Tensor:
        """Convolution, group norm and GELU. The norm's statistics come from the few taps, not the many channels."""
        conv = cast(nn.Conv1d, self.convs[0])
        with torch.autocast(windows.device.type, enabled=False):
            patches = taps(self.standardise(windows.float()), conv.kernel_size[0], conv.stride[0])
            # Neighbouring taps are nearly equal, and among them a treble channel's variance would be rounded away.
            basis = cosine_basis(conv.kernel_size[0], windows.device)
            patches = (patches - patches.mean(1, keepdim=True)) @ basis  # (batch, frames, taps)
            kernel = (conv.weight[:, 0].float() @ basis).T
            covariance = patches.transpose(1, 2) @ patches / patches.shape[1]
            variance = (covariance @ kernel * kernel).sum(1, keepdim=True)  # (batch, 1, channels)
            kernel = kernel * self.norm.weight * (variance.relu() + self.norm.eps).rsqrt()
            kernel = torch.cat([kernel, self.norm.bias.expand_as(variance)], dim=1)
        return F.gelu(F.pad(patches, (0, 1), value=1.0).to(conv.weight.dtype) @ kernel.to(conv.weight.dtype))

    def standardise(self, windows: Tensor) -> Tensor:
        windows = windows - windows.mean(1, keepdim=True)
        if self.max_frequency:
            offsets = torch.arange(LOW_PASS_TAPS, device=windows.device) - LOW_PASS_TAPS // 2
            taper = torch.cos(offsets * (math.pi / LOW_PASS_TAPS)) ** 2
            kernel = torch.sinc(offsets * (2 * self.max_frequency / SAMPLE_RATE)) * taper
            windows = F.conv1d(windows[:, None], kernel[None, None], padding=LOW_PASS_TAPS // 2)[:, 0]
        return windows * (windows * windows).mean(1, keepdim=True).clamp(min=TINY_POWER).rsqrt()


def taps(windows: Tensor, kernel: int, stride: int) -> Tensor:
    """What a convolution sees at each step: (batch, samples) to (batch, steps, kernel)."""
    span = (windows.shape[1] - kernel) // stride * stride + 1
    return torch.stack([windows[:, tap : tap + span : stride] for tap in range(kernel)], dim=2)


def cosine_basis(size: int, device: torch.device) -> Tensor:
    """The orthonormal DCT-II, (samples, frequencies)."""
    steps = torch.arange(size, device=device, dtype=torch.float32)
    basis = ((steps[:, None] + 0.5) * steps * (math.pi / size)).cos()
    return basis * (basis * basis).sum(0).rsqrt()


class LogMelFrontEnd(nn.Module):
    """2-D convolutions over a level-normalised log-mel spectrogram, and over the same less each band's mean."""

    def __init__(self, config: BbcryConfig) -> None:
        super().__init__()
        self.num_mel_bins = bands = config.num_mel_bins
        self.max_frequency = config.max_frequency or SAMPLE_RATE / 2
        layers: list[nn.Module] = []
        channels = 2
        self.sizes = []
        for width, kernel, stride, band_stride in zip(
            config.conv_dim, config.conv_kernel, config.conv_stride, config.conv_band_stride, strict=True
        ):
            conv = nn.Conv2d(channels, width, kernel, (stride, band_stride), kernel // 2, bias=False)
            layers += [conv, nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
            channels, bands = width, math.ceil(bands / band_stride)
            self.sizes.append(channels * bands)
        self.convs = nn.Sequential(*layers)
        self.size, self.frame_samples = self.sizes[-1], FRAME_HOP * math.prod(config.conv_stride)

    def forward(self, windows: Tensor) -> Tensor:
        return self.each_layer(windows)[-1]

    def each_layer(self, windows: Tensor) -> list[Tensor]:
        """The frames after each convolution."""
        with torch.autocast(windows.device.type, enabled=False):
            log_mel = self.log_mel(windows.float())[:, None]
        image = torch.cat([log_mel, log_mel - log_mel.mean(2, keepdim=True)], dim=1)  # (batch, 2, frames, bands)
        image = image.to(cast(nn.Conv2d, self.convs[0]).weight.dtype, memory_format=torch.channels_last)
        frames = []
        for layer in self.convs:
            image = layer(image)
            if isinstance(layer, nn.ReLU):
                frames.append(image.permute(0, 2, 3, 1).flatten(2))
        return frames

    def log_mel(self, windows: Tensor) -> Tensor:
        hops, half = windows.unflatten(1, (-1, FRAME_HOP)), FRAME_SAMPLES // 2
        rising, (even_basis, odd_basis), filters = self.filter_bank(windows.device)
        first = hops[:, :-1, :half] * rising
        second = torch.cat([hops[:, :-1, half:], hops[:, 1:, : FRAME_SAMPLES - FRAME_HOP]], dim=2) * (1 - rising)
        # One step of an FFT halves the work: even bins see the sum of a frame's halves, and odd ones their difference.
        spectrum = torch.cat([(first + second) @ even_basis, (first - second) @ odd_basis], dim=2)
        mel = (spectrum * spectrum) @ filters
        return (mel / mel.mean((1, 2), keepdim=True).clamp(min=TINY_POWER) + MEL_FLOOR).log()

    def filter_bank(self, device: torch.device) -> tuple[Tensor, list[Tensor], Tensor]:
        """The first half of a Hann window, the Fourier bases of the even and odd bins in use, and their mel weights.

        Derived on each call: that keeps them out of checkpoints and exports, and ONNX Runtime folds them on loading.
        """
        lowest, highest = int(MIN_FREQUENCY / BIN_HZ), int(self.max_frequency / BIN_HZ)
        even, odd = (torch.arange(lowest + (lowest + parity) % 2, highest + 1, 2, device=device) for parity in (0, 1))
        steps = torch.arange(FRAME_SAMPLES // 2, device=device)
        angles = [(steps[:, None] * bins % FRAME_SAMPLES) * (2 * math.pi / FRAME_SAMPLES) for bins in (even, odd)]
        bases = [torch.cat([angle.cos(), angle.sin()], dim=1) for angle in angles]
        bins = torch.cat([even, even, odd, odd])

        low, high = math.log(700 + MIN_FREQUENCY), math.log(700 + self.max_frequency)
        spacing = (high - low) / (self.num_mel_bins + 1)
        centres = (low + spacing * torch.arange(1, self.num_mel_bins + 1, device=device)).exp()
        widths = (centres * spacing).clamp(min=BIN_HZ)  # no band may fall between two bins
        filters = (1 - (bins[:, None] * BIN_HZ + 700 - centres).abs() / widths).relu()
        return (steps * (math.pi / FRAME_SAMPLES)).sin() ** 2, bases, filters
