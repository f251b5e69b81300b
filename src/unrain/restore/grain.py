"""The photo's own grain, for the places where a fill has none."""

import numpy as np

from unrain.arrays import Floats, blur
from unrain.restore.network import white_of

_BLOCK = 32
_SAMPLED = 24  # blocks along each side of the photo
_ACROSS = 8  # blocks along each side of the result
_OUTLIER = 3  # median deviations, which is about two standard ones
_UNCLIPPED = 0.04, 0.96


def grain_of(photo: np.ndarray, size: float) -> Floats:
    """A square of what is finer than `size` pixels in the plainest parts, where 1 is white."""
    side = _ACROSS * _BLOCK
    tops, lefts = (np.linspace(0, n - _BLOCK, _SAMPLED).astype(int) for n in photo.shape[:2])
    if min(photo.shape[:2]) < side:
        return np.zeros((side, side, 3), np.float32)
    blocks = np.stack([photo[y : y + _BLOCK, x : x + _BLOCK] for y in tops for x in lefts])
    blocks = np.divide(blocks, white_of(photo), dtype=np.float32)
    levels = blocks.mean(axis=(1, 2, 3))
    exposed = blocks[(levels > _UNCLIPPED[0]) & (levels < _UNCLIPPED[1])]
    if len(exposed) < _ACROSS:
        return np.zeros((side, side, 3), np.float32)
    fine = np.stack([block - blur(block, size) for block in exposed])
    # The very plainest have been smoothed by the camera; the busier half holds edges.
    ranked = np.argsort(np.square(fine).mean(axis=(1, 2, 3)))
    plain = fine[ranked[len(ranked) // 16 : len(ranked) // 4]]
    # Where the whole photo is wet, even these hold rims, which stand far out of the grain.
    limit = _OUTLIER * np.median(np.abs(plain))
    plain = plain.clip(-limit, limit)
    rng = np.random.default_rng(0)
    chosen = plain[rng.integers(len(plain), size=(_ACROSS, _ACROSS))]
    chosen *= rng.choice(np.array([-1, 1], np.float32), (_ACROSS, _ACROSS, 1, 1, 1))
    return chosen.swapaxes(1, 2).reshape(side, side, 3)
