"""Lay real rain, lifted off other pictures, over a dry scene."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from unrain.arrays import Bytes, Floats, blur, ramp, three_channels
from unrain.render.light import log_uniform, smooth_noise, tint

_FLARE = 12  # levels added before a ratio is taken, so that noise in the black does not count
_GRAIN, _WATER, _OPAQUE = 0.02, 0.06, 0.16  # sizes of the log ratio


@dataclass(frozen=True)
class Window:
    """A photo focused on wet glass, and the blurred scene behind it."""

    wet: Bytes
    behind: Bytes


@dataclass(frozen=True)
class RainLayers:
    windows: Sequence[Window] = ()
    streaks: Sequence[Bytes] = ()
    """Each H×W: falling rain on black."""

    @property
    def kinds(self) -> tuple[str, ...]:
        held = {"drops": self.windows, "streaks": self.streaks}
        return tuple(kind for kind, layers in held.items() if layers)

    def over(self, scene: Bytes, kinds: Collection[str], rng: np.random.Generator) -> Bytes:
        """`scene` behind a random choice of these layers, at random sizes and strengths."""
        if "streaks" in kinds:
            scene = _with_streaks(scene, self.streaks, rng)
        if "drops" in kinds:
            window = self.windows[int(rng.integers(len(self.windows)))]
            zoom = log_uniform(rng, 0.6, 1.7) if rng.random() < 0.6 else 1
            wet, behind = _placed((window.wet, window.behind), scene, rng, zoom, rng.normal(0, 0.1))
            scene = behind_water(
                scene,
                Window(wet, behind),
                strength=rng.uniform(0.65, 1.2),
                colour=rng.uniform(0.05, 0.55),
                hiding=log_uniform(rng, 3.5, 9),
            )
        return scene


def behind_water(
    scene: Bytes, window: Window, *, strength: float, colour: float = 0.3, hiding: float = 6
) -> Bytes:
    """`scene` seen through the water of a window of its size.

    Water multiplies the light behind it. `colour` is the share of its own tint that it brings
    along. A drop is a lens, so under it only a blur of the scene is left, `hiding` pixels wide.
    """
    wet, behind, light = (
        np.add(picture, _FLARE, dtype=np.float32) for picture in (window.wet, window.behind, scene)
    )
    gain = np.log(wet / behind)
    gain = colour * gain + (1 - colour) * three_channels(_mean_colour(gain))
    amount = blur(_mean_colour(np.abs(gain)), 0.7)
    gain *= three_channels(ramp(amount, _GRAIN, _WATER) * strength)
    hidden = cv2.morphologyEx(ramp(amount, _WATER, _OPAQUE), cv2.MORPH_CLOSE, np.ones((5, 5)))
    light += three_channels(hidden) * (blur(light, hiding) - light)
    return _to_levels(light * np.exp(gain) - _FLARE)


def _with_streaks(scene: Bytes, layers: Sequence[Bytes], rng: np.random.Generator) -> Bytes:
    """A few layers near the camera or, for a downpour, many that are far away and so smaller."""
    downpour = rng.random() < 0.4
    count = rng.integers(3, 12) if downpour else rng.integers(1, 4)
    zoom = log_uniform(rng, 0.3, 0.8) if downpour else log_uniform(rng, 0.6, 1.6)
    slant = rng.uniform(-1.05, 1.05) if rng.random() < 0.3 else rng.normal(0, 0.15)
    layer = layers[int(rng.integers(len(layers)))]
    rain = np.zeros(scene.shape[:2], np.float32)
    mirrored = rng.random() < 0.5  # all alike, as the same wind drives every drop
    for _ in range(count):
        size, turn = zoom * log_uniform(rng, 0.75, 1.3), slant + rng.normal(0, 0.03)
        (placed,) = _placed((layer,), scene, rng, size, turn, mirrored=mirrored, tiled=True)
        rain += placed * np.float32(rng.uniform(0.4, 1))
    if rng.random() < 0.3:
        rain = blur(rain, rng.uniform(0.4, 1.3))
    # Footage holds faint rain and stock layers bright rain; photos have both.
    rain *= log_uniform(rng, 10, 170) / max(float(np.percentile(rain[::2, ::2], 99.5)), 12)
    if rng.random() < 0.3:  # lit unevenly, as by a lamp
        height, width = scene.shape[:2]
        rain *= np.exp(0.6 * smooth_noise(rng, height, width, log_uniform(rng, 80, 250)) - 0.2)
    room = 1 - scene * np.float32(rng.uniform(0.3, 1) / 255)  # rain hardly shows against the sky
    return _to_levels(scene + three_channels(rain) * tint(rng, 0.08) * room)


def _placed(
    pictures: Sequence[Bytes],
    scene: Bytes,
    rng: np.random.Generator,
    zoom: float,
    turn: float,
    *,
    mirrored: bool | None = None,
    tiled: bool = False,
) -> list[Bytes]:
    """The same random part of each picture, enlarged and turned, in the size of `scene`."""
    size = np.array(scene.shape[1::-1])
    if zoom < 0.8:  # a warp alone would alias
        pictures = [cv2.resize(p, None, None, zoom, zoom, cv2.INTER_AREA) for p in pictures]  # type: ignore[misc]
        zoom = 1
    source = np.array(pictures[0].shape[1::-1])
    middle = source / 2 + rng.uniform(-0.5, 0.5, 2) * np.maximum(source - 0.8 * size / zoom, 0)
    if mirrored is None:
        mirrored = rng.random() < 0.5
    cos, sin = math.cos(turn) / zoom, math.sin(turn) / zoom
    linear = np.array([[cos, -sin], [sin, cos]]) * [-1 if mirrored else 1, 1]
    warp = np.column_stack([linear, middle - linear @ size / 2])
    # A reflection would turn slanted streaks into chevrons.
    border = cv2.BORDER_WRAP if tiled else cv2.BORDER_REFLECT
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return [
        np.asarray(cv2.warpAffine(picture, warp, size.tolist(), None, flags, border), np.uint8)
        for picture in pictures
    ]


def _mean_colour(picture: Floats) -> Floats:
    return np.asarray(cv2.transform(picture, np.full((1, 3), 1 / 3, np.float32)), np.float32)


def _to_levels(picture: np.ndarray) -> Bytes:
    return np.asarray(cv2.convertScaleAbs(np.maximum(picture, 0)), np.uint8)
