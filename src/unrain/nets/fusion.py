"""The network that tells where the water is in a frame, and how far to trust each source there."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unrain.nets.base import Net
from unrain.video.fusion import FRAME_PLANES, PARTS, SOURCE_PLANES
from unrain.video.window import SOURCES

NO_USE = -100.0
"""The logit of a source where it is missing, or shows letters."""
_LEAST_SHARE = 0.04  # taken off every share, so that what is clear stays exactly as it is
_FIRST_LOGIT = 2.0  # of the first source, the single-frame result, before any training


@dataclass(frozen=True, kw_only=True)
class FusionConfig:
    frame_widths: tuple[int, ...] = (24, 32, 48)
    source_width: int = 16


def _layer(inputs: int, outputs: int, stride: int = 1, side: int = 3) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, side, stride, side // 2), nn.ReLU())


class _Context(nn.Module):
    """A U-Net that adds to its input what lies around it."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        near, far, *farther = widths
        self.down = _layer(near, far, 2)
        self.inner = _Context((far, *farther)) if farther else nn.Identity()
        self.mix = _layer(far, far)
        self.up = nn.Conv2d(far, near, 1)

    def forward(self, x: Tensor) -> Tensor:
        around = self.up(self.mix(self.inner(self.down(x))))
        return F.relu(x + F.interpolate(around, scale_factor=2.0))


class Fusion(Net):
    """All sources share one set of weights, and meet in the layers for the frame."""

    channels = sum(PARTS)
    output_names = ("shares", "water")

    def __init__(self, config: FusionConfig) -> None:
        super().__init__()
        self.config, self.multiple = config, 2 ** len(config.frame_widths)
        wide, narrow = config.frame_widths[0], config.source_width
        self.see_source = nn.Conv2d(SOURCE_PLANES, narrow, 2, 2)
        self.roles = nn.Parameter(torch.zeros(SOURCES, narrow, 1, 1))
        self.see_frame = _layer(FRAME_PLANES, wide, 2)
        self.frame = nn.Sequential(
            _layer(wide + 2 * narrow, wide, side=1),
            _Context(config.frame_widths),
            _layer(wide, wide),
        )
        self.water = nn.Conv2d(wide, 1, 1)
        self.from_frame = nn.Conv2d(wide, narrow, 1)
        self.from_source = nn.Conv2d(narrow + 1, narrow, 1)
        self.source = _Context((narrow,) * len(config.frame_widths))
        self.trust = nn.Sequential(_layer(narrow, narrow, side=1), nn.Conv2d(narrow, 4, 1))
        self.trust_in_frame = nn.Conv2d(wide, 4, 1)
        self.priors = nn.Parameter(_FIRST_LOGIT * torch.eye(SOURCES)[0, :, None, None])

    def logits(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        """Of the present frame and each source, for a softmax; and of water, at half size."""
        count, _, height, width = planes.shape
        own, compared, flows = planes.split(PARTS, 1)
        compared, flows = (
            each.reshape(count * SOURCES, -1, height, width) for each in (compared, flows)
        )
        by_source = count, SOURCES, -1, height // 2, width // 2

        sources = F.relu(self.see_source(_compressed(compared)).reshape(by_source) + self.roles)
        own = self.see_frame(_compressed(own))
        frame = self.frame(torch.cat([own, sources.amax(1), sources.mean(1)], 1))
        water = self.water(frame)

        # Water stays on the glass, so this frame's map also tells where the sources were wet.
        theirs = _sampled(water.sigmoid().expand(-1, SOURCES, -1, -1), flows[..., ::2, ::2] / 2)
        sources = self.from_source(torch.cat([sources.flatten(0, 1), theirs], 1))
        sources = F.relu(sources.reshape(by_source) + self.from_frame(frame)[:, None])
        trust = F.pixel_shuffle(self.trust(self.source(sources.flatten(0, 1))), 2)
        trust = torch.where(compared[:, -1:] > 0, trust.float(), NO_USE)
        trust = trust.reshape(count, SOURCES, height, width) + self.priors
        return torch.cat([F.pixel_shuffle(self.trust_in_frame(frame), 2), trust], 1), water

    def outputs(self, rainy: Tensor) -> tuple[Tensor, ...]:
        """Each source's share of each cell, and the chance of water."""
        logits, water = self.logits(self.pad(rainy))
        water = F.interpolate(water.sigmoid(), scale_factor=2.0)
        return self.unpad(_shares(logits), rainy), self.unpad(water, rainy)


def _shares(logits: Tensor) -> Tensor:
    """Of all but the first, which is the frame as it is."""
    odds = (logits - logits.amax(1, keepdim=True)).exp()  # ONNX Runtime's softmax is slow here
    shares = F.relu(odds - _LEAST_SHARE * odds.sum(1, keepdim=True))
    return shares[:, 1:] / shares.sum(1, keepdim=True)


def _compressed(levels: Tensor) -> Tensor:
    """One level must count, and a hundred must not drown it."""
    return levels / (levels.abs() + 2).sqrt()


def _sampled(maps: Tensor, flows: Tensor) -> Tensor:
    """Each of N×S maps, brought back along its flow."""
    height, width = maps.shape[-2:]
    rows, columns = (torch.arange(side, device=maps.device) + 0.5 for side in (height, width))
    places = (flows[:, 0] + columns) / width, (flows[:, 1] + rows[:, None]) / height
    grid = 2 * torch.stack(places, -1) - 1
    return F.grid_sample(maps.reshape(-1, 1, height, width), grid, align_corners=False)
