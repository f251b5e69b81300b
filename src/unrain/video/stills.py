"""What the drop network makes of each frame. It sees key frames, and those between borrow."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from unrain.arrays import Bytes, Floats, ramp
from unrain.restore.model import Restorer
from unrain.video.frame import Frame
from unrain.video.maps import blended, detail, difference, grown, local_mean, mask_of, sized
from unrain.video.motion import thumbnail_shape

_PIXELS_A_FRAME = 350_000  # the network's allowance: every frame at 480p, one in six at 1080p
_LONGEST_STEP = 6  # frames, while the water changes
_REST = 4  # at most so many times that, while it does not
_TOLERATED = 0.005  # the share of the picture that borrowing may get wrong, for each of those
_STILL_THERE = 0.2, 0.5  # a frame's distance from a key's result, over the key's own
_UNCHANGED = 8  # levels, as are the rest
_UNRELATED = 40, 80  # between these differences, a key's correction stops applying
PLAIN_WATER = 9


@dataclass(eq=False)
class Still:
    """A frame as YUV at the network's working size, before and after the network."""

    seen: Bytes
    restored: np.ndarray
    guarded: Bytes
    """A mask on the thumbnail: letters, which are neither changed nor copied."""

    @cached_property
    def small_seen(self) -> Bytes:
        return sized(self.seen, thumbnail_shape(self.seen.shape))

    @cached_property
    def small(self) -> Bytes:
        return sized(self.restored, self.small_seen.shape)

    @cached_property
    def bounds(self) -> list[tuple[Any, Any]]:
        """The least and the most change at each pixel or, by a rim, right beside it.

        A frame that borrows moves toward this key's result within them, so a drop may tremble.
        Each is a brightening and a darkening: bytes are much quicker than signed numbers.
        """
        change, near = np.subtract(self.restored, self.seen, dtype=np.int16), np.ones((5, 5))
        bounds = [each(change, near).reshape(change.shape) for each in (cv2.erode, cv2.dilate)]
        by_a_rim = bounds[1] - bounds[0] > PLAIN_WATER
        signed = (np.where(by_a_rim, each, change) for each in bounds)
        return [(np.uint8(each.clip(0)), np.uint8((-each).clip(0))) for each in signed]

    @cached_property
    def small_change(self) -> Floats:
        return local_mean(difference(self.small_seen, self.small), 3)

    @cached_property
    def sharpness(self) -> Floats:
        return local_mean(detail(self.small_seen[..., 0]) * (1 - self.guarded), 3)

    @cached_property
    def evidence(self) -> Floats:
        """On the thumbnail: how much the network changed around each pixel, in levels."""
        return local_mean(sized(difference(self.seen, self.restored), self.small.shape), 3)

    def keep_only_thumbnails(self) -> None:
        """Of the network's result, which is all that later frames need of it."""
        self.evidence, self.restored = self.evidence, self.small


class Stills:
    """For one spell of drops."""

    def __init__(self, model: Restorer, first: Frame) -> None:
        self._model, self._shape = model.at_working_size("drops", first.luma.shape)
        self._shortest = min(math.ceil(first.luma.size / _PIXELS_A_FRAME), _LONGEST_STEP)
        self._step = self._shortest
        self._keys: deque[tuple[int, Still]] = deque(maxlen=3)
        self._count = 0

    def next(self, frames: Sequence[Frame], *, hurried: bool) -> Still:
        """For the first of these frames. The others are those that follow it."""
        now, self._count = self._count, self._count + 1
        while not self._keys or self._keys[-1][0] <= now:
            step = _REST * _LONGEST_STEP if hurried else self._step
            due = max(self._keys[-1][0] + step, now) if self._keys else now
            if due - now >= len(frames):
                break
            self._keys.append((due, self._key(frames[due - now])))
        # Even a key frame is averaged with its neighbours, which steadies the correction.
        keys = [*self._keys] if now in dict(self._keys) else [*self._keys][-2:]
        return _borrowed(frames[0].yuv(self._shape), [(abs(at - now), key) for at, key in keys])

    def _key(self, frame: Frame) -> Still:
        seen, last = frame.yuv(self._shape), self._keys[-1][1] if self._keys else None
        if last and difference(seen, last.seen).max() <= _UNCHANGED:
            return last
        rgb = frame.rgb(self._shape)
        change = frame.in_yuv(self._model.correction(rgb, ["drops"]))
        restored = cv2.add(seen, change, dtype=cv2.CV_8U).reshape(seen.shape)
        key = Still(seen, restored, guarded(self._model, rgb, thumbnail_shape(self._shape)))
        if last:
            off = difference(_borrowed(seen, [(0, last)]).restored, restored) > 2 * PLAIN_WATER
            same = off.mean() < _TOLERATED * self._shortest
            self._step = (
                min(2 * self._step, min(self._shortest, _REST) * self._shortest)
                if same
                else self._shortest
            )
        return key


def guarded(model: Restorer, rgb: np.ndarray, shape: Sequence[int]) -> Bytes:
    """A mask of this shape, of the letters that the model spares."""
    if (allowed := model.unguarded(rgb)) is None:
        return np.zeros(shape, np.uint8)
    return grown(mask_of(sized(allowed, shape) < 0.9), 1)


def _borrowed(seen: Bytes, keys: list[tuple[int, Still]]) -> Still:
    """The keys' corrections, each as far as it is near in time and the frame is like it."""
    small = sized(seen, keys[0][1].small.shape)
    weights, shares = [], []
    for distance, key in keys:
        unlike = local_mean(difference(small, key.small_seen), 3)
        # A drop that has left must leave no negative: there, the frame is like the key's result.
        left = (local_mean(difference(small, key.small), 3) + 1) / (key.small_change + 1)
        weights.append(1 / ((distance + 1) * np.square(unlike + _UNCHANGED / 2)))
        shares.append(weights[-1] * ramp(left, *_STILL_THERE) * ramp(unlike, *_UNRELATED[::-1]))
    restored, total = seen, np.maximum(sum(weights) - sum(shares), 1e-12)
    for (_, key), share in zip(keys, shares, strict=True):
        least, most = (cv2.subtract(cv2.add(seen, up), down) for up, down in key.bounds)
        corrected = cv2.min(cv2.max(key.restored, least), most).reshape(seen.shape)
        total = total + share
        restored = blended(restored, corrected, share / total)
    return Still(seen, restored, min(keys, key=lambda each: each[0])[1].guarded)
