"""Array types, resizing and cropping."""

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]


def resize(picture: NDArray, height: int, width: int, method: int = cv2.INTER_LINEAR) -> NDArray:
    return cv2.resize(picture, (width, height), interpolation=method)


def rescaled(rgb: NDArray, scale: float) -> NDArray:
    height, width = (max(round(side * scale), 1) for side in rgb.shape[:2])
    if (height, width) == rgb.shape[:2]:
        return rgb
    return resize(rgb, height, width, cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def reduced(photo: NDArray, side: int) -> NDArray:
    """`photo` with its shorter side at most `side`."""
    return rescaled(photo, min(side / min(photo.shape[:2]), 1))


def halved_towards(photo: NDArray, side: int) -> NDArray:
    """`photo` halved for as long as its shorter side stays at least `side` and its sides are even.

    Exact halving is many times quicker than any other reduction.
    """
    while min(photo.shape[:2]) >= 2 * side and not (photo.shape[0] % 2 or photo.shape[1] % 2):
        photo = resize(photo, photo.shape[0] // 2, photo.shape[1] // 2, cv2.INTER_AREA)
    return photo


def blur(picture: NDArray, sigma: float) -> NDArray:
    return cv2.GaussianBlur(picture, (0, 0), sigma)


def ramp(values: NDArray, low: float, high: float) -> Floats:
    """0 at `low` and 1 at `high`, and level beyond both."""
    return np.asarray((values - np.float32(low)) / (high - low), np.float32).clip(0, 1)


def centre_crop(picture: NDArray, height: int, width: int) -> NDArray:
    """The middle of `picture`, or all of a side that is too short."""
    top, left = max(picture.shape[0] - height, 0) // 2, max(picture.shape[1] - width, 0) // 2
    return picture[top : top + height, left : left + width]


def three_channels(plane: NDArray) -> NDArray:
    """NumPy broadcasts slowly over a last axis of three; a real copy is several times faster."""
    return cv2.merge([plane, plane, plane])
