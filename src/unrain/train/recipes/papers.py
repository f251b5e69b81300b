"""Three recipes for each paper: as published, narrow for quick experiments, and as shipped."""

from dataclasses import replace

from unrain.data.tiles import Mix
from unrain.nets.idn_cgan import IdnConfig
from unrain.nets.marr_gan import MarrConfig
from unrain.train.budget import Budget
from unrain.train.objectives.idn import IdnObjectiveConfig
from unrain.train.objectives.marr import MarrObjectiveConfig
from unrain.train.optimisers import OptimiserConfig
from unrain.train.recipes.recipe import Recipe

_MARR_GAN_PAPER = Recipe(
    summary="MARR-GAN at full width, as published; needs a GPU",
    network=MarrConfig(),
    kinds=("drops",),
    working_side=540,
    objective=MarrObjectiveConfig(),
    optimiser=OptimiserConfig(rate=1e-4, betas=(0.9, 0.999)),
    mix=Mix(),
    budget=Budget(500, "epochs"),
    batch=1,
    crop=480,
    recolour=0,
    warm_up=0,
    decay=0,
    average=0,
    clip=None,
)
_IDN_CGAN_PAPER = replace(
    _MARR_GAN_PAPER,
    summary="IDN-CGAN at full width, as published; needs a GPU",
    network=IdnConfig(),
    kinds=("streaks",),
    working_side=2160,
    smallest_side=360,
    objective=IdnObjectiveConfig(),
    optimiser=OptimiserConfig(rate=2e-4, betas=(0.5, 0.999)),
    budget=Budget(50, "epochs"),
    batch=2,
    crop=256,
)

_NARROW_OPTIMISER = OptimiserConfig(rate=2e-3, muon_rate=6e-3, weight_decay=0.02)
_NARROW_CRITIC_OPTIMISER = OptimiserConfig(rate=2e-3, betas=(0.5, 0.99))
_NARROW_MARR_OBJECTIVE = MarrObjectiveConfig(
    critic_widths=(16, 32, 32, 32, 32, 32, 32, 16),
    critic_strides=(2, 2, 2, 1, 1, 1, 2, 2),
    pixels_first=0.9,
)

_MARR_GAN = Recipe(
    summary="MARR-GAN, narrow, for drops on glass",
    network=MarrConfig(
        widths=(32, 48, 64, 96, 128), attention_width=16, fold=4, attention_fold=8, residual=True
    ),
    kinds=("drops",),
    working_side=540,
    objective=_NARROW_MARR_OBJECTIVE,
    optimiser=_NARROW_OPTIMISER,
    critic_optimiser=_NARROW_CRITIC_OPTIMISER,
    mix=Mix(
        real=0.72, lifted=0.08, rendered=0.14, plain=0.06, rescaled=0.3, lettered=0.1, varied=0.2
    ),
    budget=Budget(25, "core-minutes"),
    batch=8,
    crop=192,
)
_IDN_CGAN = Recipe(
    summary="IDN-CGAN, narrow, for falling rain",
    network=IdnConfig(
        widths=(32, 48, 64, 64), layers=(1, 2, 2, 2), growth=16, fold=2, residual=True
    ),
    kinds=("streaks",),
    working_side=2160,
    smallest_side=360,
    objective=IdnObjectiveConfig(critic_widths=(16, 32, 48, 64), pixels_first=0.5),
    optimiser=_NARROW_OPTIMISER,
    critic_optimiser=_NARROW_CRITIC_OPTIMISER,
    mix=Mix(real=0.64, rendered=0.3, plain=0.06, lettered=0.1),
    budget=Budget(10, "core-minutes"),
    batch=12,
    crop=96,
)

_MARR_GAN_WIDE = replace(
    _MARR_GAN,
    summary="MARR-GAN as shipped, for drops on glass",
    grow=True,
    network=replace(_MARR_GAN.network, widths=(48, 64, 96, 128, 160)),
    objective=replace(_NARROW_MARR_OBJECTIVE, pixels_first=0.97),
    optimiser=OptimiserConfig(rate=8e-4, muon_rate=4e-3, weight_decay=0.03),
    mix=replace(_MARR_GAN.mix, real=0.6, lifted=0.2, rendered=0.15, plain=0.05, varied=0.3),
    budget=Budget(75, "core-minutes"),
    batch=6,
    crop=256,
    decay=0.85,
)
_IDN_CGAN_WIDE = replace(
    _IDN_CGAN,
    summary="IDN-CGAN as shipped, for falling rain",
    network=replace(_IDN_CGAN.network, widths=(32, 64, 96, 96), layers=(2, 3, 3, 3), growth=32),
    objective=IdnObjectiveConfig(pixels_first=0.93),
    optimiser=OptimiserConfig(rate=1e-3, muon_rate=5e-3, weight_decay=0.03),
    mix=replace(_IDN_CGAN.mix, real=0.76, rendered=0.18, rescaled=0.1),
    budget=Budget(25, "core-minutes"),
    batch=6,
    crop=160,
)

PAPER_RECIPES: dict[str, Recipe] = {
    "marr-gan": _MARR_GAN,
    "marr-gan-wide": _MARR_GAN_WIDE,
    "marr-gan-paper": _MARR_GAN_PAPER,
    "idn-cgan": _IDN_CGAN,
    "idn-cgan-wide": _IDN_CGAN_WIDE,
    "idn-cgan-paper": _IDN_CGAN_PAPER,
}
