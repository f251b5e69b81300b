"""What the trainer and the exporter need from a network."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F


class Net(nn.Module):
    """`forward` takes N×3×H×W RGB in [0, 1], with sides divisible by `multiple`.

    A network that removes rain returns the same shape, unclamped.
    """

    config: Any
    """A frozen dataclass whose fields are plain JSON values or tuples of them."""
    multiple: int
    output_names: tuple[str, ...] = ("clear",)

    def outputs(self, rainy: Tensor) -> tuple[Tensor, ...]:
        """What an exported file gives, in the order of `output_names`.

        A second output named "mask", N×1×H×W in [0, 1], is what `--mask` saves.
        """
        return (self(rainy),)

    def pad(self, pictures: Tensor) -> Tensor:
        height, width = pictures.shape[-2:]
        padding = (0, -width % self.multiple, 0, -height % self.multiple)
        return F.pad(pictures, padding, mode="replicate")

    def restore(self, rainy: Tensor) -> Tensor:
        """Pad, run, unpad and clamp: N×3×H×W in [0, 1], of any size, to the same."""
        height, width = rainy.shape[-2:]
        return self(self.pad(rainy))[..., :height, :width].clamp(0, 1)
