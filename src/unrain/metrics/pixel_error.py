"""Peak signal-to-noise ratio."""

import math

import cv2

from unrain.metrics.protocols import PEAK, Picture, Protocol, plane_pairs

# Identical pictures would score infinity, which has no mean and no JSON.
PSNR_CEILING = 100.0


def psnr(output: Picture, clean: Picture, protocol: Protocol = "studio") -> float:
    """PSNR in dB of two uint8 RGB pictures, at most `PSNR_CEILING`."""
    planes = plane_pairs(output, clean, protocol)
    mean_square = sum(cv2.norm(x, y, cv2.NORM_L2SQR) / y.size for x, y in planes) / len(planes)
    if mean_square == 0:
        return PSNR_CEILING
    return min(10 * math.log10(PEAK**2 / mean_square), PSNR_CEILING)
