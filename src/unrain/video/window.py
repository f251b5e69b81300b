"""The frames around the present one, and the pictures that they offer in its place."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unrain.video.frame import Frame
from unrain.video.keys import Keys
from unrain.video.maps import grown, sized
from unrain.video.motion import NO_MOTION, Tracker, brought_back, is_a_turn, rescaled_motion
from unrain.video.stills import Still, View

_BEHIND, _AHEAD = 24, 18  # frames
_DONORS = 0.2, 0.5, 1  # on each side, at these shares of the way to its end
SOURCES = 2 + 2 * len(_DONORS)
"""The frame's own still, the donors before and after it, and a dry view, in that order."""


class Source(NamedTuple):
    picture: View
    still: Still
    """Of the frame that the picture comes from."""
    camera: np.ndarray = NO_MOTION
    """The homography from the present frame to the picture."""

    def aligned(self, picture: np.ndarray, outside: np.ndarray | None = None) -> np.ndarray:
        """A map of any size, from this source's place to the present frame's, over `outside`."""
        camera = rescaled_motion(self.camera, self.picture.frame.luma.shape, picture.shape)
        return brought_back(picture, camera, outside)


@dataclass(frozen=True)
class Surroundings:
    now: Still
    neighbours: Sequence[View]
    """The frame before and the frame after, where there are any."""
    sources: Sequence[Source | None]


class _Shot(NamedTuple):
    still: Still
    arrival: np.ndarray | None
    """The camera's motion from the frame before, if it was measured."""


class Window:
    def __init__(self, keys: Keys) -> None:
        self._keys, self._tracker = keys, Tracker()
        self._past: deque[_Shot] = deque(maxlen=_BEHIND)  # the latest first
        self._coming: deque[_Shot] = deque()

    def advance(self, frames: Sequence[Frame], *, hurried: bool = False) -> Surroundings:
        """To the first of these frames; the others follow it. There is no dry view yet."""
        for place in range(len(self._coming), min(len(frames), _AHEAD + 1)):
            still = self._keys.next(frames[place:], hurried=hurried)
            self._coming.append(_Shot(still, None if hurried else self._motion_to(still)))
        if hurried:
            self._tracker = Tracker()
        now = self._coming.popleft()
        back = (each.arrival for each in (now, *self._past))
        sides = (
            _along(self._past, (step if step is None else np.linalg.inv(step) for step in back)),
            _along(self._coming, (each.arrival for each in self._coming)),
        )
        donors = [
            side[math.ceil(way * len(side)) - 1] if side else None
            for side in sides
            for way in _DONORS
        ]
        neighbours = [shots[0].still.seen for shots in (self._past, self._coming) if shots]
        self._past.appendleft(now)
        return Surroundings(
            now.still, neighbours, [Source(now.still.restored, now.still), *donors, None]
        )

    def _motion_to(self, still: Still) -> np.ndarray | None:
        # Water stands still, so no corner is sought near it.
        clear = 1 - grown(still.water, 2)
        return self._tracker.step(still.seen.frame.luma, sized(clear, still.seen.luma.shape))


def _along(shots: Iterable[_Shot], steps: Iterable[np.ndarray | None]) -> list[Source]:
    sources, camera = [], NO_MOTION
    for (still, _), step in zip(shots, steps, strict=False):
        if step is None:
            break
        camera = step @ camera
        if not is_a_turn(camera, still.seen.frame.luma.shape):
            break
        sources.append(Source(still.seen, still, camera))
    return sources
