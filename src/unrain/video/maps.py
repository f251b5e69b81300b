"""Small operations on pictures, maps and masks. A mask is uint8, and 1 where it is set."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from unrain.arrays import Bytes, Floats, blur, resize


def mask_of(condition: np.ndarray) -> Bytes:
    return condition.astype(np.uint8)


def sized(picture: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """`picture` at this height and width: itself, if it has them."""
    if picture.shape[:2] == tuple(shape[:2]):
        return picture
    if len(picture) >= 4 * shape[0] and picture.shape[1] >= 4 * shape[1]:
        return sized(halved(picture), shape)  # OpenCV halves several times as fast
    method = cv2.INTER_AREA if shape[0] < len(picture) else cv2.INTER_LINEAR
    return resize(picture, shape[0], shape[1], method)


def halved(picture: np.ndarray) -> np.ndarray:
    return sized(picture, [(side + 1) // 2 for side in picture.shape[:2]])


def grown(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(mask, _disc(radius))


def opened(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.morphologyEx(mask, cv2.MORPH_OPEN, _disc(radius))


def _disc(radius: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def local_mean(values: np.ndarray, side: int) -> Floats:
    return np.asarray(cv2.boxFilter(values, cv2.CV_32F, (side, side)), np.float32)


def difference(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """H×W: how much two YUV pictures differ, in levels summed over their channels."""
    return cv2.transform(cv2.absdiff(a, b), np.ones((1, 3)))


def detail(picture: np.ndarray) -> Floats:
    """The size of a picture's finest detail, in levels."""
    levels = picture.astype(np.float32)
    return np.asarray(cv2.absdiff(levels, blur(levels, 1)), np.float32)


def median(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    return cv2.max(cv2.min(a, b), cv2.min(cv2.max(a, b), c))


def blended(base: np.ndarray, other: np.ndarray, share: np.ndarray) -> np.ndarray:
    """`base` with this `share` of `other`: a map from 0 to 1, of any size."""
    weight = sized(share.astype(np.float32, copy=False), base.shape)
    return cv2.blendLinear(other, base, weight, 1 - weight).reshape(base.shape)


def extent(outline: np.ndarray) -> tuple[float, float, float]:
    """A patch's width and length, and its lean from upright: positive where it falls rightward."""
    points = outline[:, 0] - outline[:, 0].mean(0)
    (across, skew), (_, down) = (points.T @ points / len(points)).tolist()
    middle, spread = (down + across) / 2, math.hypot((down - across) / 2, skew)
    width, length = (math.sqrt(8 * variance + 1) for variance in (middle - spread, middle + spread))
    return width, length, math.atan2(2 * skew, down - across) / 2


class Components:
    """The connected components of a mask."""

    def __init__(self, mask: Bytes) -> None:
        self._count, labels = cv2.connectedComponents(mask)
        self._inside = mask > 0
        self._labels = np.asarray(labels, np.int32)[self._inside]
        self.areas = np.bincount(self._labels, minlength=self._count)

    def means(self, values: np.ndarray) -> np.ndarray:
        sums = np.bincount(self._labels, values[self._inside], self._count)
        return sums / np.maximum(self.areas, 1)

    def mask(self, chosen: np.ndarray) -> Bytes:
        mask = np.zeros(self._inside.shape, np.uint8)
        mask[self._inside] = chosen[self._labels]
        return mask
