"""Short dry clips: a camera moves over a photo or over real footage, and things pass before it."""

from collections.abc import Sequence

import cv2
import numpy as np

from unrain.arrays import Bytes, blur, resize
from unrain.render.light import log_uniform

_LAMPS = (255, 40, 30), (255, 170, 30), (60, 255, 140), (255, 245, 220), (255, 255, 255)


def filmed(
    scenes: Sequence[Bytes], times: Sequence[float], side: int, rng: np.random.Generator
) -> list[Bytes]:
    """A square view of each scene, from a camera that is fixed, pans or drives ahead."""
    size = np.array(scenes[0].shape[1::-1])
    zoom = max(log_uniform(rng, 0.8, 1.5), side / size.min())
    start = size / 2 + rng.uniform(-0.5, 0.5, 2) * (size - side / zoom)
    way = rng.choice(["fixed", "pans", "drives"], p=[0.42, 0.42, 0.16])
    speed = (way == "pans") * log_uniform(rng, 1.5, 22) * rng.normal(0, (1, 0.35))
    bend = rng.normal(0, 0.012 * np.abs(speed).max(), 2)
    roll = (way == "pans") * rng.normal(0, 0.001)
    approach = (way == "drives") * log_uniform(rng, 0.004, 0.05)
    shake = log_uniform(rng, 0.1, 1.5) * (rng.random() < 0.45)
    horizon = rng.uniform(0.2, 0.9, 2) * side
    places = np.dstack(np.meshgrid(np.arange(side), np.arange(side))) - horizon
    # The ground and the roadside are near, and the sky is far.
    nearness = (2 * places[..., 1].clip(0) + np.abs(places[..., 0]))[..., None] / side
    frames = []
    for scene, time in zip(scenes, np.subtract(times, np.median(times)), strict=True):
        seen = places * np.exp(-approach * time * nearness) + horizon - side / 2
        seen = seen @ np.array([[1, roll * time], [-roll * time, 1]])
        seen += (speed + bend * time) * time + rng.normal(0, shake, 2)
        sources = (start + seen / zoom).astype(np.float32)
        frames.append(cv2.remap(scene, sources, None, cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT))
    return frames  # type: ignore[return-value]


def under_open_sky(photo: Bytes, rng: np.random.Generator) -> Bytes:
    """A plain sky matches another frame's under any motion, so it must be learned apart."""
    horizon, scene = round(len(photo) * min(rng.uniform(0.4, 1.2), 1)), photo.copy()
    top = rng.uniform(40, 230) + rng.normal(0, 8, 3)
    scene[:horizon] = np.linspace(top, top + rng.normal(0, 25), horizon).clip(0, 255)[:, None]
    return scene


def add_thing(
    frames: Sequence[Bytes], times: Sequence[float], texture: Bytes, rng: np.random.Generator
) -> None:
    """Paint in a vehicle, a ball, a bird, a pole or a lamp. It may keep its place, or blink."""
    side = len(frames[0])
    kind = rng.choice(["vehicle", "ball", "pole", "lamp"])
    width = round(log_uniform(rng, *{"vehicle": (14, 110), "pole": (2, 14)}.get(kind, (4, 22))))
    height = round(rng.uniform(60, side) if kind == "pole" else width * log_uniform(rng, 0.5, 2))
    paint = resize(texture, height + 4, width + 4, cv2.INTER_AREA).copy()
    cover = np.zeros(paint.shape[:2], np.float32)
    if kind in ("vehicle", "pole"):
        cover[2:-2, 2:-2] = 1
    else:
        cv2.ellipse(cover, ((width / 2 + 1.5, height / 2 + 1.5), (width, height), 0), (1,), -1)
    if kind == "lamp":
        paint[:] = _LAMPS[rng.integers(len(_LAMPS))]
    elif kind != "vehicle" or rng.random() < 0.3:
        paint[:] = (255 * rng.random() ** 1.5 + rng.normal(0, 14, 3)).clip(0, 255)
    cover = blur(cover, log_uniform(rng, 0.4, 3 if kind == "ball" else 1.4))
    if kind == "lamp" and rng.random() < 0.6:
        cover, paint = np.pad(cover, 30), np.pad(paint, ((30, 30), (30, 30), (0, 0)), "edge")
        glow = blur(cover, width * rng.uniform(0.2, 0.6)) * rng.uniform(1, 4)
        cover = np.maximum(cover, glow.clip(0, 1))
    speed = log_uniform(rng, 1, 40) * rng.normal(0, (1, 0.3)) * (rng.random() < 0.7)
    place, when = rng.uniform(0, side, 2) - np.divide(cover.shape[::-1], 2), rng.choice(times)
    period = rng.uniform(2, 40) if rng.random() < (0.7 if kind == "lamp" else 0.25) else np.inf
    for frame, time in zip(frames, times, strict=True):
        if abs((time - when) / period % 1 - 0.5) > 0.25:
            move = np.column_stack([np.eye(2), place + speed * (time - when)])
            share = cv2.warpAffine(cover, move, (side, side))
            thing = cv2.warpAffine(paint, move, (side, side), borderMode=cv2.BORDER_REPLICATE)
            frame[:] = cv2.blendLinear(thing, frame, share, 1 - share)


def exposed(frames: Sequence[Bytes], times: Sequence[float], rng: np.random.Generator) -> None:
    """Add a sensor's noise, and a drift in the light."""
    drift = rng.normal(0, 0.004) * (rng.random() < 0.5)
    noise = log_uniform(rng, 0.05, 3)
    for frame, time in zip(frames, times, strict=True):
        grain = noise * rng.standard_normal((*frame.shape[:2], 1), np.float32)
        frame[:] = np.rint(frame * np.float32(np.exp(drift * time)) + grain).clip(0, 255)
