"""What the trainer and the exporter need from a network."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unrain.arrays import Bytes


def as_batch(rgb: Bytes, device: torch.device | str = "cpu") -> Tensor:
    """H×W×3 bytes to the 1×3×H×W floats that a network takes."""
    return torch.tensor(rgb.copy(), device=device).permute(2, 0, 1)[None].float().contiguous() / 255


class Net(nn.Module):
    """`forward` takes N×3×H×W RGB in [0, 1], with sides divisible by `multiple`.

    A network that removes rain returns the same shape, unclamped.
    """

    config: Any
    """A frozen dataclass whose fields are plain JSON values or tuples of them."""
    multiple: int
    channels = 3
    output_names: tuple[str, ...] = ("clear",)

    def outputs(self, rainy: Tensor) -> tuple[Tensor, ...]:
        """What an exported file gives for a picture of any size, in the order of `output_names`.

        A second output named "mask", N×1×H×W in [0, 1], is what `--mask` saves.
        """
        return (self.restore(rainy),)

    def restore(self, rainy: Tensor) -> Tensor:
        """Pad, run, unpad and clamp: N×3×H×W in [0, 1], of any size, to the same."""
        return self.unpad(self(self.pad(rainy)), rainy).clamp(0, 1)

    def pad(self, pictures: Tensor) -> Tensor:
        # Written with whole multiples, so that the exporter can see that every halving is exact.
        rows, columns = (
            (side + self.multiple - 1) // self.multiple * self.multiple - side
            for side in pictures.shape[-2:]
        )
        return F.pad(pictures, (0, columns, 0, rows), mode="replicate")

    @staticmethod
    def unpad(padded: Tensor, original: Tensor) -> Tensor:
        return padded[..., : original.shape[-2], : original.shape[-1]]
