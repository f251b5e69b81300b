"""Find what must stay as it is, so that no correction turns an 8 into a 3 or puts out a lamp."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from unrain.arrays import Floats, halved_towards, ramp, reduced, resize
from unrain.data.spots import prominence
from unrain.restore.network import Network, to_planes, white_of

_RUN = np.ones((1, 3), np.uint8)  # cells side by side: one sharp drop can look like a letter
_NEIGHBOURHOOD = (161, 161)
_REACH = 12  # cells along its line that a sure letter vouches for


@dataclass(frozen=True)
class Unguarded:
    """Reduced maps that are 0 on such things and 1 away from them; None where there are none."""

    letters: Floats | None = None
    lamps: Floats | None = None
    """And vivid signs. Only a correction for drops could take them for rain."""


def unguarded(
    guard: Network, rgb: np.ndarray, *, with_lamps: bool, white_lamps: bool = False
) -> Unguarded:
    """Ask for `white_lamps` only if the water is sharp: a blurred drop at night looks the same."""
    side, limits = guard.info.working_side, guard.info.thresholds
    small = reduced(halved_towards(rgb, side), side)
    letters, lamps = (logits[0] for logits in guard(to_planes(small)))
    padded = tuple(guard.info.multiple * cells for cells in letters.shape)

    def in_pixels(cells: Floats) -> Floats:
        return resize(cells, *padded)[: small.shape[0], : small.shape[1]]

    clear_of_letters = clear_of_lamps = None
    if (lettered := _in_lines(letters, limits)) is not None:
        ink = (in_pixels(lettered) > limits["likely"]).astype(np.uint8)
        margin = cv2.dilate(ink, np.ones((3, 9), np.uint8))
        clear_of_letters = np.asarray(cv2.blur(1 - margin.astype(np.float32), (3, 3)), np.float32)
    if with_lamps and lamps.max() > limits["maybe a lamp"]:
        real = ramp(in_pixels(lamps), limits["maybe a lamp"], limits["a lamp"])
        levels = cv2.convertScaleAbs(small, alpha=255 / white_of(small))
        bright, spots = prominence(levels)
        if white_lamps:  # in bright surroundings such a spot is mostly a glint
            around = cv2.blur(cv2.cvtColor(levels, cv2.COLOR_RGB2GRAY), _NEIGHBOURHOOD)
            spots = np.maximum(spots, bright * (1 - ramp(around, 80, 130)))
        clear_of_lamps = 1 - real * spots
    return Unguarded(clear_of_letters, clear_of_lamps)


def _in_lines(logits: Floats, limits: Mapping[str, float]) -> Floats | None:
    """The logits of letters in a line with sure ones: its ends, colons and ones are less plain."""
    sure = cv2.dilate(cv2.erode(logits, _RUN, borderValue=-np.inf), _RUN) > limits["sure"]
    if not sure.any():
        return None
    beside = cv2.dilate(sure.astype(np.uint8), np.ones((3, 2 * _REACH + 1), np.uint8)) > 0
    return np.where(beside, logits, np.minimum(logits, 2 * limits["likely"] - limits["sure"]))
