"""A frame as the engine holds it: upright 8-bit luma, and chroma at half its size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from unrain.arrays import Bytes, Floats
from unrain.video.maps import sized

Planes = tuple[np.ndarray, np.ndarray]
"""H×W luma, and chroma of half the height and width with two channels."""


@dataclass(frozen=True, eq=False)
class Frame:
    luma: np.ndarray
    chroma: np.ndarray
    matrix: np.ndarray
    """3×4: from RGB and a one to YUV."""

    @classmethod
    def of(cls, yuv: Sequence[np.ndarray], matrix: np.ndarray) -> "Frame":
        """From Y, U and V with chroma of any size, or from Y alone."""
        colours = yuv[1:] or [np.full((1, 1), 128, np.uint8)] * 2
        half = [(side + 1) // 2 for side in yuv[0].shape]
        return cls(np.ascontiguousarray(yuv[0]), sized(cv2.merge(list(colours)), half), matrix)

    @classmethod
    def of_rgb(cls, levels: np.ndarray) -> "Frame":
        from unrain.media.video.pixels import colour_matrix  # the trainer may have no PyAV

        matrix = colour_matrix()
        return cls.of(cv2.split(cv2.transform(levels, matrix)), matrix)

    @property
    def planes(self) -> Planes:
        return self.luma, self.chroma

    def yuv(self, shape: Sequence[int]) -> Bytes:
        """In three channels, at this height and width."""
        return _merged(self.planes, shape)

    def rgb(self, shape: Sequence[int] | None = None) -> Bytes:
        inverse = np.linalg.inv(np.vstack([self.matrix, [0, 0, 0, 1]]))[:3]
        return np.asarray(cv2.transform(self.yuv(shape or self.luma.shape), inverse), np.uint8)

    def reduced(self, shape: Sequence[int]) -> "Frame":
        half = [(side + 1) // 2 for side in shape]
        return replace(self, luma=sized(self.luma, shape), chroma=sized(self.chroma, half))

    def in_yuv(self, correction: np.ndarray) -> Planes:
        """A network's correction to RGB, as a change to the planes in int16 levels."""
        luma, *colours = cv2.split(cv2.transform(correction, 255 * self.matrix[:, :3]))
        chroma = sized(cv2.merge(colours), self.chroma.shape)
        return np.rint(luma).astype(np.int16), np.rint(chroma).astype(np.int16)

    def minus(self, other: "Frame") -> Planes:
        """In int16 levels."""
        luma = np.subtract(self.luma, other.luma, dtype=np.int16)
        return luma, np.subtract(self.chroma, other.chroma, dtype=np.int16)

    def as_correction(self, change: Planes) -> Floats:
        """A change to the planes as H×W×3 to add to RGB, where 1 is white."""
        levels = _merged([each.astype(np.float32) for each in change], self.luma.shape)
        to_rgb = np.linalg.inv(self.matrix[:, :3]) / 255
        return np.asarray(cv2.transform(levels, to_rgb), np.float32)

    def changed(self, change: Planes) -> "Frame":
        """With levels added, which may be of a reduced copy."""
        luma, chroma = (
            cv2.add(plane, sized(levels, plane.shape), dtype=cv2.CV_8U).reshape(plane.shape)
            for plane, levels in zip(self.planes, change, strict=True)
        )
        return replace(self, luma=luma, chroma=chroma)


def _merged(planes: Sequence[np.ndarray], shape: Sequence[int]) -> np.ndarray:
    return cv2.merge([sized(plane, shape) for plane in planes])
