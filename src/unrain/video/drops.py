"""See behind drops on the glass: the drop network's result, unless other frames know better."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from unrain.model_info import FUSION, locate
from unrain.restore.model import Restorer
from unrain.restore.network import OnnxNetwork
from unrain.video.background import Background
from unrain.video.frame import Frame
from unrain.video.fusion import fused, planes_of
from unrain.video.keys import Keys
from unrain.video.maps import mask_of, sized
from unrain.video.stills import PLAIN_WATER, Still, View
from unrain.video.vetting import vetted
from unrain.video.window import Window


class DropRemover:
    """For one spell of drops."""

    def __init__(self, model: Restorer, first: Frame, dry: Frame | None) -> None:
        """`dry` is a frame from before the spell."""
        self._fusion = OnnxNetwork(locate(FUSION, ".onnx"), threads=1)
        model, shape = model.at_working_size("drops", first.luma.shape)
        still_of = partial(Still.of, model=model)
        self._window = Window(Keys(still_of, first, shape))
        self._background = Background(still_of(View(dry.reduced(shape))) if dry else None)

    def restore(self, frames: Sequence[Frame], *, hurried: bool) -> Frame:
        """The first of these frames less its drops. The others are those that follow it."""
        around = self._window.advance(frames, hurried=hurried)
        still = around.now
        if hurried:
            return _enlarged(frames[0], still.seen.frame, still.restored.frame)
        around = self._background.offered(around)
        shares, (water,) = self._fusion(planes_of(around))
        self._background.remember(still, shares[1:].sum(0))
        restored = fused(around, vetted(around, shares, water))
        return _enlarged(frames[0], still.seen.frame, restored)


def _enlarged(frame: Frame, seen: Frame, restored: Frame) -> Frame:
    """The frame with the change to its reduced copy. Detail finer than that goes with the water."""
    if seen.luma.shape == frame.luma.shape:
        return restored
    changed = frame.changed(restored.minus(seen))
    size = cv2.dilate(cv2.absdiff(seen.luma, restored.luma), np.ones((3, 3), np.uint8))
    wet = mask_of(sized(size, frame.luma.shape) > PLAIN_WATER // 2)
    cv2.copyTo(sized(restored.luma, frame.luma.shape), wet, changed.luma)
    return changed
