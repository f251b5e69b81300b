"""The objective of the fusion network: the least error, and nowhere more than a still has."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from unrain.data.examples import Example
from unrain.data.tiles import Mix
from unrain.nets.base import Net
from unrain.nets.fusion import NO_USE, Fusion
from unrain.train.clips import ClipSource, Sample
from unrain.train.crops import Batch
from unrain.train.objectives.base import Losses, Objective, Validation

_FLOOR = 3  # squared levels, under which a place counts as done
_WET, _VISIBLE = 6, 2  # levels
_PATCH = 8  # samples a side
_VALIDATION_CLIPS, _VALIDATION_SIDE = 3, 256  # for each picture; pixels


@dataclass(frozen=True, kw_only=True)
class FusingConfig:
    regret: float = 0.01
    """Weight of the loss on being visibly worse than the baseline."""
    choice: float = 0.3
    """Weight, at first, of the loss on not choosing what was best in each cell."""
    water: float = 0.3
    """Weight of the loss on the map of water."""

    def build(self) -> Objective:
        return Fusing(self)


class Fusing(Objective):
    """A batch holds samples of clips. The baseline is the single-frame result."""

    score_name = "gain over the baseline (dB)"

    def __init__(self, config: FusingConfig) -> None:
        super().__init__()
        self.config = config
        self._validation: list[Sample] = []

    def phase(self, progress: float) -> None:
        return None

    def losses(self, network: Net, batch: Batch, progress: float) -> Losses:
        assert isinstance(network, Fusion)
        logits, water = network.logits(batch.rainy)
        seen, baseline, fused = _squared_errors(logits.float().softmax(1), batch.clean)
        wet = F.avg_pool2d(seen, seen.shape[-1] // water.shape[-1]) > _WET**2
        worse = F.relu((fused + 1).sqrt() - (baseline + 1).sqrt() - _VISIBLE)
        terms = {
            "log_mse": (fused.mean((1, 2, 3)) + _FLOOR).log().mean(),
            "patches": (F.avg_pool2d(fused, _PATCH) + _FLOOR).log().mean(),
            "choice": self.config.choice * (1.05 - progress) * _choice(logits, batch.clean),
            "regret": self.config.regret * worse.square().mean(),
            "water": self.config.water * F.binary_cross_entropy_with_logits(water, wet.float()),
        }
        return Losses(torch.stack([*terms.values()]).sum(), terms)

    def validate(self, network: Net, examples: Sequence[Example]) -> Validation:
        """On clips of the examples' scenes, behind their own drops and drawn ones."""
        if not self._validation:
            mix = Mix(rendered=1, lifted=1, lamps=0.3)
            clips = ClipSource(pairs=examples, mix=mix, side=_VALIDATION_SIDE, seed=0)
            self._validation = [clips[n] for n in range(_VALIDATION_CLIPS * len(examples))]
        device, gains = next(network.parameters()).device, []
        for clip in self._validation:
            planes, errors = (torch.from_numpy(each).to(device).float() for each in clip)
            shares = network.outputs(planes)[0]
            shares = torch.cat([1 - shares.sum(1, keepdim=True), shares], 1)
            _, baseline, fused = (
                e.mean((1, 2, 3)) + _FLOOR for e in _squared_errors(shares, errors)
            )
            gains += (10 * (baseline / fused).log10()).tolist()
        return Validation(float(np.mean(gains)), parts={"worst": min(gains)})


def _choice(logits: Tensor, errors: Tensor) -> Tensor:
    """The mixture's error alone teaches nothing about a source once its share is near 0."""
    squared = errors.square().unflatten(1, (logits.shape[1], -1)).sum(2)
    merit = -2 * (F.avg_pool2d(squared, 2) + 1).log()
    merit[:, 0] += 1  # in a tie, the frame stays as it is
    usable = logits > NO_USE / 2
    return F.cross_entropy(logits.float(), merit.masked_fill(~usable, NO_USE).softmax(1))


def _squared_errors(shares: Tensor, errors: Tensor) -> list[Tensor]:
    """N×1×H×W each, over the channels: of the frame, of the baseline, and of the mixture."""
    shares = F.interpolate(shares, errors.shape[-2:], mode="bilinear")
    errors = errors.unflatten(1, (shares.shape[1], -1))
    mixed = (shares[:, :, None] * errors).sum(1)
    return [each.square().sum(1, keepdim=True) for each in (errors[:, 0], errors[:, 1], mixed)]
