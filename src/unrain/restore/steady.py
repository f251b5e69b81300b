"""Take the flicker out of a network's corrections to consecutive frames.

Streaks fall in new places in every frame, so an average of corrections would put rain back.
What should hold still is the restored picture: each one is drawn toward the one before, moved
along the optical flow, but only where the scene is the same and only as far as the network acted.
"""

from dataclasses import dataclass

import cv2
import numpy as np

_HISTORY = 0.6  # the previous picture's share where the scene is unchanged
_TOLERANCE = 6 / 255  # a local difference well above this is a change in the scene
_REACH = 2.0  # the largest pull, in units of the local correction
_FARTHEST = 12 / 255  # and in any case, for detail too fine to show as a mismatch
_CUT_BELOW = 0.25  # the share of the frame that must match for it to be the same shot
_FLOW_SIDE = 360  # pixels; motion is found on a copy this large
_LIGHT_CELL = 16  # pixels; wider than a streak
_NEIGHBOURHOOD = (5, 5)
_CHANNEL_MEAN = np.full((1, 3), 1 / 3, np.float32)


@dataclass(frozen=True)
class _Past:
    rainy: np.ndarray
    restored: np.ndarray
    activity: np.ndarray
    thumbnail: np.ndarray


class Steadier:
    """Call on each frame of one camera in turn. It remembers one frame."""

    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(1)
        self._past: _Past | None = None

    def reset(self) -> None:
        self._past = None

    def __call__(self, rgb: np.ndarray, correction: np.ndarray) -> np.ndarray:
        """The steadied correction (float32 HxWx3, 1.0 for white) to a uint8 or uint16 frame."""
        rainy = np.multiply(rgb, 1 / np.iinfo(rgb.dtype).max, dtype=np.float32)
        restored = (rainy + correction).clip(0, 1)
        activity = _local_difference(restored, rainy)
        thumbnail = _thumbnail(restored)
        if past := self._past:
            sources = self._sources(thumbnail, past.thumbnail, rgb.shape)
            expected = _warp(past.restored, sources)
            past_rainy = _warp(past.rainy, sources)
            expected += _change_of_light(rainy, past_rainy, restored, expected)
            # The scene is the same if the restored pictures agree (the rain moved)
            # or if the rainy ones do (the network wavered).
            mismatch = np.minimum(
                _local_difference(expected, restored), _local_difference(past_rainy, rainy)
            )
            same = np.exp(np.square(mismatch) * np.float32(-(_TOLERANCE**-2)))
            if same.mean() > _CUT_BELOW:
                reach = _REACH * np.maximum(activity, _warp(past.activity, sources))
                pull = _channel_mean(cv2.absdiff(expected, restored))
                share = _HISTORY * same * np.minimum(1, reach.clip(max=_FARTHEST) / (pull + 1e-6))
                restored = cv2.blendLinear(expected, restored, share, 1 - share)
        self._past = _Past(rainy, restored, activity, thumbnail)
        return restored - rainy

    def _sources(self, now: np.ndarray, before: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """For each pixel, its x and y in the previous frame."""
        height, width = shape[:2]
        flow = self._flow.calc(now, before, None)  # type: ignore[call-overload]
        flow *= np.array([width / now.shape[1], height / now.shape[0]], np.float32)
        sources = cv2.resize(flow, (width, height))
        sources[..., 0] += np.arange(width, dtype=np.float32)
        sources[..., 1] += np.arange(height, dtype=np.float32)[:, None]
        return sources


def _change_of_light(
    rainy: np.ndarray, past_rainy: np.ndarray, restored: np.ndarray, past_restored: np.ndarray
) -> np.ndarray:
    """The smooth change that both the input and the output show: a fade, which must not lag."""
    height, width = rainy.shape[:2]
    coarse = -(-width // _LIGHT_CELL), -(-height // _LIGHT_CELL)
    before, after = (
        cv2.resize(now - past, coarse, interpolation=cv2.INTER_AREA)
        for now, past in ((rainy, past_rainy), (restored, past_restored))
    )
    return cv2.resize(after.clip(np.minimum(before, 0), np.maximum(before, 0)), (width, height))


def _thumbnail(picture: np.ndarray) -> np.ndarray:
    height, width = picture.shape[:2]
    scale = min(1, _FLOW_SIDE / max(height, width))
    size = max(64, round(width * scale)), max(64, round(height * scale))  # the flow's pyramid
    grey = cv2.convertScaleAbs(_channel_mean(picture), alpha=255)
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)


def _warp(picture: np.ndarray, sources: np.ndarray) -> np.ndarray:
    return cv2.remap(picture, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _local_difference(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return cv2.blur(_channel_mean(cv2.absdiff(a, b)), _NEIGHBOURHOOD)


def _channel_mean(picture: np.ndarray) -> np.ndarray:
    return cv2.transform(picture, _CHANNEL_MEAN)
