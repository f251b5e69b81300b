"""What the single-frame drop network makes of a clip, asking it only when it pays."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from unrain.arrays import Bytes, Floats
from unrain.restore.model import Model
from unrain.restore.video.frame import Frame, added, reduced_yuv
from unrain.restore.video.maps import (
    Box,
    as_bytes,
    boxes_around,
    difference,
    grown,
    mask_of,
    ramp,
    stretched,
)
from unrain.restore.video.motion import halved

_PIXELS_A_FRAME = 175_000  # the drop network's allowance: one frame in twelve at 1080p
_KEY_STEPS = 2, 12
_UNCHANGED = 8  # levels, as are the rest
_UNRELATED = 40, 80  # between these differences, a key frame's correction stops applying
_SLIGHT = 2  # the network changes the whole picture by about this much


class _Key:
    """A frame that the network saw."""

    def __init__(self, frame: Frame, model: Model) -> None:
        change = frame.in_planes(model.correction(frame.rgb(), ["drops"]))
        self.seen, self.restored = frame, frame.with_planes(added(frame.planes, change))
        sizes = reduced_yuv([cv2.convertScaleAbs(each) for each in change])
        self.strength = halved(difference(sizes, np.zeros_like(sizes)))
        self._coarse = halved(frame.small)
        self._change = np.subtract(halved(self.restored.small), self._coarse, dtype=np.float32)
        self._energy = _local_product(self._change, self._change) + 4

    def fit(self, coarse: np.ndarray) -> tuple[Floats, Floats]:
        """How unlike a frame it is around each pixel, and the share of its drops still there."""
        unlike = difference(coarse, self._coarse)
        moved = np.subtract(coarse, self._coarse, dtype=np.float32)
        gone = _local_product(moved, self._change) / self._energy
        return unlike, (1 - gone).clip(0, 1) * (1 - ramp(unlike, *_UNRELATED))


def _local_product(a: Floats, b: Floats) -> Floats:
    return np.asarray(cv2.blur(cv2.transform(a * b, np.ones((1, 3))), (7, 7)), np.float32)


class _Loan(NamedTuple):
    """A key, and a coarse map of how much of its correction a frame takes."""

    key: _Key
    share: Floats


@dataclass(frozen=True, eq=False)
class Guess:
    """A frame, and what the network alone makes of its drops."""

    seen: Frame
    loans: Sequence[_Loan] = ()
    boxes: Sequence[Box] = ()
    """Nothing changes outside these."""

    def restored(self) -> list[np.ndarray]:
        """New planes. They are made on demand, since many guesses are held at once."""
        return [self._restored(lambda frame, n=n: frame.planes[n]) for n in range(2)]

    @cached_property
    def small(self) -> Bytes:
        """The reduced copy, restored."""
        return self._restored(lambda frame: frame.small)

    @cached_property
    def evidence(self) -> np.ndarray:
        """On the reduced copy: how much the network changed around each pixel, in levels."""
        return cv2.convertScaleAbs(difference(self.small, self.seen.small, 5))

    def _restored(self, part: Callable[[Frame], Bytes]) -> Bytes:
        seen = part(self.seen)
        restored = seen.copy()
        for box in self.boxes:
            place = box.within(seen)
            mended = seen[place].astype(np.float32)
            for key, share in self.loans:
                change = np.subtract(
                    part(key.restored)[place], part(key.seen)[place], dtype=np.float32
                )
                cv2.accumulateProduct(change, stretched(share[box.within(share)], change), mended)
            restored[place] = as_bytes(mended)
        return restored


def guess_drops(frames: Iterable[Frame], model: Model) -> Iterator[Guess]:
    """Drops hardly change, so the network sees key frames, and those between borrow from them."""
    fitted: Model | None = None
    last: _Key | None = None
    waiting: list[Frame] = []

    def up_to_a_key() -> Iterator[Guess]:
        nonlocal fitted, last
        if not waiting:
            return
        *between, frame = waiting
        waiting.clear()
        fitted = fitted or model.fitted_to(frame.rgb())
        earlier = last
        if last is None or difference(frame.small, last.seen.small).max() > _UNCHANGED:
            last = _Key(frame, fitted)
        keys = [last] if earlier is None or earlier is last else [earlier, last]
        boxes = _corrected(keys)
        for each in between:
            yield Guess(each, _loans(each, keys), boxes)
        yield Guess(frame, [_Loan(last, np.ones_like(last.strength))], boxes)

    for frame in frames:
        if "drops" in frame.kinds:
            waiting.append(frame)
            step = np.clip(math.ceil(frame.luma.size / _PIXELS_A_FRAME), *_KEY_STEPS)
            if last is None or len(waiting) >= step:
                yield from up_to_a_key()
        else:
            yield from up_to_a_key()
            last = None
            yield Guess(frame)
    yield from up_to_a_key()


def _corrected(keys: list[_Key]) -> list[Box]:
    strength = np.maximum.reduce([key.strength for key in keys])
    return boxes_around(grown(mask_of(strength > _SLIGHT), 2))


def _loans(frame: Frame, keys: list[_Key]) -> list[_Loan]:
    coarse = halved(frame.small)
    fits = [key.fit(coarse) for key in keys]
    weights = [1 / np.square(unlike + 2) for unlike, _ in fits]
    total = sum(weights[1:], weights[0])
    shares = [weight * present / total for weight, (_, present) in zip(weights, fits, strict=True)]
    return [_Loan(key, share) for key, share in zip(keys, shares, strict=True)]
