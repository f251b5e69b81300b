"""Turn the detector's map of evidence into one probability for each kind of rain."""

import numpy as np

from unrain.restore.network import Network, to_planes
from unrain.restore.scale import rescaled


def detect(detector: Network, rgb: np.ndarray) -> dict[str, float]:
    small = rescaled(rgb, min(detector.info.working_side / min(rgb.shape[:2]), 1))
    logits = detector(to_planes(small))[0].mean((1, 2))
    return dict(zip(detector.info.kinds, (1 / (1 + np.exp(-logits))).tolist(), strict=True))
