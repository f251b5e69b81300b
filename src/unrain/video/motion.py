"""Where the points of one frame lie in another.

A flow is H×W×2: how far each pixel has moved, across and down. It is smooth, so it is kept at a
reduced size, in pixels of that size.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import cv2
import numpy as np

from unrain.arrays import Bytes, Floats, ramp
from unrain.video.maps import blended, local_mean, sized

_THUMBNAIL_PIXELS = 320 * 180
_LEAST_SIDE = 32  # what optical flow needs
_CUT_BELOW = 0.6  # correlation once aligned: about 0.3 at a cut, and over 0.9 within a shot
_CORNERS, _FEWEST_CORNERS = 120, 12
NO_MOTION = np.eye(3)
_ANCHOR_EVERY = 8  # frames
_KEYSTONE = 0.25  # of the motion: what a turn with a wide lens adds to it
_BETTER_FIT = 0.3, 1  # levels by which the optical flow must beat the camera's motion


def thumbnail_shape(shape: Sequence[int]) -> tuple[int, int]:
    """The size at which motion is measured, and the frames around are weighed."""
    step = max(round(math.sqrt(shape[0] * shape[1] / _THUMBNAIL_PIXELS)), 1)
    height, width = (max(side // step, _LEAST_SIDE) for side in shape[:2])
    return height, width


def scene_flow(start: Bytes, end: Bytes) -> Floats | None:
    """From one grey thumbnail to the next; None at a cut.

    Over a plain scene, optical flow follows rain and noise. So the camera's motion is taken
    wherever it fits about as well.
    """
    flow = optical_flow(start, end)
    followed = warped(end, flow)
    if _is_cut(start, followed):
        return None
    if (homography := camera_motion(start, end)) is None:
        homography = NO_MOTION
    camera = camera_flow(homography, start.shape)
    camera_error, flow_error = (
        local_mean(cv2.absdiff(start, each), 9) for each in (warped(end, camera), followed)
    )
    return blended(camera, flow, ramp(camera_error - 1.3 * flow_error, *_BETTER_FIT))


def camera_flow(homography: np.ndarray, shape: Sequence[int]) -> Floats:
    places, farthest = _pixel_places(*shape[:2]), max(shape[:2])
    moves = cv2.perspectiveTransform(places, homography) - places
    return np.asarray(moves.clip(-farthest, farthest), np.float32)


def optical_flow(start: Bytes, end: Bytes) -> Floats:
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    finder.setFinestScale(0)
    finder.setGradientDescentIterations(8)
    finder.setVariationalRefinementIterations(2)
    return finder.calc(start, end, None)  # type: ignore[call-overload]


def camera_motion(
    start: np.ndarray, end: np.ndarray, clear: Bytes | None = None, guess: np.ndarray = NO_MOTION
) -> np.ndarray | None:
    """The homography that takes most corners of `start` to `end`, or None if there is no telling.

    Corners are sought in the `clear` mask, which may be of a reduced copy.
    """
    small = start if clear is None else sized(start, clear.shape)
    corners = cv2.goodFeaturesToTrack(small, _CORNERS, 0.01, len(small) / 20, mask=clear)
    if corners is None or len(corners) < _FEWEST_CORNERS:
        return None
    corners = cv2.perspectiveTransform(corners, _scaling(small.shape, start.shape))
    moved = cv2.perspectiveTransform(corners, guess)
    moved, _, _ = cv2.calcOpticalFlowPyrLK(
        start, end, corners, moved, winSize=(11, 11), maxLevel=2, flags=cv2.OPTFLOW_USE_INITIAL_FLOW
    )
    homography, fitting = cv2.findHomography(corners, moved, cv2.RANSAC, 0.3, maxIters=100)
    if homography is None or fitting.sum() < _FEWEST_CORNERS:
        return None
    return homography if 0.5 < np.linalg.det(homography) < 2 else None


class Tracker:
    """The camera's motion, measured from an anchor frame, lest small errors add up."""

    def __init__(self) -> None:
        self._anchor: tuple[np.ndarray, Bytes] | None = None
        self._so_far, self._last_step, self._count = NO_MOTION, NO_MOTION, 0

    def step(self, grey: np.ndarray, clear: Bytes) -> np.ndarray | None:
        """From the frame before to this one, or None if there is no telling."""
        motion = step = None
        if self._anchor:
            anchor, anchor_clear = self._anchor
            motion = camera_motion(
                anchor, grey, anchor_clear & clear, self._last_step @ self._so_far
            )
        if motion is not None:
            step = motion @ np.linalg.inv(self._so_far)
            self._so_far, self._count = motion, self._count + 1
        if motion is None or self._count == _ANCHOR_EVERY:
            self._anchor, self._so_far, self._count = (grey, clear), NO_MOTION, 0
        self._last_step = NO_MOTION if step is None else step
        return step


def corner_moves(homography: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """4×2: how far the picture's corners move, in pixels."""
    corners = np.array([[[0, 0], [1, 0], [0, 1], [1, 1]]], np.float64) * shape[1::-1]
    return np.asarray(cv2.perspectiveTransform(corners, homography) - corners)[0]


def is_a_turn(homography: np.ndarray, shape: Sequence[int]) -> bool:
    """Whether the whole picture shifts, rolls or zooms as one. A road that rushes by does not."""
    moves = corner_moves(homography, shape) @ [1, 1j]
    corners = (np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) - 0.5) * shape[1::-1] @ [1, 1j]
    alike = moves.mean() + corners * np.vdot(corners, moves) / np.vdot(corners, corners)
    return bool(np.abs(moves - alike).max() < 1 + _KEYSTONE * np.abs(moves).max())


def rescaled_motion(homography: np.ndarray, old: Sequence[int], new: Sequence[int]) -> np.ndarray:
    """The same motion, between pictures of the `new` height and width."""
    return _scaling(old, new) @ homography @ _scaling(new, old)


def _scaling(old: Sequence[int], new: Sequence[int]) -> np.ndarray:
    down, across = np.divide(new[:2], old[:2])
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def brought_back(
    picture: np.ndarray, homography: np.ndarray, outside: np.ndarray | None = None
) -> np.ndarray:
    """`picture` brought back along a motion that ends in it, over `outside` or else over black."""
    if np.abs(homography - NO_MOTION).max() < 1e-9:
        return picture
    flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, picture.shape[1::-1]
    behind = np.zeros_like(picture) if outside is None else outside.copy()
    return cv2.warpPerspective(picture, homography, size, behind, flags, cv2.BORDER_TRANSPARENT)


def reversed_flow(flow: Floats) -> Floats:
    return -warped(flow, -warped(flow, -flow))


def chained(steps: Iterable[Floats | None]) -> Iterator[Floats]:
    """From the flows between consecutive frames, those from the first to each, up to a cut."""
    so_far = None
    for step in steps:
        if step is None:
            return
        so_far = step if so_far is None else so_far + warped(step, so_far)
        yield so_far


def warped(picture: np.ndarray, flow: Floats, *, roughly: bool = False) -> np.ndarray:
    """`picture` brought back along a flow that ends in it. To whole pixels takes half the time."""
    if flow.shape[:2] != picture.shape[:2]:
        scale = _scaling(flow.shape, picture.shape)[:2, :2]
        flow = sized(cv2.transform(flow, scale), picture.shape)
    flags = (cv2.INTER_NEAREST if roughly else cv2.INTER_LINEAR) | cv2.WARP_RELATIVE_MAP
    return cv2.remap(picture, flow, None, flags, borderMode=cv2.BORDER_REPLICATE)


@lru_cache(maxsize=8)
def _pixel_places(height: int, width: int) -> Floats:
    return np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)


def _is_cut(start: Bytes, aligned: np.ndarray) -> bool:
    ours, theirs = (each - each.mean(dtype=np.float32) for each in (start, aligned))
    noise = 4  # two blank frames are no cut
    return bool((ours * theirs).mean() + noise < _CUT_BELOW * (ours.std() * theirs.std() + noise))
