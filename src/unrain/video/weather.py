"""Decide over time which rain to remove when, so that one odd frame decides nothing."""

import math
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from unrain.restore.model import Restorer
from unrain.video.falling import what_falls
from unrain.video.frame import Frame
from unrain.video.lasting import has_lasting_drops, is_speckled

_RATE = 25  # frames a second; a slower camera has fewer frames between looks
_STEP = 10  # frames from one look to the next
_IN_RAIN, _WHEN_DRY, _WATCH = 4, 2, 10  # steps: where there is no doubt, and between searches
_LOOKS = 3  # in a row, which begin or end a spell
_RUN = 5  # frames in a row, which end at a look and show what falls
_DOUBT = 0.4  # a spell lasts while the chance is above this share of the threshold
_POSSIBLE = 0.15  # and above this share, the probe's map is asked
_SURE = 0.9
_SUREST_SNOW = 0.95  # a downpour's splashes pass for flakes, so a sure detector prevails


class _Look(NamedTuple):
    number: int
    frame: Frame
    chances: Mapping[str, float]
    snow: float


class Weather:
    """One camera's spells of rain, by frame number. With `always`, nothing is decided."""

    def __init__(
        self, model: Restorer, ahead: int, rate: float = _RATE, *, always: bool = False
    ) -> None:
        self._model, self._decides = model, model.detects and not always
        self._spells: dict[str, list[list[float]]] = {
            kind: [] if self._decides else [[0, math.inf]] for kind in model.kinds
        }
        self._step = max(round(_STEP * min(rate / _RATE, 1)), 1)
        self._quick_step = min(max(ahead // (_LOOKS - 1), 2), self._step)
        self._highest: dict[str, float] = {}
        self._looks: deque[_Look] = deque(maxlen=_LOOKS)
        self._run: deque[Frame] = deque(maxlen=_RUN)
        self._next_look, self._next_watch = min(ahead, _RUN - 1), 0
        self._ahead, self._latest, self._lasting = ahead, -1, False

    @property
    def found(self) -> tuple[str, ...]:
        return tuple(kind for kind, spells in self._spells.items() if spells)

    @property
    def chances(self) -> Mapping[str, float]:
        """The highest that a look gave twice running."""
        return self._highest or (self._looks[-1].chances if self._looks else {})

    def kinds_at(self, number: int) -> tuple[str, ...]:
        return tuple(
            kind
            for kind, spells in self._spells.items()
            if any(start <= number < end for start, end in spells)
        )

    def wants(self, number: int) -> bool:
        return self._decides and number > max(self._next_look - _RUN, self._latest)

    def take(self, number: int, frame: Frame, *, hurried: bool = False) -> None:
        """A frame that it `wants`. In a hurry, a look is put off for a while."""
        if number > self._latest + 1:
            self._run.clear()
        self._latest = number
        self._run.append(frame)
        if number >= self._next_look + (_IN_RAIN * self._step if hurried and self._looks else 0):
            self._look(number, frame)
            self._decide(final=False)
            self._plan(number)

    def finish(self, number: int, frame: Frame) -> None:
        """Given the last frame, decide on a clip that was too short for all the looks."""
        if not self._decides or self.kinds_at(number) or len(self._looks) == _LOOKS:
            return
        if not self._looks or number > self._looks[-1].number:
            self._look(number, frame)
        self._decide(final=True)

    def _look(self, number: int, frame: Frame) -> None:
        chances = dict(self._model.detect(frame.rgb()))
        snow = 0.0
        if len(self._run) > 2:
            rain, snow = what_falls([*self._run])
            chances = {
                kind: _against(chance, min(snow, _SUREST_SNOW)) for kind, chance in chances.items()
            }
            if "streaks" in chances:
                chances["streaks"] = max(chances["streaks"], rain)
        for kind, earlier in self._looks[-1].chances.items() if self._looks else ():
            self._highest[kind] = max(self._highest.get(kind, 0), min(earlier, chances[kind]))
        self._looks.append(_Look(number, frame, chances, snow))

    def _plan(self, number: int) -> None:
        chances, present = self._looks[-1].chances, set(self.kinds_at(number))
        wet = set(self._model.decide(chances))
        plainly_dry = max(chances.values()) < _DOUBT * (1 - self._model.sensitivity)
        if wet - present:
            step = self._quick_step
        elif wet and wet == present and len(self._looks) > 1:
            step = _IN_RAIN * self._step
        elif plainly_dry and not present and len(self._looks) == _LOOKS:
            step = _WHEN_DRY * self._step
        else:
            step = self._step
        self._next_look = number + step

    def _decide(self, *, final: bool) -> None:
        threshold, number = 1 - self._model.sensitivity, self._looks[-1].number
        whole = len(self._looks) == _LOOKS
        # The first frame must leave before a second look.
        pressed = len(self._looks) == 1 and number + self._quick_step > self._ahead
        for kind, spells in self._spells.items():
            chances = [look.chances[kind] for look in self._looks]
            if kind in self.kinds_at(number):
                over = whole and max(chances) < _DOUBT * threshold
                if over and not (kind == "drops" and self._sees_drops(wet=True)):
                    spells[-1][1] = number
                continue
            lowest = min(chances)
            if lowest > threshold and (whole or final or (pressed and lowest > _SURE)):
                start = self._looks[0].number
            elif min(chances[-2:]) > threshold and sum(chances[-2:]) > 1 + threshold:
                start = self._looks[-2].number  # two sure ones
            elif kind == "drops" and whole and self._sees_drops(wet=False):
                start = self._looks[0].number
            else:
                continue
            # It began at some time since the look before.
            earliest = spells[-1][1] if spells else 0
            start = 0 if start < _RUN else start - _WHEN_DRY * self._step + 1
            spells.append([max(start, earliest), math.inf])
            if kind == "streaks":  # the search for a few drops is costly, and can wait
                self._next_watch = number + _WATCH * self._step

    def _sees_drops(self, *, wet: bool) -> bool:
        """Between two searches, things are taken to stay as they are."""
        if self._looks[-1].number < self._next_watch:
            return wet and self._lasting
        if not wet and max(look.snow for look in self._looks) > 0.5:  # it stays where it settles
            return False
        self._next_watch = self._looks[-1].number + _WATCH * self._step
        frames, chance = [look.frame for look in self._looks], self._looks[-1].chances["drops"]
        possible = chance > _POSSIBLE * (1 - self._model.sensitivity)
        self._lasting = possible and is_speckled(frames, self._model)
        self._lasting = self._lasting or has_lasting_drops(frames, self._model)
        return self._lasting


def _against(chance: float, contrary: float) -> float:
    """A chance, with its odds cut by the chance of another explanation."""
    kept = chance * (1 - contrary)
    return kept / (kept + 1 - chance)
