"""A stand-in for `auto`, whose detector and network a test can choose."""

import functools

import numpy as np
import pytest

import unrain


@functools.cache
def shipped():
    return unrain.load("drops", threads=1, fast=True)


class StandIn:
    """`chance(rgb)` is that of its one kind of rain. `network` is a model's name, or a function."""

    detects, sensitivity = True, 0.5

    def __init__(self, kind, chance=1.0, network=np.zeros_like):
        self.kinds, self.seen = (kind,), []
        self._chance = chance if callable(chance) else lambda rgb: chance
        self._network = network
        if isinstance(network, str):
            model = unrain.load(network, threads=1, fast=True)
            self._network = lambda rgb: model.correction(rgb, self.kinds)

    decide = unrain.Model.decide
    stream = unrain.Model.stream

    def for_video(self):
        return self

    def fitted_to(self, frame):
        return self

    def at_working_size(self, kind, shape):
        return self, shipped().at_working_size("drops", shape)[1]

    def unguarded(self, rgb, kinds):
        return shipped().unguarded(rgb, kinds)

    def detect(self, rgb):
        return {self.kinds[0]: self._chance(rgb)}

    def sees_drops(self, frame):
        return np.zeros((1, 1), bool)

    def correction(self, rgb, kinds, free=None):
        self.seen.append(rgb)
        return np.float32(self._network(rgb))


@pytest.fixture(scope="session")
def stand_in():
    return StandIn


@pytest.fixture(scope="session")
def pan():
    """Frames of 256×192 over a public-domain photo, `step` pixels apart."""
    from skimage import data

    def frames(count, step=3, photo=data.astronaut):
        whole = photo()[90:282]
        return [whole[:, step * n : step * n + 256].copy() for n in range(count)]

    return frames
