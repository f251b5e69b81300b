"""Turn the detector's map of evidence into one probability for each kind of rain."""

import numpy as np

from unrain.data.light import rescaled
from unrain.restore.evidence import wetness
from unrain.restore.network import Network, to_planes

_CLOSER = 2.5  # the most that the second look enlarges the first


def detect(detector: Network, rgb: np.ndarray) -> dict[str, float]:
    side = min(rgb.shape[:2])
    overview = min(detector.info.working_side / side, 1)
    logits = _logits(detector, rescaled(rgb, overview))
    if overview < 0.6:  # fine streaks vanish from so small a copy, so look closer at the middle
        closer = min(overview * _CLOSER, 1)
        span = round(detector.info.working_side / closer)
        top, left = ((length - span) // 2 for length in rgb.shape[:2])
        middle = rescaled(rgb[top : top + span, left : left + span], closer)
        # A part of the picture is weaker evidence than the whole, hence the 1.
        logits["streaks"] = max(logits["streaks"], _logits(detector, middle)["streaks"] - 1)
    return {kind: float(1 / (1 + np.exp(-logit))) for kind, logit in logits.items()}


def _logits(detector: Network, rgb: np.ndarray) -> dict[str, float]:
    maps = detector(to_planes(rgb))[0]
    return {
        kind: wetness(kind, evidence)
        for kind, evidence in zip(detector.info.kinds, maps, strict=True)
    }
