"""Wave-U-Net: down blocks, a bottleneck, and up blocks with skip connections, from waveform to waveform.

The names and the order of the modules' attributes are stored in checkpoints.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

from rasa_audio_intent.audio.denoiser import HOP_SAMPLES

_WINDOW_SAMPLES = 2 * HOP_SAMPLES
_BAND_COUNT = HOP_SAMPLES
# The number of filterbank bands that share each gain, in ascending frequency. Harmonics are resolved only below 2 kHz.
_BANDS_PER_GAIN = (1,) * 64 + (2,) * 32 + (4,) * 32
_MAX_GAIN = 2.0
# A band's baseline level is its mean over this many groups of frames: about 1.1 seconds.
_GROUP_FRAMES, _BASELINE_GROUP_COUNT = 8, 9


class UNet(nn.Module):
    """(batch, input_channels, time) -> (batch, channel_counts[0], time). Each further level halves the time axis."""

    def __init__(
        self, input_channels: int, channel_counts: Sequence[int], down_kernel_size: int, up_kernel_size: int
    ) -> None:
        super().__init__()
        self.first = _build_time_block(input_channels, channel_counts[0], 1 if input_channels > 1 else down_kernel_size)
        self.down = nn.ModuleList(
            _build_time_block(upper, lower, down_kernel_size, 2) for upper, lower in pairwise(channel_counts)
        )
        self.bottleneck = _build_time_block(channel_counts[-1], channel_counts[-1], down_kernel_size)
        self.up = nn.ModuleList(
            _build_time_block(upper + lower, upper, up_kernel_size) for upper, lower in pairwise(channel_counts)
        )

    def forward(self, signal: torch.Tensor) -> torch.Tensor:
        signal, skips = self.first(signal), []
        for down in self.down:
            skips.append(signal)
            signal = down(signal)
        signal = signal + self.bottleneck(signal)
        for up in reversed(self.up):
            signal = up(torch.cat([functional.interpolate(signal, scale_factor=2.0), skips.pop()], dim=1))
        return signal


class WaveformNet(nn.Module):
    """The paper's architecture with about half the channels. The blocks operate directly on the samples."""

    def __init__(self) -> None:
        super().__init__()
        channel_counts = [12 * level for level in range(1, 12)]
        self.blocks = UNet(1, channel_counts, down_kernel_size=15, up_kernel_size=5)
        self.last = nn.Conv1d(channel_counts[0] + 1, 1, 1)

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        signal = samples[:, None]
        return self.last(torch.cat([self.blocks(signal), signal], dim=1))[:, 0]


class Filterbank(nn.Module):
    """Converts samples to bands, (batch, time, real parts then imaginary parts), and back."""

    def __init__(self) -> None:
        super().__init__()
        # With a half-band shift, no band is its own conjugate, so synthesis is the transpose of analysis.
        angles = torch.outer(torch.arange(_WINDOW_SAMPLES), torch.arange(_BAND_COUNT) + 0.5) * (torch.pi / _BAND_COUNT)
        window = (torch.hann_window(_WINDOW_SAMPLES) / _BAND_COUNT).sqrt()
        self.register_buffer("waves", window[:, None] * torch.cat([angles.cos(), angles.sin()], dim=1))

    def analyze_samples(self, samples: torch.Tensor) -> torch.Tensor:
        hops = samples.reshape(samples.shape[0], -1, HOP_SAMPLES)
        next_hops = torch.cat([hops[:, 1:], torch.zeros_like(hops[:, :1])], dim=1)
        return torch.cat([hops, next_hops], dim=2) @ self.waves

    def synthesize_samples(self, bands: torch.Tensor) -> torch.Tensor:
        first_halves, second_halves = (bands @ self.waves.T).split(HOP_SAMPLES, dim=2)
        return (
            first_halves + torch.cat([torch.zeros_like(second_halves[:, :1]), second_halves[:, :-1]], dim=1)
        ).flatten(1)


class FilterbankNet(nn.Module):
    """A fixed filterbank replaces the outer blocks, which are the most expensive. The rest predict each band's gain.

    The first blocks halve the frequency axis. They share weights across bands, so they need little training data.
    """

    def __init__(self) -> None:
        super().__init__()
        channel_counts, time_channel_counts = [16, 32, 64, 64], [192, 176, 160, 160]
        inner_channels = channel_counts[-1] * len(_BANDS_PER_GAIN) // 2 ** len(channel_counts)
        self.filterbank = Filterbank()
        self.register_buffer(
            "members", torch.eye(len(_BANDS_PER_GAIN)).repeat_interleave(torch.tensor(_BANDS_PER_GAIN), dim=0)
        )
        self.heights = nn.Parameter(torch.linspace(-1, 1, len(_BANDS_PER_GAIN)))
        self.down = nn.ModuleList(_build_band_block(upper, lower, 2) for upper, lower in pairwise([3, *channel_counts]))
        self.blocks = nn.Sequential(
            UNet(inner_channels, time_channel_counts, 5, 3),
            _build_time_block(time_channel_counts[0], inner_channels, 1),
        )
        self.up = nn.ModuleList(
            _build_band_block(lower, upper, 1) for upper, lower in pairwise([channel_counts[0], *channel_counts])
        )
        self.last = nn.Conv2d(channel_counts[0], 4, 1)
        self.to(memory_format=torch.channels_last)

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        # Only the blocks tolerate reduced precision.
        with torch.autocast(samples.device.type, enabled=False):
            bands = self.filterbank.analyze_samples(samples)
            real, imaginary = (bands * bands).split(_BAND_COUNT, dim=2)
            powers = (real + imaginary) @ self.members
        # Noise 50 dB below the clip's level is negligible.
        levels = torch.log(powers + 1e-5)[:, None] / 4 + 0.5  # (batch, 1, time, band)
        relative_levels = levels - _compute_baseline_levels(levels)
        slopes, offsets = self._predict_gain_parameters(
            torch.cat([levels, relative_levels, self.heights.expand_as(levels)], dim=1)
        )
        # A gain is a soft threshold on its band's level, so the blocks need not represent each harmonic.
        gains = _MAX_GAIN * torch.sigmoid(slopes * relative_levels[:, 0] + offsets - 1)
        with torch.autocast(samples.device.type, enabled=False):
            band_gains = gains @ self.members.T
            return self.filterbank.synthesize_samples(bands * torch.cat([band_gains, band_gains], dim=2))

    def _predict_gain_parameters(self, signal: torch.Tensor) -> tuple[torch.Tensor, ...]:
        skips = []
        for down in self.down:
            skips.append(signal := down(signal))
        columns = signal.transpose(2, 3)
        signal = self.blocks(columns.flatten(1, 2)).reshape(columns.shape).transpose(2, 3)
        for up in reversed(self.up):
            signal = up(skips.pop() + signal)
            if skips:
                signal = functional.interpolate(signal, scale_factor=(1.0, 2.0))
        # Each column holds the parameters of two bands.
        return tuple(pair.permute(0, 2, 3, 1).flatten(2) for pair in self.last(signal).split(2, dim=1))


NETWORKS = {"filterbank": FilterbankNet, "waveform": WaveformNet}


def _compute_baseline_levels(levels: torch.Tensor) -> torch.Tensor:
    groups = functional.avg_pool2d(levels, (_GROUP_FRAMES, 1))
    means = functional.avg_pool2d(
        functional.pad(groups, (0, 0, _BASELINE_GROUP_COUNT // 2, _BASELINE_GROUP_COUNT // 2), "replicate"),
        (_BASELINE_GROUP_COUNT, 1),
        1,
    )
    return functional.interpolate(means, scale_factor=(float(_GROUP_FRAMES), 1.0))


def _build_time_block(input_channels: int, output_channels: int, kernel_size: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv1d(input_channels, output_channels, kernel_size, stride, padding=kernel_size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm1d(output_channels), nn.LeakyReLU(0.1))


def _build_band_block(input_channels: int, output_channels: int, stride: int) -> nn.Module:
    # A block that halves the frequency axis has a wider kernel.
    convolution = nn.Conv2d(
        input_channels, output_channels, (3, 2 * stride + 1), (1, stride), padding=(1, stride), bias=False
    )
    return nn.Sequential(convolution, nn.BatchNorm2d(output_channels), nn.LeakyReLU(0.1))
