"""Vary a dry background, so that few photos stand for many. The changes stay in the clean picture.

Most of them add what could be mistaken for rain: lamps, wires, fences, lettering, harsh texture.
"""

import string

import cv2
import numpy as np

from unrain.data.light import Bytes, Floats, blur, log_uniform, resize, three_channels, tint


def vary_look(photo: Bytes, rng: np.random.Generator) -> Bytes:
    photo = photo.copy()
    if rng.random() < 0.12:
        _draw_clutter(photo, rng)
    if rng.random() < 0.08:
        photo = three_channels(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY))
    if rng.random() < 0.15:  # sharpening or local contrast, as phones apply
        amount = rng.uniform(0.3, 1.5)
        photo = np.asarray(
            cv2.addWeighted(photo, 1 + amount, blur(photo, log_uniform(rng, 0.8, 5)), -amount, 0)
        )
    return photo


def _draw_clutter(photo: Bytes, rng: np.random.Generator) -> None:
    side = max(photo.shape[:2])
    colour = (tint(rng, 0.1) * rng.choice([rng.uniform(5, 70), rng.uniform(150, 255)])).tolist()
    thickness = int(rng.integers(1, 4))
    if rng.random() < 0.35:
        for _ in range(rng.integers(1, 8)):
            text = "".join(rng.choice(list(string.ascii_letters + string.digits + " .:"), 14))
            place, size = rng.integers(-20, side, 2).tolist(), rng.uniform(0.4, 1.5)
            cv2.putText(photo, text, place, cv2.FONT_HERSHEY_SIMPLEX, size, colour, thickness)
        return
    # Railings, mesh or wires: unlike streaks, they are regular and run right across.
    angle, gap = rng.choice([0, 0.785, rng.uniform(0, 3.14)]), log_uniform(rng, 7, 90)
    for turn in (0, 1.571)[: rng.integers(1, 3)]:
        along = np.array([np.sin(angle + turn), np.cos(angle + turn)])
        for offset in np.arange(-side, side, gap):
            middle = side / 2 + offset * np.array([along[1], -along[0]])
            ends = np.rint([middle - side * along, middle + side * along]).astype(int).tolist()
            cv2.line(photo, ends[0], ends[1], colour, thickness, cv2.LINE_AA)


def to_night(scene: Floats, rng: np.random.Generator) -> Floats:
    """Darken the scene and light lamps in it, which stay in the clean picture too."""
    height, width = scene.shape[:2]
    night = scene ** np.float32(rng.uniform(1, 1.8)) * tint(rng, 0.25) * log_uniform(rng, 0.03, 0.5)
    lamps = np.zeros_like(night)
    for _ in range(rng.poisson(rng.uniform(0, 8) * height * width / 256**2)):
        x, y = int(rng.integers(width)), int(rng.integers(height))
        size = round(log_uniform(rng, 1, 9))
        colour = (tint(rng, 0.4) * log_uniform(rng, 1, 15)).tolist()
        if rng.random() < 0.7:
            cv2.circle(lamps, (x, y), size, colour, -1)
        else:
            cv2.rectangle(lamps, (x, y), (x + 3 * size, y + int(rng.integers(1, 20))), colour, -1)
    small = resize(lamps, height // 4 + 1, width // 4 + 1, cv2.INTER_AREA)
    glow = resize(0.12 * blur(small, 1.2) + 0.15 * blur(small, 5), height, width)
    return np.minimum(night + blur(lamps, 0.8) + glow, 1)
