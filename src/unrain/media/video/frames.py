"""A clip as plain pictures, for what needs nothing else of it."""

from collections.abc import Generator
from pathlib import Path

import av
import numpy as np

from unrain.media.photo.picture import to_8_bits
from unrain.media.video.pixels import Orientation, to_rgb
from unrain.media.video.read import open_clip


def upright_frames(path: Path) -> Generator[np.ndarray, None, None]:
    """The frames of the first video track, as H×W×3 uint8."""
    with open_clip(path) as clip:
        index, first = next(iter(clip.firsts.items()))
        for _, frame in clip.read([index]):
            if isinstance(frame, av.VideoFrame):
                yield np.ascontiguousarray(
                    Orientation(first).upright(to_8_bits(to_rgb(frame, first)))
                )
