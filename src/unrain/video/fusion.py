"""What the fusion network is shown, and the frame that its answer makes.

It only shares each place out between the present frame and the sources, so it can invent nothing.
Its planes lie on the grid, and are in levels unless they say otherwise.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from unrain.arrays import Floats
from unrain.video.frame import Frame, Planes
from unrain.video.maps import detail, halved, sized
from unrain.video.motion import camera_flow, rescaled_motion
from unrain.video.stills import Still
from unrain.video.window import SOURCES, Source, Surroundings

FRAME_PLANES, SOURCE_PLANES = 11, 9
PARTS = FRAME_PLANES, SOURCES * SOURCE_PLANES, SOURCES * 2
"""The planes of the frame; of each source, the last 0 where it is of no use; and flows in cells."""
_USABLE = 100


def planes_of(around: Surroundings) -> Floats:
    now = around.now.seen
    grid = now.cells.shape[:2]
    planes = np.zeros((sum(PARTS), *grid), np.float32)
    own, *others = np.split(planes, np.cumsum(PARTS)[:-1])
    compared, flows = (np.split(part, SOURCES) for part in others)
    np.stack(_over_time(around), out=own)
    for place, source in enumerate(around.sources):
        if source:
            np.stack(_compared(source, around.now), out=compared[place])
            camera = rescaled_motion(source.camera, now.frame.luma.shape, grid)
            np.stack(cv2.split(camera_flow(camera, grid)), out=flows[place])
    return planes


def _over_time(around: Surroundings) -> list[np.ndarray]:
    """Water stays in its place while the scene passes, and blurs it."""
    stills = list(dict.fromkeys(source.still for source in around.sources if source))
    now, views = around.now.seen, [still.seen for still in stills]
    mean = _mean([view.luma for view in views])
    u, v, sharpness = cv2.split(now.cells)
    return [
        halved(now.luma) / 2,
        u - 128,
        v - 128,
        sharpness,
        _mean([view.cells[..., 2] for view in views]),
        halved(detail(mean)),
        halved(mean - now.luma),
        halved(_mean([cv2.absdiff(view.luma, mean) for view in views])),
        novelty(around),
        _mean([still.evidence for still in stills]),
        np.min([still.evidence for still in stills], 0),
    ]


def novelty(around: Surroundings) -> np.ndarray:
    """How much the frame differs from both of its neighbours, as it does at a ball or a wiper."""
    now = around.now.seen
    return np.asarray(np.min([_gap(now.luma, view.luma) for view in around.neighbours or [now]], 0))


def _compared(source: Source, still: Still) -> list[np.ndarray]:
    now, aligned = still.seen, source.aligned
    luma = aligned(source.picture.luma, now.luma)
    u, v, sharpness = cv2.split(aligned(source.picture.cells, now.cells) - now.cells)
    usable = (aligned(255 * (1 - source.still.letters)) > 250) & (still.letters == 0)
    return [
        halved(luma - now.luma),
        _gap(luma, now.luma),
        _gap(luma, still.restored.luma),
        u,
        v,
        sharpness,
        aligned(source.still.evidence),
        _gap(source.still.seen.luma, now.luma),
        np.float32(_USABLE) * (usable | (source.still is still)),
    ]


def _gap(a: Floats, b: Floats) -> np.ndarray:
    return halved(cv2.absdiff(a, b))


def _mean(maps: Sequence[np.ndarray]) -> np.ndarray:
    return sum(maps[1:], maps[0]) / len(maps)


def aligned_planes(source: Source, now: Frame) -> Planes:
    """The source's picture in the place of the present frame, which fills what it lacks."""
    luma, chroma = source.picture.frame.planes
    # OpenCV warps two channels slower together than apart.
    pairs = zip(cv2.split(chroma), cv2.split(now.chroma), strict=True)
    colours = [source.aligned(theirs, ours) for theirs, ours in pairs]
    return source.aligned(luma, now.luma), cv2.merge(colours)


def fused(around: Surroundings, shares: Floats) -> Frame:
    """`shares` has a map for each source. What they leave is the present frame's."""
    now = around.now.seen.frame
    changes = [np.zeros(plane.shape, np.float32) for plane in now.planes]
    for source, share in zip(around.sources, shares, strict=True):
        if source and share.any():
            weights = share, cv2.merge([share, share])
            parts = zip(changes, now.planes, aligned_planes(source, now), weights, strict=True)
            for change, ours, theirs, weight in parts:
                gap = cv2.subtract(theirs, ours, dtype=cv2.CV_32F)
                cv2.accumulateProduct(gap, sized(weight, gap.shape), change)
    return now.changed((changes[0], changes[1]))
