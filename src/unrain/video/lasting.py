"""Drops too few for one frame to prove, which are plain all the same because they stay."""

from collections.abc import Sequence

import cv2
import numpy as np

from unrain.arrays import resize
from unrain.restore.model import Restorer
from unrain.video.frame import Frame
from unrain.video.maps import Components, difference, grown, local_mean, mask_of, opened, sized
from unrain.video.motion import thumbnail_shape

_MOVED, _REMOVED = 8, 5  # levels
_AREAS = 0.0003, 0.05  # of the picture: a larger patch is haze or smoke
_SPECKLED = 0.03  # of the picture


def is_speckled(frames: Sequence[Frame], model: Restorer) -> bool:
    """Whether the probe is sure of drops in many places, and in the same ones each time."""
    sure = np.True_
    for frame in frames:
        sure = sure & model.sees_drops(frame.rgb())
        if sure.mean() < _SPECKLED:
            return False
    return True


def has_lasting_drops(frames: Sequence[Frame], model: Restorer) -> bool:
    """Whether both network and probe see a drop in one place, though all around it changes."""
    shape = thumbnail_shape(frames[0].luma.shape)
    first, *others = (frame.yuv(shape) for frame in frames)
    moved = np.maximum.reduce([local_mean(difference(first, other), 5) for other in others])
    if np.mean(moved > _MOVED) < 0.03 or not model.sensitivity:
        return False
    reduced, working = model.at_working_size("drops", frames[0].luma.shape)
    lowest, highest = (np.full((*shape, 3), bound) for bound in (np.inf, -np.inf))
    for frame in frames:
        change = local_mean(
            sized(255 * reduced.correction(frame.rgb(working), ["drops"]), shape), 3
        )
        lowest, highest = np.minimum(lowest, change), np.maximum(highest, change)
        spots = opened(mask_of(np.maximum(lowest, -highest).max(2) > _REMOVED), 1)
        if not spots.any():
            return False
    patches = Components(grown(spots, 5))
    areas = patches.areas * patches.means(spots) / spots.size
    lasting = (_AREAS[0] * 2 * (1 - model.sensitivity) < areas) & (areas < _AREAS[1])
    lasting &= patches.means(moved) > _MOVED / 2
    # The network also removes a ball or a glint that a hand-held camera keeps in view.
    misses = np.where(lasting, 0, len(frames))
    for frame in frames:
        if misses.min() < len(frames) / 2:  # before a busy background the probe can miss it once
            seen = mask_of(model.sees_drops(frame.rgb(working)))
            sure = resize(seen, *shape, cv2.INTER_NEAREST)
            misses += patches.means(sure & grown(spots, 2)) == 0
    return bool(misses.min() < len(frames) / 2)
