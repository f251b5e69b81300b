"""Visual information fidelity (Sheikh and Bovik, 2006), in its pixel-domain form, VIFp."""

from statistics import fmean

import numpy as np

from unrain.metrics.protocols import Picture, Plane, Protocol, plane_pairs
from unrain.metrics.windows import Moments, gaussian, local_mean, local_moments

_WINDOW_SIZES = (17, 9, 5, 3)
_VISUAL_NOISE_VARIANCE = 2.0
# A variance below this is rounding error.
_FLAT = 1e-8


def vif(output: Picture, clean: Picture, protocol: Protocol = "studio") -> float:
    """The share of the clean picture's information that the output keeps.

    1 if identical, 0 if none is left; added contrast can take it above 1.
    """
    return fmean(_plane_vif(x, y) for x, y in plane_pairs(output, clean, protocol))


def _plane_vif(output: Plane, clean: Plane) -> float:
    kept = available = 0.0
    for scale, size in enumerate(_WINDOW_SIZES):
        window = gaussian(size, size / 5)
        if scale:
            output, clean = (local_mean(plane, window)[::2, ::2] for plane in (output, clean))
        for moments in local_moments(output, clean, window):
            band_kept, band_available = _information(moments)
            kept += band_kept
            available += band_available
    # A flat picture has no information to lose.
    return kept / available if available else 1.0


def _information(moments: Moments) -> tuple[float, float]:
    """What reaches the eye through output = gain × clean + noise, and what would from clean."""
    signal = np.maximum(moments.clean_variance, _FLAT)
    textured = signal > _FLAT
    gain = np.maximum(moments.covariance, 0) / signal
    noise = np.maximum(moments.output_variance - gain * moments.covariance, 0)
    kept = np.log1p(gain * gain * signal / (noise + _VISUAL_NOISE_VARIANCE))
    available = np.log1p(signal / _VISUAL_NOISE_VARIANCE)
    return float(kept.sum(where=textured)), float(available.sum(where=textured))
