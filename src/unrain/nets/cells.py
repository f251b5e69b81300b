"""The two ends of the papers' generators: pictures to cells of `fold`×`fold` pixels, and back."""

from torch import Tensor, nn
from torch.nn import functional as F


def to_cells(picture: Tensor, fold: int) -> Tensor:
    """Centre the picture and stack each cell's pixels as 3·fold² channels."""
    return F.pixel_unshuffle((picture - 0.5) * 4, fold)


class PictureHead(nn.Module):
    """Features to a picture `fold` times as large.

    A residual head starts as the identity, and learns an offset and a gain on local detail: rain
    dims the scene behind it, and a gain brings back texture that narrow features cannot carry.
    """

    def __init__(self, width: int, size: int, *, fold: int, residual: bool) -> None:
        super().__init__()
        self.fold, self.residual = fold, residual
        planes = 4 if residual else 3
        self.convolution = nn.Conv2d(width, planes * fold**2, size, padding=size // 2)
        if residual:
            for parameter in self.parameters():
                nn.init.zeros_(parameter)

    def forward(self, features: Tensor, rainy: Tensor) -> Tensor:
        planes = F.pixel_shuffle(self.convolution(features).contiguous(), self.fold).float()
        if not self.residual:
            return 0.5 + 0.25 * planes
        detail = rainy - F.avg_pool2d(rainy, 5, stride=1, padding=2, count_include_pad=False)
        return rainy + 0.1 * planes[:, :3] + 0.5 * planes[:, 3:] * detail
