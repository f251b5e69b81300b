"""The one path that frames take, from a file, a pipe or a program.

Frames wait in one queue, which the weather, the streaks and the drops all look into. So no frame
waits for more than `ahead` later ones, and each step makes do with those that there are.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Generic, TypeVar

import cv2
import numpy as np

from unrain.arrays import Floats, resize
from unrain.restore.model import Restorer
from unrain.video.drops import DropRemover
from unrain.video.frame import Frame, Planes
from unrain.video.streaks import REACH, StreakRemover
from unrain.video.timing import Pace
from unrain.video.weather import Weather

_DRY_VIEWS, _DRY_EVERY = 3, 8  # the oldest is used, since rain is found a little after it begins

T = TypeVar("T")


@dataclass
class Job(Generic[T]):
    """A frame on its way through the engine."""

    number: int
    origin: T
    """What the caller made the frame from."""
    seen: Frame
    restored: Frame | None = None
    kinds: tuple[str, ...] = ()
    """The rain that it has."""


class Engine(Generic[T]):
    """For one camera."""

    def __init__(self, model: Restorer, weather: Weather, ahead: int, pace: Pace) -> None:
        self._model, self._weather, self._ahead, self._pace = model, weather, ahead, pace
        self._waiting: deque[Job[T]] = deque()
        self._streaks: StreakRemover | None = None
        self._drops: DropRemover | None = None
        self._dry: deque[Frame] = deque(maxlen=_DRY_VIEWS)

    def restored(self, frames: Iterable[tuple[T, Frame]]) -> Iterator[Job[T]]:
        job = None
        for number, (origin, frame) in enumerate(frames):
            self._waiting.append(job := Job(number, origin, frame))
            if self._weather.wants(number):
                self._weather.take(number, frame, hurried=self._pace.hurried)
            if len(self._waiting) > self._ahead:
                yield self._finished()
        if job:
            self._weather.finish(job.number, job.seen)
        while self._waiting:
            yield self._finished()

    def _finished(self) -> Job[T]:
        job = self._waiting[0]
        if self._pace.late:
            self._drops = self._streaks = None
            job.kinds = self._weather.kinds_at(job.number)
        elif "drops" in self._weather.kinds_at(job.number):
            wet = takewhile(
                lambda each: "drops" in self._weather.kinds_at(each.number), self._waiting
            )
            frames = [self._without_streaks(place) for place, _ in enumerate(wet)]
            dry = self._dry[0] if self._dry else None
            self._drops = self._drops or DropRemover(self._model, frames[0], dry)
            self._dry.clear()
            job.restored = self._drops.restore(frames, hurried=self._pace.hurried)
            job.kinds = ("drops", *job.kinds)
        else:
            self._drops, frame = None, self._without_streaks(0)
            if not job.number % _DRY_EVERY:
                self._dry.append(frame)
        return self._waiting.popleft()

    def _without_streaks(self, place: int) -> Frame:
        """Done once for each frame, and in order."""
        job = self._waiting[place]
        if job.restored:
            return job.restored
        kinds, job.restored = self._weather.kinds_at(job.number), job.seen
        if "streaks" not in kinds:
            self._streaks = None
            return job.seen
        job.kinds = ("streaks",)
        # A named model of both kinds runs once, with the drops.
        network = self._model.detects or "drops" not in kinds
        self._streaks = self._streaks or StreakRemover(self._model, job.seen, network=network)
        frames = [each.seen for each in islice(self._waiting, place, place + REACH + 1)]
        job.restored = self._streaks.restore(frames, hurried=self._pace.hurried)
        return job.restored


class Limits:
    """How much of a change the user wants, and where."""

    def __init__(self, strength: float, weight: Floats | None) -> None:
        self._shares: list[Floats | np.float32] = []
        if weight is not None:
            # Chroma is coarser than luma, and must not reach into a protected region.
            inner = cv2.erode(weight, np.ones((7, 7), np.uint8))
            half = resize(inner, *((side + 1) // 2 for side in weight.shape))
            self._shares = [weight * np.float32(strength), half[..., None] * np.float32(strength)]
        elif strength != 1:
            self._shares = [np.float32(strength)] * 2

    def change(self, before: Frame, after: Frame) -> Planes:
        """In int16 levels."""
        changes = after.minus(before)
        for change, share in zip(changes, self._shares, strict=False):
            change[:] = np.rint(change * share)
        return changes
