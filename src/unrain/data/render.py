"""A clean photo to a rainy and clean pair: the scene's lighting, the rain, then the camera."""

from collections.abc import Collection

import cv2
import numpy as np

from unrain.data.drops import add_drops, random_drop_style
from unrain.data.light import Bytes, Floats, blur, log_uniform, resize, tint, to_bytes, to_linear
from unrain.data.streaks import add_streaks, random_streak_style

_NIGHT_LEVEL = 0.04  # mean linear light under which a photo counts as taken at night


def render_pair(
    photo: Bytes,
    kinds: Collection[str],
    rng: np.random.Generator,
    *,
    vary_scene: bool = False,
    surroundings: Bytes | None = None,
    angle: float | None = None,
) -> tuple[Bytes, Bytes]:
    """Return (rainy, clean), uint8 H×W×3, with the `kinds` of rain: "drops", "streaks" or none.

    The clean picture is `photo` itself unless `vary_scene` is set, which may turn it to night or
    throw it out of focus. `surroundings` is the whole photo, where `photo` is a crop. `angle`
    sets the slant of streaks, in radians from the vertical.
    """
    scene = to_linear(photo)
    around = scene if surroundings is None else to_linear(surroundings)
    night = float(around.mean()) < _NIGHT_LEVEL
    if vary_scene and rng.random() < 0.2:
        scene = around = _to_night(scene, rng)
        night = True
    drops = random_drop_style(rng, night=night)
    if vary_scene and drops.defocus < 2 and rng.random() < 0.5:  # the glass is in focus instead
        scene = blur(scene, log_uniform(rng, 0.8, 4))
    clean = to_bytes(scene) if vary_scene else photo
    if "streaks" in kinds:
        scene = add_streaks(scene, rng, random_streak_style(rng, angle))
    if "drops" in kinds:
        scene = add_drops(scene, rng, drops, around)
    rainy = to_bytes(scene)
    if rng.random() < 0.4:
        grain = _grain(rng, rainy.shape, log_uniform(rng, 0.5, 5 if night else 2.5))
        rainy = _add(rainy, grain)
        # Shared grain teaches a network to leave the texture of a photo as it is.
        clean = _add(clean, grain) if vary_scene else clean
    if rng.random() < 0.6:
        quality = int(rng.integers(65, 98))
        rainy = _compress(rainy, quality)
        clean = _compress(clean, quality) if vary_scene else clean
    return rainy, clean


def _to_night(scene: Floats, rng: np.random.Generator) -> Floats:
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


def _grain(rng: np.random.Generator, shape: tuple[int, ...], sigma: float) -> Floats:
    return blur(rng.standard_normal(shape, np.float32), 0.5) * np.float32(1.5 * sigma)


def _add(rgb: Bytes, grain: Floats) -> Bytes:
    return np.asarray(cv2.add(rgb, grain, dtype=cv2.CV_8U), np.uint8)


def _compress(rgb: Bytes, quality: int) -> Bytes:
    _, encoded = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB), np.uint8)
