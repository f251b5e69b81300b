"""Everything that decides how a network is trained, apart from the data."""

from dataclasses import dataclass, replace
from typing import Any

from unrain.data.tiles import Mix
from unrain.nets.fusion import FusionConfig
from unrain.train.budget import Budget
from unrain.train.objectives.base import ObjectiveConfig
from unrain.train.optimisers import OptimiserConfig


@dataclass(frozen=True, kw_only=True)
class Recipe:
    summary: str
    network: Any
    """The configuration of a fresh network; with `start`, the checkpoint's own is used."""
    start: str | None = None
    """A shipped network or checkpoint to take the first weights from."""
    after: "Recipe | None" = None
    """The stage that makes the first weights, unless `start` gives them."""
    teacher: str | None = None
    """A shipped network or checkpoint, usually a larger one, whose output is learned too."""
    taught: float = 0.5
    """The teacher's share in the target of a wet crop; the rest is the clean picture."""
    grow: bool = False
    """Whether to enlarge the network that it starts from to the size of `network`."""
    kinds: tuple[str, ...]
    working_side: int
    """Pictures whose shorter side is longer are reduced to this, in training and in use."""
    smallest_side: int | None = None
    """If set, the finished model also tries a large photo at halved sizes, down to this."""
    objective: ObjectiveConfig
    optimiser: OptimiserConfig
    critic_optimiser: OptimiserConfig | None = None
    mix: Mix
    rate: float = 1.0
    """A factor on every learning rate."""
    budget: Budget
    share: float = 1.0
    """The part of `budget` that is this stage's, once `stages` has made it the whole recipe's."""
    batch: int
    """Crops in a step, for each process."""
    crop: int
    recolour: float = 0.1
    """Spread of the random changes in exposure and white balance."""
    warm_up: float = 0.02
    """Share of the run over which the rates rise."""
    decay: float = 0.7
    """Share of the run over which they fall to zero."""
    average: float = 0.998
    """Decay of the moving average of the weights, which is what is validated and kept."""
    clip: float | None = 1.0
    """Largest norm of the gradient."""

    @property
    def on_clips(self) -> bool:
        """Whether the network learns from clips, and not from single pictures."""
        return isinstance(self.network, FusionConfig)

    def stages(self) -> list["Recipe"]:
        """From the first to this one. Their budgets must have one unit."""
        chain = [self]
        while chain[0].after and not chain[0].start:
            chain.insert(0, chain[0].after)
        whole = replace(self.budget, amount=sum(stage.budget.amount for stage in chain))
        return [
            replace(stage, after=None, budget=whole, share=stage.budget.amount / whole.amount)
            for stage in chain
        ]
