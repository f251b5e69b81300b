"""IDN-CGAN, for rain streaks. Equation numbers are the paper's.

F. Zhang, X. Xu and P. Wang, "Image Rain Removal Using Conditional Generative Networks
Incorporating", Journal of Computer and Communications 10, 72–82, 2022. doi:10.4236/jcc.2022.102006
"""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unrain.nets.base import Net
from unrain.nets.cells import PictureHead, to_cells


@dataclass(frozen=True, kw_only=True)
class IdnConfig:
    """The defaults are the network at full width."""

    widths: tuple[int, ...] = (64, 128, 256)
    """Channels that enter the two dense blocks of each level."""
    layers: tuple[int, ...] = (4, 6, 8)
    """Layers in a dense block, at each level."""
    growth: int = 32
    """Channels that a dense layer adds."""
    nam: bool = True
    grid: int = 8
    """Side of the grid on which λ of equation 5 is learned."""
    fold: int = 1
    """The network works on cells of this many pixels a side."""
    residual: bool = False
    """Whether the output is a correction to the rainy picture."""


class ChannelAttention(nn.Module):
    """Equation 4, applied to its input. The norm is equation 3."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(width)

    def forward(self, x: Tensor) -> Tensor:
        gamma = self.norm.weight.detach().abs()
        weights = (gamma / gamma.sum()).reshape(1, -1, 1, 1)
        return x * torch.sigmoid(self.norm(x) * weights.to(x.dtype))


class SpatialAttention(nn.Module):
    """Equation 5, applied to its input, with λ on a grid that is stretched over any picture."""

    def __init__(self, width: int, grid: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(width, affine=False)
        self.scales = nn.Parameter(torch.ones(1, 1, grid, grid))

    def forward(self, x: Tensor) -> Tensor:
        size = self.scales.detach().abs()
        weighted = F.interpolate(size / size.mean() * self.scales, x.shape[-2:], mode="bilinear")
        return x * torch.sigmoid(self.norm(x) * weighted.to(x.dtype))


def nam_penalty(network: nn.Module) -> Tensor:
    """Σ|γ| + Σ|λ| of equation 6, over every attention module in `network`."""
    total = next(network.parameters()).new_zeros(())
    for module in network.modules():
        if isinstance(module, ChannelAttention):
            total = total + module.norm.weight.abs().sum()
        elif isinstance(module, SpatialAttention):
            total = total + module.scales.abs().sum()
    return total


def _layer(convolution: nn.Conv2d, *after: nn.Module) -> nn.Sequential:
    norm = nn.BatchNorm2d(convolution.in_channels)
    return nn.Sequential(norm, nn.LeakyReLU(0.2), convolution, *after)


def transition_down(inputs: int, outputs: int) -> nn.Module:
    return _layer(nn.Conv2d(inputs, outputs, 2, stride=2, bias=False))


def transition_level(inputs: int, outputs: int) -> nn.Module:
    return _layer(nn.Conv2d(inputs, outputs, 1, bias=False))


def transition_up(inputs: int, outputs: int) -> nn.Module:
    """A 2×2 transposed convolution, written as an ordinary one and a shuffle."""
    return _layer(nn.Conv2d(inputs, 4 * outputs, 1, bias=False), nn.PixelShuffle(2))


class DenseBlock(nn.Module):
    """Each layer sees the input and the outputs of all the layers before it."""

    def __init__(self, width: int, layers: int, growth: int) -> None:
        super().__init__()
        self.outputs = width + layers * growth
        self.layers = nn.ModuleList(
            _layer(nn.Conv2d(inputs, growth, 3, padding=1, bias=False))
            for inputs in range(width, self.outputs, growth)
        )

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = torch.cat([x, layer(x)], 1)
        return x


def _stage(config: IdnConfig, level: int, to_level: int) -> nn.Module:
    """A dense block and the transition, Td, Tn or Tu, that leads to `to_level`."""
    block = DenseBlock(config.widths[level], config.layers[level], config.growth)
    transition = {1: transition_down, 0: transition_level, -1: transition_up}[to_level - level]
    return nn.Sequential(block, transition(block.outputs, config.widths[to_level]))


class IdnGenerator(Net):
    def __init__(self, config: IdnConfig) -> None:
        super().__init__()
        self.config = config
        width, deepest = config.widths[0], len(config.widths) - 1
        self.multiple = config.fold * 2**deepest
        self.stem = nn.Conv2d(3 * config.fold**2, width, 3, padding=1)
        self.downs = nn.ModuleList(_stage(config, n, n + 1) for n in range(deepest))
        self.bottom = _stage(config, deepest, deepest)
        self.ups = nn.ModuleList(_stage(config, n, n - 1) for n in range(deepest, 0, -1))
        self.top = _stage(config, 0, 0)
        nam = (ChannelAttention(width), SpatialAttention(width, config.grid)) if config.nam else ()
        self.nam = nn.Sequential(*nam)
        self.head = PictureHead(width, 3, fold=config.fold, residual=config.residual)

    def forward(self, rainy: Tensor) -> Tensor:
        x = self.stem(to_cells(rainy, self.config.fold))
        skips = []
        for down in self.downs:
            skips.append(x)
            x = down(x)
        x = self.bottom(x)
        for up in self.ups:
            x = up(x) + skips.pop()
        return self.head(self.nam(self.top(x)), rainy)


class IdnDiscriminator(nn.Module):
    """Judges each patch of a candidate, given the rainy picture (equation 2), at several scales."""

    _POOLS = (1, 2, 4, 8)

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise((6, *widths)):
            convolution = nn.Conv2d(inputs, outputs, 3, stride=2, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(outputs), nn.PReLU()]
        width, narrow = widths[-1], widths[-1] // len(self._POOLS)
        self.features = nn.Sequential(*layers, ChannelAttention(width))
        self.scales = nn.ModuleList(
            nn.Sequential(nn.AdaptiveAvgPool2d(side), nn.Conv2d(width, narrow, 1), nn.PReLU())
            for side in self._POOLS
        )
        self.verdict = nn.Conv2d(width + narrow * len(self._POOLS), 1, 1)

    def forward(self, candidate: Tensor, rainy: Tensor) -> Tensor:
        """A map of logits, whose sigmoid is D."""
        features = self.features(torch.cat([candidate, rainy], 1) * 2 - 1)
        pooled = [F.interpolate(scale(features), features.shape[-2:]) for scale in self.scales]
        return self.verdict(torch.cat([features, *pooled], 1)).float()
