"""What a fixed camera saw while its glass was dry, offered for as long as the scene is the same."""

from dataclasses import replace

import cv2
import numpy as np

from unrain.arrays import Bytes, Floats
from unrain.video.frame import Frame
from unrain.video.maps import grown, halved, mask_of, opened, sized
from unrain.video.motion import (
    NO_MOTION,
    camera_motion,
    corner_moves,
)
from unrain.video.stills import Still, View
from unrain.video.window import Source, Surroundings

_FORGET_AFTER = 24  # frames in which the scene is another
_DRY = 0.002  # the share of a dry frame that may still pass for water
_STILL = 0.2  # pixels
_SWAY = 1 / 20  # of the height: a camera that has moved further is not fixed
_EDGE, _CHANGED = 3, 6  # levels
_SAME_SCENE = 0.7  # the share of the edges away from the water that must be unchanged


class Background:
    def __init__(self, dry: Still | None) -> None:
        self._dry, self._lost_for = dry, 0

    def remember(self, still: Still, filling: Floats) -> None:
        """This frame, if the drop network sees no water and other frames are `filling` none."""
        if opened(still.water | mask_of(filling > 0.5), 1).mean() < _DRY:
            self._dry, self._lost_for = still, 0

    def offered(self, around: Surroundings) -> Surroundings:
        """With the dry view as the last source, in the present light, if the scene matches."""
        return replace(around, sources=[*around.sources[:-1], self._source(around.now)])

    def _source(self, still: Still) -> Source | None:
        now, clear = still.seen, 1 - grown(still.water, 1)
        if not self._dry or not clear.any():
            return None
        view = View(_relit(self._dry.seen.frame, now.frame, clear))
        source = Source(view, self._dry, _sway(now, view, clear))
        sharpness = view.cells[..., 2]
        telling = (sharpness > _EDGE) & (clear > 0)
        same = halved(cv2.absdiff(source.aligned(view.luma), now.luma)) < _CHANGED + sharpness / 2
        if telling.any() and same[telling].mean() > _SAME_SCENE:
            self._lost_for = 0
            return source
        self._lost_for += 1
        if self._lost_for > _FORGET_AFTER:
            self._dry = None
        return None


def _sway(now: View, view: View, clear: Bytes) -> np.ndarray:
    luma = now.frame.luma
    sway = camera_motion(luma, view.frame.luma, sized(clear, now.luma.shape))
    if sway is None:
        return NO_MOTION
    moved = np.abs(corner_moves(sway, luma.shape)).max()
    return sway if _STILL < moved < _SWAY * len(luma) else NO_MOTION


def _relit(view: Frame, like: Frame, clear: Bytes) -> Frame:
    """A view in the light of another frame: a gain and an offset for each channel."""
    old, new = (each.yuv(clear.shape)[clear > 0][::3].astype(float) for each in (view, like))
    fitting = np.ones(len(old), bool)
    for _ in range(2):  # the second time, without the things that have come or gone
        gains = (new[fitting].std(0) + 1) / (old[fitting].std(0) + 1)
        offsets = np.median((new - gains * old)[fitting], 0)
        errors = np.abs(new - gains * old - offsets).sum(1)
        fitting = errors <= np.quantile(errors, 0.7)
    curves = np.rint(np.arange(256)[:, None, None] * gains + offsets).clip(0, 255).astype(np.uint8)
    y, *uv = cv2.split(curves)
    return replace(view, luma=cv2.LUT(view.luma, y), chroma=cv2.LUT(view.chroma, cv2.merge(uv)))
