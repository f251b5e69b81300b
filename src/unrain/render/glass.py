"""Wet glass over time: drops land, tremble, creep, run and are wiped."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from unrain.arrays import Bytes, blur
from unrain.render.drops import add_drops, large_and_rimmed, random_drop_style
from unrain.render.light import log_uniform, smooth_noise, to_bytes, to_linear
from unrain.render.water import add_beads, add_lens_drops, add_rivulets

Water = Callable[[Bytes, np.random.Generator], Bytes]
"""A scene behind water, which is the same for the same state of the generator."""


def drawn_water(scene: Bytes, rng: np.random.Generator) -> Bytes:
    light, style, form = to_linear(scene), random_drop_style(rng), rng.random()
    if form > 0.72:
        return _blots(scene, rng)
    if form < 0.17:
        return to_bytes(add_lens_drops(light, rng))
    if form < 0.24:
        return to_bytes(add_beads(light, rng))
    return to_bytes(add_drops(light, rng, large_and_rimmed(style, rng) if form < 0.48 else style))


def _blots(scene: Bytes, rng: np.random.Generator) -> Bytes:
    """Round drops that show only a blur, lighter or darker than the scene."""
    cover, radius = np.zeros(scene.shape[:2], np.float32), log_uniform(rng, 6, 30)
    for centre in rng.uniform(0, len(scene), (1 + rng.poisson(90 / radius), 2)).tolist():
        cv2.ellipse(cover, (centre, (2 * radius * rng.lognormal(0, 0.2, 2)).tolist(), 0), (1,), -1)
    cover = blur(cover, log_uniform(rng, 0.5, 4))
    view = np.roll(
        blur(scene, log_uniform(rng, 2, 12)),
        np.int32(rng.normal(0, radius, 2) * rng.integers(2)),
        (0, 1),
    )
    view = cv2.addWeighted(view, rng.uniform(0.7, 1), view, 0, rng.normal(30, 35))
    return np.asarray(cv2.blendLinear(view, scene, cover, 1 - cover), np.uint8)


def _runs(scene: Bytes, rng: np.random.Generator) -> Bytes:
    light = to_linear(scene)
    if rng.random() < 0.5:
        return to_bytes(add_beads(light, rng))
    return to_bytes(add_rivulets(light, rng, log_uniform(rng, 0.5, 4)))


def behind_glass(frames: Sequence[Bytes], water: Water, rng: np.random.Generator) -> list[Bytes]:
    creep = rng.normal((0, 0.3), 0.4) * (rng.random() < 0.15)
    wet = _through(frames, water, creep, 0.6 * (rng.random() < 0.25), rng)
    if rng.random() < 0.2:
        speed = log_uniform(rng, 1.5, 16) * rng.normal((0, 1), (0.25, 0.1))
        wet = _through(wet, _runs, speed, 0, rng)
    if rng.random() < 0.65:
        return wet
    # Each place turns wet at its own time, or all at once; backward in time, that is a wipe.
    height, width = wet[0].shape[:2]
    spread = 0.3 * float(rng.integers(2)) * smooth_noise(rng, height, width, 90)
    turns, lands = len(frames) * (spread + rng.random()), rng.random() < 0.6
    shares = ((number - turns + 0.5).clip(0, 1) for number in range(len(frames)))
    pairs = zip(wet, frames, strict=True) if lands else zip(frames, wet, strict=True)
    return [
        np.asarray(cv2.blendLinear(later, earlier, share, 1 - share), np.uint8)
        for (later, earlier), share in zip(pairs, shares, strict=True)
    ]


def _through(
    frames: Sequence[Bytes],
    water: Water,
    speed: np.ndarray,
    tremble: float,
    rng: np.random.Generator,
) -> list[Bytes]:
    """The water is moved by moving the scene the other way."""
    seed, wet = rng.integers(2**32), []
    for number, frame in enumerate(frames):
        shift = np.rint(speed * number + rng.normal(0, tremble, 2)).astype(int)
        seen = water(np.roll(frame, -shift, (1, 0)), np.random.default_rng(seed))
        wet.append(np.roll(seen, shift, (1, 0)))
    return wet


def wipe(frames: Sequence[Bytes], rng: np.random.Generator) -> None:
    """Paint a wiper that sweeps by."""
    side = len(frames[0])
    pivot = np.array([rng.uniform(0, side), rng.uniform(1, 2) * side])
    turn, upright = log_uniform(rng, 0.05, 0.4) * rng.choice([-1, 1]), rng.uniform(0, len(frames))
    width, shade = int(rng.integers(5, 40)), (rng.uniform(5, 50),) * 3
    for number, frame in enumerate(frames):
        angle = np.clip(turn * (number - upright), -2, 2)
        tip = pivot + 3 * side * np.array([np.sin(angle), -np.cos(angle)])
        start, end = np.array([pivot, tip], int).tolist()
        cv2.line(frame, start, end, shade, width, cv2.LINE_AA)
