"""MARR-GAN, for raindrops. Section and equation numbers are the paper's.

Q. Chai and Y. Liu, "MARR-GAN: Memristive Attention Recurrent Residual Generative Adversarial
Network for Raindrop Removal", Micromachines 15(2), 217, 2024. doi:10.3390/mi15020217
"""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unrain.nets.base import Net
from unrain.nets.cells import PictureHead, to_cells


@dataclass(frozen=True, kw_only=True)
class MarrConfig:
    """The defaults are the network at full width."""

    widths: tuple[int, ...] = (64, 128, 256, 512, 1024)
    """Channels at each level of the autoencoder; five levels make its nine blocks."""
    attention_width: int = 32
    attention_steps: int = 4
    """N of equation 6."""
    residual_blocks: int = 4
    """In each attention step. Ablation III has 3."""
    recurrences: int = 2
    """T of section 3.1.2. At 0 a unit is a plain convolution: ablation I."""
    gates: bool = True
    """Without them the skips are plain: ablation II."""
    fold: int = 1
    """The autoencoder works on cells of this many pixels a side."""
    attention_fold: int = 1
    """The same for the attention module: `fold` times 1, 2, 4, 8 or 16."""
    residual: bool = False
    """Whether the outputs are corrections to the rainy picture."""


def _convolution(inputs: int, outputs: int, *, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=bias)


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = _convolution(width, width)
        self.second = _convolution(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x + self.second(F.relu(self.first(x))))


class ConvLstm(nn.Module):
    """Equation 2. Each convolution holds the kernels of i, f, c and o, in that order."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.from_input = _convolution(width, 4 * width)
        self.from_hidden = _convolution(width, 4 * width, bias=False)

    def forward(self, x: Tensor, state: tuple[Tensor, Tensor] | None) -> tuple[Tensor, Tensor]:
        """(H, C) from those of the step before; None stands for zeros."""
        sums = self.from_input(x)
        if state is not None:
            sums = sums + self.from_hidden(state[0])
        i, f, c, o = sums.chunk(4, 1)
        cell = torch.sigmoid(i) * torch.tanh(c)
        if state is not None:
            cell = cell + torch.sigmoid(f) * state[1]
        return torch.sigmoid(o) * torch.tanh(cell), cell


class AttentiveRecurrence(nn.Module):
    """Section 3.1.1: each step sees the picture and the last attention map, and refines the map."""

    def __init__(self, config: MarrConfig) -> None:
        super().__init__()
        self.steps, self.fold = config.attention_steps, config.attention_fold
        width = config.attention_width
        # The input convolution in two parts, since the picture's is the same in every step.
        self.from_picture = _convolution(3 * self.fold**2, width)
        self.from_map = _convolution(1, width, bias=False)
        self.blocks = nn.Sequential(*(ResidualBlock(width) for _ in range(config.residual_blocks)))
        self.lstm = ConvLstm(width)
        self.to_map = _convolution(width, 1)

    def forward(self, rainy: Tensor) -> list[Tensor]:
        """A₁ to A_N, one value for each cell."""
        picture = self.from_picture(to_cells(rainy, self.fold))
        maps: list[Tensor] = []
        state = None
        for _ in range(self.steps):
            # Maps enter centred, so the first one, a constant 0.5, adds nothing.
            x = picture + self.from_map(maps[-1] - 0.5) if maps else picture
            state = self.lstm(self.blocks(F.relu(x)), state)
            maps.append(torch.sigmoid(self.to_map(state[0])))
        return maps


class RecurrentBlock(nn.Module):
    """An RRCL block: a projection, equations 3 and 4 unrolled, and the sum of equation 5."""

    def __init__(self, inputs: int, width: int, recurrences: int) -> None:
        super().__init__()
        self.project = nn.Conv2d(inputs, width, 1)
        self.feed_forward = _convolution(width, width, bias=False)
        if recurrences:
            self.recurrent = _convolution(width, width, bias=False)
        # One for each pass, because their statistics differ. Their shifts are the bias b.
        self.norms = nn.ModuleList(nn.BatchNorm2d(width) for _ in range(recurrences + 1))

    def forward(self, x: Tensor) -> Tensor:
        u = self.project(x)
        fed = self.feed_forward(u)
        first, *later = self.norms
        state = F.relu(first(fed))
        for norm in later:
            state = F.relu(norm(fed + self.recurrent(state)))
        return u + state


class AttentionGate(nn.Module):
    """Weighs a skip by place and, through the global average of section 4.2.1, by channel."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.from_skip = nn.Conv2d(width, width // 2, 1)
        self.from_deep = nn.Conv2d(width, width // 2, 1, bias=False)
        self.by_place = nn.Conv2d(width // 2, 1, 1, bias=False)
        self.by_channel = nn.Conv2d(width // 2, width, 1)

    def forward(self, skip: Tensor, deep: Tensor) -> Tensor:
        joint = F.relu(self.from_skip(skip) + self.from_deep(deep))
        pooled = F.adaptive_avg_pool2d(joint, 1)
        return skip * torch.sigmoid(self.by_channel(pooled) + self.by_place(joint))


class UpStep(nn.Module):
    def __init__(self, inputs: int, width: int, config: MarrConfig) -> None:
        super().__init__()
        self.convolution = _convolution(inputs, width, bias=False)
        self.norm = nn.BatchNorm2d(width)
        self.gate = AttentionGate(width) if config.gates else None
        self.block = RecurrentBlock(2 * width, width, config.recurrences)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        deep = F.relu(self.norm(self.convolution(F.interpolate(x, scale_factor=2.0))))
        if self.gate is not None:
            skip = self.gate(skip, deep)
        return self.block(torch.cat([skip, deep], 1))


class MarrGenerator(Net):
    output_names = ("clear", "mask")

    def __init__(self, config: MarrConfig) -> None:
        super().__init__()
        self.config = config
        widths, fold = config.widths, config.fold
        self.multiple = fold * 2 ** (len(widths) - 1)
        self.attention = AttentiveRecurrence(config)
        self.encoders = nn.ModuleList(
            RecurrentBlock(a, b, config.recurrences)
            for a, b in pairwise((3 * fold**2 + 1, *widths))
        )
        self.decoders = nn.ModuleList(UpStep(a, b, config) for a, b in pairwise(widths[::-1]))
        self.quarter_head = PictureHead(widths[2], 1, fold=fold, residual=config.residual)
        self.half_head = PictureHead(widths[1], 1, fold=fold, residual=config.residual)
        self.head = PictureHead(widths[0], 3, fold=fold, residual=config.residual)

    def forward(self, rainy: Tensor) -> Tensor:
        return self.head(self._decode(rainy, self.attention(rainy)[-1])[-1], rainy)

    def stages(self, rainy: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """What the losses judge: every attention map, and the outputs at ¼, ½ and full size."""
        maps = self.attention(rainy)
        *_, quarter, half, full = self._decode(rainy, maps[-1])
        return maps, [
            self.quarter_head(quarter, F.avg_pool2d(rainy, 4)),
            self.half_head(half, F.avg_pool2d(rainy, 2)),
            self.head(full, rainy),
        ]

    def outputs(self, rainy: Tensor) -> tuple[Tensor, ...]:
        padded = self.pad(rainy)
        attention = self.attention(padded)[-1]
        clear = self.head(self._decode(padded, attention)[-1], padded)
        mask = F.interpolate(attention, scale_factor=self.config.attention_fold, mode="bilinear")
        return self.unpad(clear, rainy).clamp(0, 1), self.unpad(mask, rainy)

    def _decode(self, rainy: Tensor, attention: Tensor) -> list[Tensor]:
        """Section 3.1.2, the autoencoder: the features of each level on the way up."""
        fold = self.config.fold
        guide = F.interpolate(attention, scale_factor=self.config.attention_fold / fold)
        first, *deeper = self.encoders
        skips = [first(torch.cat([to_cells(rainy, fold), guide], 1))]
        for encoder in deeper:
            skips.append(encoder(F.max_pool2d(skips[-1], 2)))
        levels = [skips.pop()]
        for decoder in self.decoders:
            levels.append(decoder(levels[-1], skips.pop()))
        return levels


class MarrDiscriminator(nn.Module):
    """Section 3.2: eight convolutions, and a map that weighs the output of the sixth."""

    def __init__(self, widths: tuple[int, ...], strides: tuple[int, ...]) -> None:
        super().__init__()
        convolutions = [
            nn.Conv2d(a, b, 3, stride, padding=1)
            for (a, b), stride in zip(pairwise((3, *widths)), strides, strict=True)
        ]
        for convolution in convolutions:  # the default would fade the signal over eight layers
            nn.init.kaiming_normal_(convolution.weight, 0.2)
        layers = [nn.Sequential(convolution, nn.LeakyReLU(0.2)) for convolution in convolutions]
        self.features = nn.Sequential(*layers[:6])
        self.to_map = _convolution(widths[5], 1)
        self.verdict = nn.Sequential(
            *layers[6:],
            nn.AdaptiveAvgPool2d(4),
            nn.Flatten(),
            nn.Linear(16 * widths[-1], 1024),
            nn.LeakyReLU(0.2),
            nn.Linear(1024, 1),
        )

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        """The logit whose sigmoid is D, and D_map of equation 11."""
        features = self.features(picture * 2 - 1)
        attention = self.to_map(features)
        return self.verdict(features * attention).float(), attention.float()
