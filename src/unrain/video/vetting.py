"""The limits within which the fusion network's answer is followed.

The network is right on average. These rules keep the engine's promises where it is not.
"""

import cv2
import numpy as np

from unrain.arrays import Bytes, Floats, ramp
from unrain.video.fusion import novelty
from unrain.video.maps import Components, grown, halved, mask_of
from unrain.video.stills import PLAIN_WATER, Still
from unrain.video.window import Source, Surroundings

_DECIDED = 0.4, 0.7  # between these shares, a choice starts to count and counts in full
_UNLIKE, _SUDDEN = 14, 40  # levels; nothing changes so fast behind a drop
_OUTLINE, _VIVID, _GLOW = 12, 25, 60  # levels of sharpness, of colour and of brightness
_STRAYS = 0.15  # the share of a patch that may break a rule
_MOST_TRAVELLING = 0.4  # of what the drop network changed


def vetted(around: Surroundings, shares: Floats, water: Floats) -> Floats:
    """The sources' shares. Whatever is in doubt goes to the first, the single-frame result."""
    now, filling = around.now, shares[1:].sum(0)
    wet = grown(now.water | mask_of((water > 0.5) | (filling > _DECIDED[1])), 1)
    fillable = wet & (1 - grown(mask_of(novelty(around) > _SUDDEN), 1))
    fills = shares[1:] * (fillable * ramp(filling, *_DECIDED) / (filling + 1e-6))
    for fill, source in zip(fills, around.sources[1:], strict=True):
        if source and fill.any():
            their_water = source.aligned(mask_of(source.still.evidence > 2 * PLAIN_WATER))
            fill *= 1 - grown(their_water | _things(now, source, wet), 1)
    given_back = ramp(1 - shares.sum(0), *_DECIDED) * _travelling(around)
    return np.concatenate([[np.maximum(1 - fills.sum(0) - given_back, 0)], fills])


def _things(now: Still, source: Source, wet: Bytes) -> Bytes:
    """A mask of the differences from a source that water does not explain.

    They go on beyond the water, or have an outline, a colour or a light of their own.
    """
    seen, theirs = now.seen, source.aligned(source.picture.cells, now.seen.cells)
    luma = source.aligned(source.picture.luma, seen.luma)
    unlike = halved(cv2.absdiff(luma, seen.luma)) - seen.cells[..., 2]
    unlike += cv2.absdiff(theirs, seen.cells)[..., :2].sum(2)
    ours = now.restored.cells
    strays = (wet | source.aligned(wet)) == 0
    strays |= ours[..., 2] > grown(theirs[..., 2], 1) + _OUTLINE + now.evidence
    strays |= _vividness(ours) > grown(_vividness(theirs), 3) + _VIVID
    brightest = grown(halved(luma), len(wet) // 6)
    strays |= halved(now.restored.luma) > brightest + _GLOW
    patches = Components(mask_of(unlike > _UNLIKE))
    return patches.mask(patches.means(strays) > _STRAYS)


def _vividness(cells: np.ndarray) -> np.ndarray:
    return np.asarray(np.hypot(cells[..., 0] - 128, cells[..., 1] - 128))


def _travelling(around: Surroundings) -> np.ndarray:
    """A mask of where the drop network saw nothing a while ago, and will see nothing in a while.

    A pole or a sign that it takes for water travels, and water stays. If much travels, it is water
    that runs.
    """
    donors = around.sources[1:-1]
    sides = donors[: len(donors) // 2], donors[len(donors) // 2 :]
    stills = [[around.now, *(each.still for each in side if each)] for side in sides]
    least = [np.min([grown(still.evidence, 1) for still in side], 0) for side in stills]
    travels, water = np.maximum(*least) < PLAIN_WATER / 3, around.now.evidence * around.now.water
    return np.asarray(travels & (water[travels].sum() < _MOST_TRAVELLING * water.sum()))
