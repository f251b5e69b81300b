"""Restore frames that a program hands over as arrays."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import cv2
import numpy as np

from unrain.restore.arguments import checked_rgb
from unrain.restore.model import Restorer
from unrain.restore.network import white_of
from unrain.restore.regions import Regions
from unrain.video.engine import Engine, Limits
from unrain.video.frame import Frame
from unrain.video.timing import Pace
from unrain.video.weather import Weather


def restore_stream(
    model: Restorer,
    frames: Iterable[np.ndarray],
    *,
    strength: float,
    regions: Regions,
    ahead: int,
) -> Iterator[np.ndarray]:
    """Each H×W×3 frame less its rain, in its own dtype. A change of size begins a new clip."""
    model = model.for_video()
    for size, shot in groupby(map(_with_frame, frames), lambda pair: pair[1].luma.shape):
        limits = Limits(strength, regions.weight(*size))
        if not strength:
            yield from (rgb for rgb, _ in shot)
            continue
        weather = Weather(model, ahead, always=bool(regions.only))
        for job in Engine[np.ndarray](model, weather, ahead, Pace()).restored(shot):
            rgb = job.origin
            if job.kinds and job.restored:
                white = white_of(rgb)
                change = job.seen.as_correction(limits.change(job.seen, job.restored)) * white
                change = change if rgb.dtype.kind == "f" else np.rint(change)
                rgb = (rgb + change).clip(0, white).astype(rgb.dtype)
            yield rgb


def _with_frame(given: np.ndarray) -> tuple[np.ndarray, Frame]:
    rgb = checked_rgb(given)
    levels = rgb if rgb.dtype == np.uint8 else cv2.convertScaleAbs(rgb, alpha=255 / white_of(rgb))
    # A copy, since cameras hand over the same buffer again and again.
    return given.copy(), Frame.of_rgb(levels)
