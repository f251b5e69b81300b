"""The recipe that fine-tunes MARR-GAN for a chip."""

from dataclasses import replace

from unrain.train.budget import Budget
from unrain.train.objectives.chip import ChipObjectiveConfig
from unrain.train.optimisers import OptimiserConfig
from unrain.train.recipes.papers import PAPER_RECIPES

MARR_GAN_CHIP = replace(
    PAPER_RECIPES["marr-gan-wide"],
    summary="marr-gan, fine-tuned for the errors of the neurram chip",
    start="marr-gan",
    grow=False,
    objective=ChipObjectiveConfig(),
    optimiser=OptimiserConfig(rate=2e-4, muon_rate=1e-3),
    critic_optimiser=None,
    budget=Budget(7, "core-minutes"),
    batch=4,
    crop=192,
    average=0.99,
)
