"""Local means, variances and covariance of two planes, as SSIM, UQI and VIF all need."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from unrain.metrics.protocols import Plane

# Bands of this many pixels stay in the processor's cache, and bound the memory of a large photo.
_BAND_PIXELS = 1 << 17


class Moments(NamedTuple):
    """One value for each position of the window."""

    output_mean: Plane
    clean_mean: Plane
    output_variance: Plane
    clean_variance: Plane
    covariance: Plane


def gaussian(size: int, sigma: float) -> Plane:
    weights = np.exp(-0.5 * ((np.arange(size) - (size - 1) / 2) / sigma) ** 2)
    return weights / weights.sum()


def uniform(size: int) -> Plane:
    return np.full(size, 1 / size)


def local_mean(plane: Plane, window: Plane) -> Plane:
    """The weighted mean wherever the separable window lies wholly inside the plane.

    Along a side shorter than the window, the window is cropped to that side.
    """
    down, across = (_cropped(window, side) for side in plane.shape)
    means = np.asarray(cv2.sepFilter2D(plane, cv2.CV_64F, across, down, anchor=(0, 0)), np.float64)
    return means[: plane.shape[0] - len(down) + 1, : plane.shape[1] - len(across) + 1]


def local_moments(output: Plane, clean: Plane, window: Plane) -> Iterator[Moments]:
    """Population moments at every position of `local_mean`, a band of rows at a time."""
    height, width = clean.shape
    overlap = min(len(window), height) - 1
    rows = max(_BAND_PIXELS // width, 4 * len(window))
    for top in range(0, height - overlap, rows):
        x, y = output[top : top + rows + overlap], clean[top : top + rows + overlap]
        x_mean, y_mean = local_mean(x, window), local_mean(y, window)
        yield Moments(
            x_mean,
            y_mean,
            local_mean(x * x, window) - x_mean * x_mean,
            local_mean(y * y, window) - y_mean * y_mean,
            local_mean(x * y, window) - x_mean * y_mean,
        )


def _cropped(window: Plane, side: int) -> Plane:
    start = max(len(window) - side, 0) // 2
    middle = window[start : start + side]
    return middle / middle.sum()
