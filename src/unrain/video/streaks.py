"""Take from the neighbouring frames what falling rain hid, and leave the rest to the network.

A streak is brighter than the scene, thin, and somewhere else in the next frame. Rain never darkens,
so how much darker a frame is than its aligned neighbours measures how badly they are aligned.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, pairwise

import cv2
import numpy as np

from unrain.arrays import Bytes, Floats, centre_crop
from unrain.restore.model import Restorer
from unrain.video.frame import Frame
from unrain.video.maps import blended, halved, local_mean, median, sized
from unrain.video.motion import chained, reversed_flow, scene_flow, thumbnail_shape, warped
from unrain.video.moving_objects import bright_objects, coloured_objects
from unrain.video.stills import lettered

REACH = 3  # frames
_LEAST_SIDE = 16  # pixels; there is no aligning less
_NOISE = 3  # levels
_GUARD_EVERY, _TRIAL_EVERY = 12, 48  # frames
_MIDDLE = 384  # pixels; enough of a frame to tell the lean of its rain, and what is left of it
_LEFT_OVER = 0.8, 0.3  # worth the network: in levels, and as a share of what the neighbours took
_FADE = 6  # frames over which the network comes in or goes out

Neighbour = tuple[Frame, Floats]
"""A frame, and the flow to it."""


class StreakRemover:
    """For one spell of streaks."""

    def __init__(self, model: Restorer, first: Frame, *, network: bool) -> None:
        self._model = model.fitted_to(first.rgb()) if network else model
        self._network = network
        self._past: deque[tuple[Frame, Floats | None]] = deque(maxlen=REACH)
        """Restored frames, the latest first, each with the flow to it from the one after."""
        self._flows: dict[tuple[Frame, Frame], Floats | None] = {}
        self._last: Frame | None = None
        self._count = self._next_trial = 0
        self._guarded = np.zeros(first.chroma.shape[:2], np.uint8)
        self._needed, self._share = False, 0.0

    def restore(self, frames: Sequence[Frame], *, hurried: bool) -> Frame:
        """The first of these frames less its streaks. The others are those that follow it."""
        seen = frames[0]
        if not self._count % _GUARD_EVERY:
            letters = self._model.unguarded(seen.rgb(), ["streaks"]).letters
            self._guarded = lettered(letters, self._guarded.shape)
        aligns = min(seen.luma.shape) >= _LEAST_SIDE
        neighbours = list(islice(self._neighbours(frames), REACH)) if aligns else []
        alone = len(neighbours) < 2
        restored = seen if alone else _from_neighbours(seen, neighbours, self._guarded)
        if self._network and not hurried:
            share = 1 if alone or not self._model.detects else self._networks_share(seen, restored)
            if share:
                correction = self._model.correction(restored.rgb(), ["streaks"])
                restored = restored.changed(restored.in_yuv(share * correction))
        self._count += 1
        self._last = seen
        self._past.appendleft((restored, None))
        return restored

    def _neighbours(self, frames: Sequence[Frame]) -> Iterator[Neighbour]:
        """The past is already restored, so one frame of it is enough while there is a future."""
        if self._last:
            flow = self._flow(self._last, frames[0])
            del self._flows[self._last, frames[0]]
            self._past[0] = self._past[0][0], None if flow is None else reversed_flow(flow)
        back = chained(flow for _, flow in self._past)
        past = zip((frame for frame, _ in self._past), back, strict=False)
        forth = chained(self._flow(*pair) for pair in pairwise(frames))
        return chain(islice(past, 1), zip(frames[1:], forth, strict=False), past)

    def _flow(self, start: Frame, end: Frame) -> Floats | None:
        if (start, end) not in self._flows:
            self._flows[start, end] = scene_flow(thumbnail(start.luma), thumbnail(end.luma))
        return self._flows[start, end]

    def _networks_share(self, seen: Frame, restored: Frame) -> float:
        """The network runs while a trial on the middle of the picture finds rain left over."""
        if self._count >= self._next_trial:
            # The first frames have no restored past, so what they leave is soon checked.
            self._next_trial = self._count + (_TRIAL_EVERY if self._count >= REACH else REACH)
            before, after, rgb = (
                np.ascontiguousarray(centre_crop(each, _MIDDLE, _MIDDLE))
                for each in (seen.luma, restored.luma, restored.rgb())
            )
            taken = cv2.norm(before, after) / math.sqrt(before.size)
            left = 255 * np.sqrt(np.square(self._model.correction(rgb, ["streaks"])).mean())
            self._needed = bool(left > max(_LEFT_OVER[0], _LEFT_OVER[1] * taken))
        step = 1 / _FADE if self._count > REACH else 1
        self._share = min(max(self._share + (step if self._needed else -step), 0), 1)
        return self._share


def thumbnail(luma: np.ndarray) -> Bytes:
    """Without most of its streaks, which the flow would try to follow."""
    across = np.ones((1, 2 * max(len(luma) // 300, 2) + 1), np.uint8)
    return sized(cv2.morphologyEx(luma, cv2.MORPH_OPEN, across), thumbnail_shape(luma.shape))


def _from_neighbours(seen: Frame, neighbours: list[Neighbour], spared: Bytes) -> Frame:
    luma = seen.luma
    first, second, *spare = (
        warped(frame.luma, flow, roughly=place > 1)
        for place, (frame, flow) in enumerate(neighbours)
    )
    # Each loses its own streaks, where it is brighter than the others.
    third = spare[0] if spare else luma
    ceiling = cv2.add(cv2.max(luma, median(first, second, third)), _NOISE)
    second = cv2.min(
        cv2.min(second, ceiling), cv2.add(cv2.max(third, cv2.min(luma, first)), _NOISE)
    )
    first = cv2.min(first, ceiling)
    errors = [(_coarse_mean(cv2.absdiff(luma, each), 7) + 1) ** 2 for each in (first, second)]
    scene = blended(first, second, errors[0] / (errors[0] + errors[1]))

    excess = cv2.subtract(luma, cv2.max(first, second))
    # Badly aligned edges show in it too, and those that run across the picture are no rain.
    across = np.ones((1, max(len(luma) // 40, 13) | 1), np.uint8)
    narrow = cv2.morphologyEx(excess, cv2.MORPH_TOPHAT, across)
    lean = _lean(centre_crop(narrow, _MIDDLE, _MIDDLE))
    misfit = _coarse_mean(cv2.subtract(scene, luma), 5)
    spread = _coarse_mean(cv2.absdiff(first, second), 3)
    gain = 255 / np.maximum(9 * misfit + 2 * spread - 2 * _NOISE, 2)
    nearest, flow = neighbours[0]
    scene_chroma = warped(nearest.chroma, flow, roughly=True).reshape(seen.chroma.shape)
    things = sized(bright_objects(luma, excess, lean), gain.shape)
    gain *= 1 - (things | coloured_objects(seen.chroma, scene_chroma) | spared)
    share = cv2.multiply(_evidence(narrow, lean), sized(cv2.convertScaleAbs(gain), luma.shape))

    rain = np.subtract(luma, scene, dtype=np.int16)
    rain -= sized(_flash(rain), luma.shape)
    rain = (np.maximum(rain, -2 * _NOISE) * np.right_shift(share, 1) + 64) >> 7
    # Colour comes back as far as brightness was taken away.
    hidden = halved(cv2.convertScaleAbs(rain, alpha=12)) / np.float32(255)
    return replace(
        seen,
        luma=cv2.subtract(luma, rain, dtype=cv2.CV_8U),
        chroma=blended(seen.chroma, scene_chroma, hidden),
    )


def _coarse_mean(levels: np.ndarray, side: int) -> Floats:
    """At half size, which is all that so smooth a map needs."""
    return local_mean(halved(levels), side)


def _lean(excess: np.ndarray) -> float:
    """The streaks' angle from upright, by the structure tensor."""
    roots = np.sqrt(excess, dtype=np.float32)
    x, y = (cv2.Sobel(roots, cv2.CV_32F, *order).ravel() for order in ((1, 0), (0, 1)))
    xx, xy, yy = (np.einsum("i,i", *pair) for pair in ((x, x), (x, y), (y, y)))
    return float(np.arctan2(-2 * xy, xx - yy) / 2) if 1.3 * xx > yy else 0


def _evidence(excess: np.ndarray, lean: float) -> np.ndarray:
    """Of rain, in levels. What runs on with the rain counts more than a glint through leaves."""
    square, line = np.ones((3, 3), np.uint8), np.zeros((9, 9), np.uint8)
    across, down = round(4 * math.sin(lean)), round(4 * math.cos(lean))
    cv2.line(line, (4 - across, 4 - down), (4 + across, 4 + down), 1)
    short = line[2:-2, 2:-2] / line[2:-2, 2:-2].sum()
    near = cv2.dilate(cv2.filter2D(excess, -1, short), square)
    along = cv2.morphologyEx(cv2.dilate(excess, square), cv2.MORPH_OPEN, line)
    return cv2.addWeighted(near, 0.3, along, 0.7, 0)


def _flash(rain: np.ndarray) -> np.ndarray:
    """A change of light over a wide area, in levels, at a reduced size."""
    samples = cv2.medianBlur(np.ascontiguousarray(rain[::8, ::8]), 5)
    return cv2.blur(np.maximum(samples - 1, 0), (3, 3))
