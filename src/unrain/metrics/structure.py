"""SSIM (Wang, Bovik, Sheikh and Simoncelli, 2004) and UQI (Wang and Bovik, 2002).

They are one formula: UQI is SSIM without the two constants that steady it in flat regions.
"""

import numpy as np

from unrain.metrics.protocols import PEAK, Picture, Plane, Protocol, plane_pairs
from unrain.metrics.windows import gaussian, local_moments, uniform

_C1, _C2 = (0.01 * PEAK) ** 2, (0.03 * PEAK) ** 2
# Far above the rounding error of a variance and far below one level in one pixel of a window:
# it only turns UQI's 0/0, where both pictures are flat or black, into agreement.
_NEARLY_ZERO = 1e-6


def ssim(output: Picture, clean: Picture, protocol: Protocol = "studio") -> float:
    """Structural similarity of two uint8 RGB pictures: 1 if identical, at least −1."""
    planes = plane_pairs(output, clean, protocol)
    if protocol == "full":
        # scikit-image takes sample covariances, 49/48 of ours: the same as a smaller constant.
        return _mean_similarity(planes, uniform(7), _C1, _C2 * 48 / 49)
    return _mean_similarity(planes, gaussian(11, 1.5), _C1, _C2)


def uqi(output: Picture, clean: Picture, protocol: Protocol = "studio") -> float:
    """The universal quality index, in its authors' 8×8 window: 1 if identical, at least −1."""
    planes = plane_pairs(output, clean, protocol)
    return _mean_similarity(planes, uniform(8), _NEARLY_ZERO, _NEARLY_ZERO)


def _mean_similarity(
    planes: list[tuple[Plane, Plane]], window: Plane, c1: float, c2: float
) -> float:
    """Equation 13 of the SSIM paper, averaged over windows and planes."""
    total, count = 0.0, 0
    for output, clean in planes:
        for x, y, x_variance, y_variance, covariance in local_moments(output, clean, window):
            luminance = (2 * x * y + c1) / (x * x + y * y + c1)
            structure = (2 * covariance + c2) / (x_variance + y_variance + c2)
            total += np.sum(luminance * structure)
            count += luminance.size
    return float(np.clip(total / count, -1, 1))
