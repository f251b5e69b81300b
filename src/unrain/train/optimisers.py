"""Adam, alone or with Muon (Jordan et al., 2024) on the hidden convolutions."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn


@dataclass(frozen=True, kw_only=True)
class OptimiserConfig:
    rate: float = 1e-3
    """Adam's peak learning rate."""
    betas: tuple[float, float] = (0.9, 0.99)
    muon_rate: float = 0.0
    """Muon's peak rate; at 0, Adam trains everything."""
    weight_decay: float = 0.0
    """Decoupled, on Muon's weights only."""

    def build(self, module: nn.Module, *, bfloat16: bool) -> list[torch.optim.Optimizer]:
        hidden: list[nn.Parameter] = []
        others: list[nn.Parameter] = []
        for parameter in module.parameters():
            (hidden if self.muon_rate and _is_hidden(parameter) else others).append(parameter)
        on_gpu = others[0].is_cuda

        def changeable(rate: float) -> float | Tensor:
            """A CUDA graph would keep a plain number for ever."""
            return others[0].new_tensor(rate) if on_gpu else rate

        adam = torch.optim.Adam(
            others, changeable(self.rate), self.betas, foreach=True, capturable=on_gpu
        )
        if not hidden:
            return [adam]
        return [
            adam,
            Muon(hidden, changeable(self.muon_rate), self.weight_decay, bfloat16=bfloat16),
        ]


def set_rate(optimiser: torch.optim.Optimizer, rate: float) -> None:
    (group,) = optimiser.param_groups
    group["lr"] = group["lr"].fill_(rate) if isinstance(group["lr"], Tensor) else rate


def _is_hidden(parameter: Tensor) -> bool:
    """A kernel between two sets of features; those that touch pixels are better left to Adam."""
    if parameter.ndim != 4:
        return False
    narrowest = min(parameter.shape[:2])
    return narrowest >= 8 and narrowest % 8 == 0


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, orthogonalised. torch's own takes no convolution kernels."""

    def __init__(
        self,
        kernels: list[nn.Parameter],
        rate: float | Tensor,
        weight_decay: float,
        *,
        bfloat16: bool,
    ) -> None:
        super().__init__(kernels, {"lr": rate, "weight_decay": weight_decay, "momentum": 0.95})
        self._dtype = torch.bfloat16 if bfloat16 else torch.float32

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        kernels = [kernel for kernel in group["params"] if kernel.grad is not None]
        if not kernels:
            return
        for kernel in kernels:
            if "momentum" not in self.state[kernel]:
                self.state[kernel]["momentum"] = torch.zeros_like(kernel)
        gradients = [kernel.grad for kernel in kernels]
        momenta = [self.state[kernel]["momentum"] for kernel in kernels]
        torch._foreach_lerp_(momenta, gradients, 1 - group["momentum"])
        ahead = torch._foreach_lerp(gradients, momenta, group["momentum"])
        torch._foreach_mul_(kernels, 1 - group["lr"] * group["weight_decay"])
        by_shape = defaultdict(list)
        for number, kernel in enumerate(kernels):
            by_shape[kernel.shape].append(number)
        for numbers in by_shape.values():
            # Channels last, as the kernels lie in memory.
            stacked = torch.stack([ahead[number] for number in numbers]).permute(0, 1, 3, 4, 2)
            updates = orthogonalise(stacked.flatten(2).to(self._dtype)).float().contiguous()
            each = (updates * group["lr"]).view(stacked.shape).permute(0, 1, 4, 2, 3).unbind()
            torch._foreach_sub_([kernels[number] for number in numbers], each)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of each matrix near 1 by five Newton–Schulz steps."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.7750, alpha=2.0315)
        x = torch.baddbmm(x, polynomial, x, beta=3.4445)
    return x.mT if tall else x
