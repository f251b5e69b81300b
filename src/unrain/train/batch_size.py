"""Refuse a batch that is too small for BatchNorm, before a run has written anything."""

import copy

import torch
from torch import nn

from unrain.errors import UsageError
from unrain.nets.base import Net
from unrain.train.crops import Batch
from unrain.train.objectives.base import Objective


@torch.no_grad()
def check_batch(network: Net, objective: Objective, batch: int, crop: int) -> None:
    """Passes shapes alone through copies. A critic may not be asked until late in the run."""
    everything = *network.modules(), *objective.modules()
    if batch > 1 or not any(isinstance(m, nn.BatchNorm2d) for m in everything):
        return
    network = copy.deepcopy(network).to("meta")
    crops = torch.empty(batch, 3, crop, crop, device="meta")
    try:
        if objective.critic is None:
            network(crops)
        else:
            objective = copy.deepcopy(objective).to("meta")
            objective.losses(network, Batch(crops, crops, crops.new_empty(batch, 2)), 1.0)
    except ValueError as error:  # BatchNorm was given one value for each channel
        raise UsageError(
            f"a batch of {batch} with a crop of {crop} is too small for this recipe's batch "
            "normalisation; raise --batch or --crop"
        ) from error
