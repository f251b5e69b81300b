"""Video frames to upright arrays, and changes to those arrays back into the frames."""

import struct
from collections.abc import Sequence

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation

_EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT

# The weights of red and blue in luma, by FFmpeg's number for the matrix (ITU-T H.273).
_BT601 = (0.299, 0.114)
_LUMA_WEIGHTS = {1: (0.2126, 0.0722), 4: (0.30, 0.11), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}


def bit_depth(frame: av.VideoFrame) -> int:
    return max(8, frame.format.components[0].bits)


def display_matrix(frame: av.VideoFrame) -> tuple[int, ...] | None:
    """How a player turns or mirrors the frame, as FFmpeg's nine fixed-point numbers."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    return struct.unpack("9i", bytes(matrix)) if matrix else None


class Orientation:
    """Views of an array as the camera stored it and as a player shows it."""

    def __init__(self, frame: av.VideoFrame) -> None:
        a, b, _, c, d, *_ = display_matrix(frame) or (1, 0, 0, 0, 1)
        self.sideways = abs(b) > abs(a)
        down, right = (b, c) if self.sideways else (d, a)
        self._flips = tuple(axis for axis, sign in enumerate((down, right)) if sign < 0)
        self.turned = self.sideways or bool(self._flips)

    def upright(self, stored: np.ndarray) -> np.ndarray:
        return np.flip(stored.swapaxes(0, 1) if self.sideways else stored, self._flips)

    def stored(self, upright: np.ndarray) -> np.ndarray:
        flipped = np.flip(upright, self._flips)
        return flipped.swapaxes(0, 1) if self.sideways else flipped


def upright_size(frame: av.VideoFrame) -> tuple[int, int]:
    """The height and width that a player shows."""
    size = frame.height, frame.width
    return size[::-1] if Orientation(frame).sideways else size


def to_rgb(frame: av.VideoFrame, like: av.VideoFrame) -> np.ndarray:
    """The frame as HxWx3 at the size of `like`: uint8, or uint16 for more than 8 bits."""
    # Not rgb48, to which FFmpeg 8 converts wrongly under these flags.
    rgb = "rgb24" if bit_depth(like) == 8 else "gbrp16le"
    return frame.reformat(like.width, like.height, rgb, interpolation=_EXACT).to_ndarray()


def to_planar(frame: av.VideoFrame, like: av.VideoFrame, pixel_format: str) -> av.VideoFrame:
    """The frame at the size of `like` in an encoder's format: itself, if it is so already."""
    rgb = frame.format.is_rgb or frame.format.has_palette  # has no matrix or range to keep
    return frame.reformat(
        like.width,
        like.height,
        pixel_format,
        dst_colorspace=Colorspace.ITU709 if rgb else None,
        dst_color_range=ColorRange.MPEG if rgb else None,
        interpolation=_EXACT,
    )


def read_planes(frame: av.VideoFrame) -> list[np.ndarray]:
    """Copies of a planar frame's Y, U and V as uint8; a grey frame has only the first."""
    step = 2 ** (bit_depth(frame) - 8)
    return [
        levels.copy() if step == 1 else cv2.convertScaleAbs(levels, alpha=1 / step)
        for levels in _levels(frame)
    ]


def change_planes(frame: av.VideoFrame, changes: Sequence[np.ndarray]) -> None:
    """Add to a planar frame's Y, U and V, in place. Changes are in 8-bit levels, at any size.

    A round trip through RGB would blur the chroma and clip the range even where nothing changed.
    """
    frame.make_writable()  # the decoder still predicts from this picture
    bits = bit_depth(frame)
    for levels, change in zip(_levels(frame), changes, strict=False):
        if change.shape != levels.shape:
            change = cv2.resize(change, levels.shape[::-1])
        if bits == 8:
            levels[:] = cv2.add(levels, change, dtype=cv2.CV_8U)
        else:
            levels[:] = (levels + change.astype(np.int32) * 2 ** (bits - 8)).clip(0, 2**bits - 1)


def _levels(frame: av.VideoFrame) -> list[np.ndarray]:
    sample = np.dtype(np.uint8 if bit_depth(frame) == 8 else np.uint16)
    return [
        np.frombuffer(memoryview(plane), sample).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes[:3]
    ]


def colour_matrix(frame: av.VideoFrame | None = None) -> np.ndarray:
    """3×4: from 8-bit RGB and a one to the frame's 8-bit YUV, or to full-range BT.601."""
    red, blue = _LUMA_WEIGHTS.get(frame.colorspace, _BT601) if frame else _BT601
    luma = np.array([red, 1 - red - blue, blue])
    u = (np.array([0, 0, 1]) - luma) / (2 - 2 * blue)
    v = (np.array([1, 0, 0]) - luma) / (2 - 2 * red)
    # FFmpeg takes grey to be full range whatever its tag says.
    if (
        frame is None
        or frame.color_range == ColorRange.JPEG
        or frame.format.name.startswith(("yuvj", "gray"))
    ):
        return np.column_stack([[luma, u, v], [0, 128, 128]])
    return np.column_stack([np.stack([219 * luma, 224 * u, 224 * v]) / 255, [16, 128, 128]])
