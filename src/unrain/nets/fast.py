"""Our fast network: a U-Net that never works at full resolution.

It uses only convolutions, ReLU, sigmoid gates, sums and nearest-neighbour enlargement between its
ends, because ONNX Runtime fuses those and keeps them in its blocked layout. Nothing is pooled over
the whole picture, so a tile with enough margin gives the same result as the whole.
"""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unrain.nets.base import Net


@dataclass(frozen=True, kw_only=True)
class FastConfig:
    widths: tuple[int, ...] = (16, 32, 48, 96, 96)
    """Channels at 1/2, 1/4, ... of the picture's size. Multiples of 16 fill the vector units."""
    down_blocks: tuple[int, ...] = (1, 1, 2, 2, 2)
    """Residual blocks at each level on the way down."""
    up_blocks: tuple[int, ...] = (1, 1, 1, 1)
    """Residual blocks at each level but the last on the way up."""
    gated: bool = False
    """Whether each block decides, for every place and channel, how much of its result to add."""


class ResidualBlock(nn.Module):
    def __init__(self, width: int, gated: bool) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)
        self.gate = nn.Conv2d(width, width, 1) if gated else None

    def forward(self, x: Tensor) -> Tensor:
        change = self.second(F.relu(self.first(x), inplace=True))
        return x + (change * torch.sigmoid(2 * self.gate(x)) if self.gate else change)


class FastNet(Net):
    def __init__(self, config: FastConfig) -> None:
        super().__init__()
        self.config = config
        widths = config.widths

        def blocks(width: int, count: int) -> nn.Sequential:
            return nn.Sequential(*(ResidualBlock(width, config.gated) for _ in range(count)))

        self.multiple = 2 ** len(widths)
        self.stem = nn.Conv2d(12, widths[0], 3, padding=1)
        self.encoders = nn.ModuleList(map(blocks, widths, config.down_blocks))
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 2, stride=2) for a, b in pairwise(widths))
        self.ups = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.decoders = nn.ModuleList(map(blocks, widths, config.up_blocks))
        self.head = nn.Conv2d(widths[0], 14, 3, padding=1)
        for convolution in (self.stem, *self.downs, *self.ups):
            # The default would shrink the signal at each level, muting the coarse ones.
            nn.init.orthogonal_(convolution.get_parameter("weight"))
        for parameter in self.head.parameters():  # start as the identity
            nn.init.zeros_(parameter)

    def forward(self, rainy: Tensor) -> Tensor:
        """N×3×H×W in [0, 1], sides divisible by `multiple`, to the same, unclamped."""
        pixels = F.pixel_unshuffle(rainy.contiguous(), 2)
        x = self.encoders[0](self.stem((pixels - 0.5) * 4))
        skips = []
        for down, encoder in zip(self.downs, self.encoders[1:], strict=True):
            skips.append(x)
            x = encoder(down(x))
        for up, decoder in zip(self.ups[::-1], self.decoders[::-1], strict=True):
            # CUDA's autocast enlarges in float32, which would double a decoder's memory traffic.
            x = decoder(skips.pop() + F.interpolate(up(x), scale_factor=2.0).to(x.dtype))
        # Planar from here: sums over a dozen interleaved channels do not vectorise.
        head = self.head(x).contiguous().float()
        return F.pixel_shuffle(_apply_head(pixels, head), 2)


def _apply_head(pixels: Tensor, head: Tensor) -> Tensor:
    """Add a residual and apply two gains, one on local detail and one on brightness.

    A soft drop mostly dims the scene behind it, so a gain brings back detail that the narrow
    features could not carry.
    """
    by_colour = pixels.unflatten(1, (3, 4))
    local_mean = _box_blur(by_colour.mean(2)).unsqueeze(2)
    residual, detail_gain, brightness_gain = head.split([12, 1, 1], dim=1)
    detail = (by_colour - local_mean).flatten(1, 2)
    change = (pixels - 0.5) * (0.5 * brightness_gain) + detail * (2 * detail_gain)
    return pixels + change + 0.25 * residual


def _box_blur(planes: Tensor) -> Tensor:
    rows = F.avg_pool2d(planes, (7, 1), stride=1, padding=(3, 0), count_include_pad=False)
    return F.avg_pool2d(rows, (1, 7), stride=1, padding=(0, 3), count_include_pad=False)
