"""Correct a reduced copy of a photo, and carry the correction up to full size.

A network knows rain only at about the size it learned. Adding its enlarged correction, rather than
enlarging its output, keeps every detail of the photo where nothing was corrected.
"""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from unrain.data.light import Floats, resize
from unrain.restore.network import Network, to_planes
from unrain.restore.tiles import tiled


@dataclass(frozen=True)
class Correction:
    change: Floats
    """H×W×3: what to add to the photo, where 1 is white."""
    attention: Floats | None = None
    """Where the network saw rain, from 0 to 1, at its working size; if it says."""


def correct(network: Network, rgb: np.ndarray, scale: float | None = None) -> Correction:
    """`scale` is the working size over the photo's; by default the network's own rule sets it."""
    height, width = rgb.shape[:2]
    scale = scale or min(network.info.working_side / min(height, width), 1)
    working = rescaled(rgb, scale)
    layers = tiled(partial(_run, network), working)
    change = layers[..., :3]
    if working is not rgb:
        change = resize(change, height, width, cv2.INTER_CUBIC if scale < 1 else cv2.INTER_AREA)
    return Correction(change, layers[..., 3] if layers.shape[2] > 3 else None)


def rescaled(rgb: np.ndarray, scale: float) -> np.ndarray:
    height, width = (max(round(side * scale), 1) for side in rgb.shape[:2])
    if (height, width) == rgb.shape[:2]:
        return rgb
    return resize(rgb, height, width, cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def _run(network: Network, rgb: np.ndarray) -> Floats:
    """The change to each colour, then the attention map if there is one, as H×W×C."""
    planes = to_planes(rgb)
    clear, *masks = network(planes)
    clear -= planes
    return np.asarray(cv2.merge([*clear, *(mask[0] for mask in masks)]), np.float32)
