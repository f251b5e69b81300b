"""The recipes of the small networks that look at a picture and change nothing."""

from dataclasses import replace

from unrain.data.examples import KINDS
from unrain.data.tiles import Mix
from unrain.nets.detector import DetectorConfig
from unrain.nets.fusion import FusionConfig
from unrain.nets.guard import GuardConfig
from unrain.train.budget import Budget
from unrain.train.objectives.detection import DetectionConfig
from unrain.train.objectives.fusion import FusingConfig
from unrain.train.objectives.guard import GuardingConfig
from unrain.train.optimisers import OptimiserConfig
from unrain.train.recipes.recipe import Recipe

_DETECTOR = Recipe(
    summary="The small network that `auto` asks first whether there is rain",
    network=DetectorConfig(widths=(16, 32, 64, 128, 160)),
    kinds=KINDS,
    working_side=540,
    objective=DetectionConfig(),
    optimiser=OptimiserConfig(rate=7e-4, muon_rate=4e-3, weight_decay=0.03),
    mix=Mix(real=0.18, lifted=0.1, rendered=0.42, dry=0.3, rescaled=0.5, varied=0.4),
    budget=Budget(43, "core-minutes"),
    batch=24,
    crop=192,
    warm_up=0.03,
)
_FUSION = replace(
    _DETECTOR,
    summary="The small network that chooses, in a clip, what to put behind drops",
    network=FusionConfig(),
    kinds=("drops",),
    objective=FusingConfig(),
    optimiser=OptimiserConfig(rate=2e-3, muon_rate=6e-3, weight_decay=0.05),
    mix=Mix(
        real=0,
        rendered=0.62,
        layered=0.26,
        lifted=0.12,
        dry=0.1,
        lamps=0.25,
        defocused=0.1,
        lettered=0.08,
    ),
    budget=Budget(45, "core-minutes"),
    batch=8,
    crop=256,
    average=0.99,
)

SENSING_RECIPES = {
    "detector": _DETECTOR,
    "guard": replace(
        _DETECTOR,
        summary="The small network that marks letters, lamps and signs, so that they are spared",
        network=GuardConfig(),
        objective=GuardingConfig(),
        optimiser=OptimiserConfig(rate=3e-3, muon_rate=1.2e-2, weight_decay=0.02),
        mix=Mix(
            real=0.17,
            layered=0.4,
            windows=0.08,
            rendered=0.27,
            plain=0.08,
            lamps=0.45,
            rescaled=0.5,
        ),
        budget=Budget(25, "core-minutes"),
        batch=16,
        crop=160,
        average=0.99,
    ),
    "fusion": _FUSION,
}
