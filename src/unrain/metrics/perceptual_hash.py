"""The distance between 64-bit DCT hashes (pHash), as the ImageHash library computes them."""

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unrain.metrics.protocols import Picture, check_pictures

_THUMBNAIL_SIDE = 32
_HASH_SIDE = 8


def hash_distance(output: Picture, clean: Picture) -> int:
    """How many of the 64 bits differ: 0 for pictures that look alike, about 32 for unrelated."""
    check_pictures(output, clean)
    return int(np.count_nonzero(_hash(output) != _hash(clean)))


def _hash(picture: Picture) -> NDArray[np.bool]:
    size = (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE)
    thumbnail = Image.fromarray(picture).convert("L").resize(size, Image.Resampling.LANCZOS)
    low = np.array(cv2.dct(np.asarray(thumbnail, np.float64)))[:_HASH_SIDE, :_HASH_SIDE]
    # pHash is defined on the unnormalised transform, and OpenCV's is orthonormal.
    low[0] *= np.sqrt(2)
    low[:, 0] *= np.sqrt(2)
    # Otherwise rounding error would set the bits of a flat picture at random.
    low = low.round(6)
    return low > np.median(low)
