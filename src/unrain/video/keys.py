"""The drop network sees key frames, and the frames between borrow its corrections."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from unrain.arrays import Bytes, Floats, ramp
from unrain.video.frame import Frame
from unrain.video.maps import blended, difference, local_mean, sized
from unrain.video.motion import thumbnail_shape
from unrain.video.stills import PLAIN_WATER, Still, View

_PIXELS_A_FRAME = 350_000  # the network's allowance: every frame at 480p, one in six at 1080p
_LONGEST_STEP = 6  # frames, while the water changes
_REST = 4  # at most so many times that, while it does not
_TOLERATED = 0.005  # the share of the picture that borrowing may get wrong, for each of those
_STILL_THERE = 0.2, 0.5  # a frame's distance from a key's result, over the key's own
_UNCHANGED = 8  # levels, as are the rest
_UNRELATED = 40, 80  # between these differences, a key's correction stops applying


@dataclass(eq=False)
class _Key:
    """As YUV at the network's working size, before and after the network."""

    seen: Bytes
    restored: np.ndarray
    letters: Bytes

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


class Keys:
    """For one spell of drops. `still_of` is given frames reduced to `shape`."""

    def __init__(
        self, still_of: Callable[[View], Still], first: Frame, shape: Sequence[int]
    ) -> None:
        self._still_of, self._shape = still_of, shape
        self._shortest = min(math.ceil(first.luma.size / _PIXELS_A_FRAME), _LONGEST_STEP)
        self._step = self._shortest
        self._keys: deque[tuple[int, _Key]] = deque(maxlen=3)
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
        frame = frames[0].reduced(self._shape)
        seen = frame.yuv(self._shape)
        restored = _borrowed(seen, [(abs(at - now), key) for at, key in keys])
        luma, *colours = cv2.split(np.subtract(restored, seen, dtype=np.int16))
        letters = min(keys, key=lambda each: abs(each[0] - now))[1].letters
        change = luma, sized(cv2.merge(colours), frame.chroma.shape)
        return Still(View(frame), View(frame.changed(change)), letters)

    def _key(self, frame: Frame) -> _Key:
        frame, last = frame.reduced(self._shape), self._keys[-1][1] if self._keys else None
        seen = frame.yuv(self._shape)
        if last and difference(seen, last.seen).max() <= _UNCHANGED:
            return last
        still = self._still_of(View(frame))
        key = _Key(seen, still.restored.frame.yuv(self._shape), still.letters)
        if last:
            off = difference(_borrowed(seen, [(0, last)]), key.restored) > 2 * PLAIN_WATER
            same = off.mean() < _TOLERATED * self._shortest
            longest = min(self._shortest, _REST) * self._shortest
            self._step = min(2 * self._step, longest) if same else self._shortest
        return key


def _borrowed(seen: Bytes, keys: list[tuple[int, _Key]]) -> np.ndarray:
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
    return restored
