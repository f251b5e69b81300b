"""A frame at the drop network's working size, and what that network makes of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np

from unrain.arrays import Bytes, Floats
from unrain.video.frame import Frame
from unrain.video.maps import detail, grown, halved, mask_of, sized

if TYPE_CHECKING:  # the trainer imports this, and may have no ONNX Runtime
    from unrain.restore.model import Restorer

PLAIN_WATER = 9  # levels of change
SMALLEST_CELL = 4  # pixels
_MOST_CELLS = 22_000


def grid_shape(shape: Sequence[int]) -> tuple[int, int]:
    """The cells in which sources are weighed."""
    cell = SMALLEST_CELL
    while shape[0] * shape[1] > _MOST_CELLS * cell**2:
        cell *= 2
    return math.ceil(shape[0] / cell), math.ceil(shape[1] / cell)


@dataclass(frozen=True, eq=False)
class View:
    """A frame with the reduced copies that are compared."""

    frame: Frame

    @cached_property
    def luma(self) -> Floats:
        """At twice the size of the grid."""
        shape = [2 * cells for cells in grid_shape(self.frame.luma.shape)]
        return sized(self.frame.luma, shape).astype(np.float32)

    @cached_property
    def cells(self) -> Floats:
        """On the grid: U, V and sharpness."""
        sharpness = halved(detail(self.luma))
        return np.dstack([sized(self.frame.chroma, sharpness.shape), sharpness])


@dataclass(frozen=True, eq=False)
class Still:
    seen: View
    restored: View
    letters: Bytes
    """A mask on the grid, of what is neither changed nor copied."""

    @classmethod
    def of(cls, seen: View, model: "Restorer") -> "Still":
        rgb = seen.frame.rgb()
        free = model.unguarded(rgb, ["drops"])
        change = seen.frame.in_yuv(model.correction(rgb, ["drops"], free))
        return cls(seen, View(seen.frame.changed(change)), lettered(free.letters, seen.cells.shape))

    @cached_property
    def evidence(self) -> Floats:
        """On the grid: how much the network changed, in levels."""
        pairs = zip(self.seen.frame.planes, self.restored.frame.planes, strict=True)
        luma, chroma = (sized(cv2.absdiff(*pair), self.letters.shape) for pair in pairs)
        return np.asarray(luma + chroma.sum(2, dtype=np.float32), np.float32)

    @property
    def water(self) -> Bytes:
        """A mask on the grid, of where the network plainly saw some."""
        return mask_of(self.evidence > PLAIN_WATER)


def lettered(allowed: Floats | None, shape: Sequence[int]) -> Bytes:
    """A mask of this shape, from the guard's map."""
    if allowed is None:
        return np.zeros(shape[:2], np.uint8)
    return grown(mask_of(sized(allowed, shape) < 0.9), 1)
