"""Enlarge a trained network with its output unchanged: a small one learns sooner at first.

What is added starts at random, and feeds what was there through zeros.
"""

from dataclasses import replace

import torch
from torch import Tensor

from unrain.errors import UsageError
from unrain.nets.base import Net
from unrain.nets.fast import FastConfig, FastNet
from unrain.nets.marr_gan import MarrConfig, MarrGenerator


@torch.no_grad()
def grown(network: Net, config: FastConfig | MarrConfig) -> Net:
    """At least as wide as both `network` and `config`, and a fast network as deep too."""
    was = network.config.widths
    if len(was) != len(config.widths):
        raise UsageError(f"a network of {len(was)} levels cannot grow to {len(config.widths)}")
    widths = tuple(map(max, was, config.widths))
    if isinstance(config, FastConfig):
        return _fast(network, replace(config, widths=widths))
    return _marr_gan(network, widths)


def _fast(network: Net, config: FastConfig) -> Net:
    was = network.config
    larger = FastNet(
        FastConfig(
            widths=config.widths,
            down_blocks=tuple(map(max, was.down_blocks, config.down_blocks)),
            up_blocks=tuple(map(max, was.up_blocks, config.up_blocks)),
            gated=was.gated or config.gated,
        )
    )
    learned = network.state_dict()
    for name, new in larger.state_dict().items():
        if name in learned:
            half_open = config.gated and not was.gated and ".second." in name
            _inherit(new, learned[name] * (2 if half_open else 1))
        elif ".second." in name or ".gate." in name:
            new.zero_()
    return larger


def _marr_gan(network: Net, widths: tuple[int, ...]) -> Net:
    larger = MarrGenerator(replace(network.config, widths=widths))
    learned = network.state_dict()
    for name, new in larger.state_dict().items():
        old = learned[name]
        if name.endswith("block.project.weight"):  # reads a skip and the deeper level, end to end
            new, old = new.unflatten(1, (2, -1)), old.unflatten(1, (2, -1))
        _inherit(*torch.atleast_1d(new, old))
    return larger


def _inherit(new: Tensor, old: Tensor) -> None:
    new[: len(old)] = 0
    new[tuple(map(slice, old.shape))] = old
