"""Find the water on the glass by what stays in one place over time. All maps are thumbnails."""

from collections.abc import Sequence

import numpy as np

from unrain.arrays import Bytes, Floats, blur, ramp
from unrain.video.donors import Donor, Glass
from unrain.video.maps import (
    Components,
    closed,
    difference,
    grown,
    local_mean,
    mask_of,
    opened,
)
from unrain.video.motion import brought_back
from unrain.video.stills import PLAIN_WATER, Still

_LASTING_WATER = 5  # levels, as are the next two
_TEXTURED = 1
_EDGE = 8
_BLURRED = 0.55  # the share of the passing scene's sharpness that a drop lets through
_OUTLASTS = 0.8  # the share of its sharpness that a fixed edge keeps in the mean
_MOSTLY = 0.45  # of the frames
_OUTLINE = 0.05  # the share of a patch with fixed edges, which makes it a thing
_MOST_TRAVELLING = 0.4  # of what the network changed


def on_the_glass(now: Still, others: Sequence[Still], donors: Sequence[Donor]) -> Glass:
    """Water is where the network keeps correcting, or the passing scene is always blurred.

    The network misses another part of a drop in each frame, hence the mean with the `others`.
    """
    stills = [now, *others]
    water = mask_of(_mean([each.evidence for each in stills]) > _LASTING_WATER)
    fixed = np.zeros_like(water)
    if donors:
        fixed = _fixed_edges(stills, donors)
        # A car that the camera follows is as plain as a drop, but keeps its outline.
        blurred = _always_blurred(now, donors)
        patches = Components(grown(blurred, 6))
        water |= grown(blurred & patches.mask(patches.means(fixed) < _OUTLINE), 2)
    water = grown(closed(water, 2), 1)
    return Glass(water, water | grown(fixed, 2))


def _fixed_edges(stills: Sequence[Still], donors: Sequence[Donor]) -> Bytes:
    """Edges that outlast the mean over time, and not because the camera moves along them."""
    mean = _mean([each.small_seen for each in stills])
    edges = mean - blur(mean, 1)
    moved = [brought_back(edges, donor.small_camera, outside=edges) for donor in donors[::-2]]
    unlike = np.maximum.reduce([difference(edges, each) for each in moved])
    size = difference(edges, np.zeros_like(edges))
    outlasts = local_mean(size, 3) > _OUTLASTS * _mean([each.sharpness for each in stills])
    return mask_of(outlasts & (np.minimum(size, unlike) > _EDGE))


def _always_blurred(now: Still, donors: Sequence[Donor]) -> Bytes:
    """Where on the glass the scene is much less sharp than the same part of it is elsewhere."""
    views = [(now.sharpness, np.eye(3)), *((d.still.sharpness, d.small_camera) for d in donors)]
    aligned = np.sort([brought_back(sharpness, camera) for sharpness, camera in views], 0)
    scene = aligned[2 * len(aligned) // 3]
    expected = (brought_back(scene, np.linalg.inv(camera)) for _, camera in views)
    duller = [
        (theirs > _TEXTURED) & (own < _BLURRED * theirs)
        for (own, _), theirs in zip(views, expected, strict=True)
    ]
    return opened(closed(mask_of(_mean(duller) > _MOSTLY), 1), 2)


def travelling(now: Still, earlier: Still, later: Still) -> Floats | None:
    """From 0 to 1: what the network takes for water now, but neither a while ago nor in a while.

    A pole or a sign travels, and water stays. None if there is nothing of the kind, or so much
    that it is the glass that moves, or the water on it.
    """
    stays = grown(np.maximum(earlier.evidence, later.evidence), 1)
    water = np.where(now.evidence > PLAIN_WATER, now.evidence, 0)
    travels = grown(mask_of(water > 3 * stays), 2) * ramp(stays, PLAIN_WATER, _LASTING_WATER)
    return travels if 0 < (water * travels).sum() < _MOST_TRAVELLING * water.sum() else None


def _mean(maps: Sequence[np.ndarray]) -> Floats:
    return np.asarray(sum(maps[1:], maps[0].astype(np.float32)) / len(maps), np.float32)
