"""Small bright or vivid spots, of which the guard learns to say whether they are lamps."""

import cv2
import numpy as np

from unrain.arrays import Floats, ramp

_SURROUNDINGS = np.ones((21, 21), np.uint8)


def prominence(rgb: np.ndarray) -> tuple[Floats, Floats]:
    """H×W each, from 0 to 1: how plainly a pixel is in a small bright spot, and in a vivid one."""
    red, green, blue = cv2.split(rgb)
    brightness = np.maximum(np.maximum(red, green), blue)
    colourfulness = brightness - np.minimum(np.minimum(red, green), blue)
    brighter, more_vivid = (
        cv2.morphologyEx(plane, cv2.MORPH_TOPHAT, _SURROUNDINGS)
        for plane in (brightness, colourfulness)
    )
    return np.minimum(ramp(brighter, 35, 70), ramp(brightness, 130, 175)), ramp(more_vivid, 45, 85)
