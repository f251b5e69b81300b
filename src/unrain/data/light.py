"""Linear light, and the random fields that the renderers share."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]

GAMMA = 2.2
_LINEAR = ((np.arange(256) / 255) ** GAMMA).astype(np.float32)


def to_linear(rgb: Bytes) -> Floats:
    return np.asarray(cv2.LUT(rgb, _LINEAR), np.float32)


def to_bytes(linear: Floats) -> Bytes:
    return np.asarray(
        cv2.convertScaleAbs(np.maximum(linear, 0) ** (1 / GAMMA), alpha=255), np.uint8
    )


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def tint(rng: np.random.Generator, spread: float) -> Floats:
    """Channel gains near 1, varying mostly from warm to cool as real lights do."""
    warmth, green = rng.normal(0, spread), rng.normal(0, spread / 4)
    return np.exp([warmth, green, -warmth]).astype(np.float32)


def smooth_noise(rng: np.random.Generator, height: int, width: int, cell: float) -> Floats:
    """A field of about unit variance whose features are `cell` pixels across."""
    coarse = rng.standard_normal((int(height / cell) + 2, int(width / cell) + 2), np.float32)
    return resize(coarse, height, width, cv2.INTER_CUBIC)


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


def blur(picture: NDArray, sigma: float) -> NDArray:
    return cv2.GaussianBlur(picture, (0, 0), sigma)


def sharpened(rgb: Bytes, amount: float, sigma: float) -> Bytes:
    return np.asarray(cv2.addWeighted(rgb, 1 + amount, blur(rgb, sigma), -amount, 0), np.uint8)


def three_channels(plane: NDArray) -> NDArray:
    """NumPy broadcasts slowly over a last axis of three; a real copy is several times faster."""
    return cv2.merge([plane, plane, plane])
