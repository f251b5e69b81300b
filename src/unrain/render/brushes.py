"""Three more ways to draw falling rain, so that a network learns rain and not one brush.

Each brush gives the rain's brightness, H×W, in the encoded picture. Its `wind` is in radians from
the vertical.
"""

import math

import cv2
import numpy as np

from unrain.arrays import Floats, blur, resize, three_channels
from unrain.render.light import GAMMA, log_uniform, smooth_noise, tint

_FINER = 3  # hairlines are drawn this much larger, then reduced


def add_brushed_streaks(
    scene: Floats, rng: np.random.Generator, angle: float | None = None
) -> Floats:
    """`scene` (H×W×3, linear) behind the rain of a random brush."""
    brushes = (particles, 0.65), (smeared_noise, 1.0), (glitter, 0.2)
    brush, screened = brushes[rng.choice(3, p=(0.3, 0.25, 0.45))]  # Rain800 has the second
    gust = rng.normal(0, rng.choice([0.03, 0.15, 0.3, 0.45], p=(0.15, 0.35, 0.35, 0.15)))
    height, width = scene.shape[:2]
    rain = brush(rng, height, width, gust if angle is None else angle + gust / 4)
    encoded = np.clip(scene, 0, 1) ** np.float32(1 / GAMMA)
    colour = tint(rng, 0.04 * (rng.random() < 0.3)) * min(rng.uniform(0.75, 1.4), 1)
    # Screened rain hides what is behind it; otherwise its light is added.
    gain = colour - encoded if rng.random() < screened else colour
    return np.clip(encoded + three_channels(rain.clip(0, 1)) * gain, 0, 1) ** np.float32(GAMMA)


def particles(rng: np.random.Generator, height: int, width: int, wind: float) -> Floats:
    """Each drop at its own depth, in perspective: mostly hairlines, a few broad and near."""
    count = math.ceil(log_uniform(rng, 1.2e-4, 7e-3) * height * width)
    nearness = np.minimum(1 + rng.pareto(rng.uniform(2, 6.5), count), 6)
    across, down = rng.uniform(-0.1, 1.1, (2, count))
    slants = rng.normal(wind, log_uniform(rng, 0.003, 0.12), count)
    slants += rng.normal(0, 0.12) * (across - 0.5)  # seen from below or above, rain fans out
    lengths = log_uniform(rng, 10, 64) * nearness * rng.lognormal(0, 0.2, count)
    middles = np.column_stack([across * width, down * height])
    spans = lengths[:, None] * np.column_stack([np.sin(slants), np.cos(slants)])
    starts, ends = ((_FINER * (middles + side * spans)).astype(int) for side in (-0.5, 0.5))
    weights = np.rint(_FINER * log_uniform(rng, 0.3, 1.5) * nearness).astype(int)
    levels = rng.integers(rng.integers(40, 230), 256, count)
    canvas = np.zeros((_FINER * height, _FINER * width), np.uint8)
    lines = zip(starts.tolist(), ends.tolist(), levels.tolist(), weights.tolist(), strict=True)
    for start, end, level, weight in lines:
        cv2.line(canvas, start, end, (level,), weight)
    rain = resize(canvas, height, width, cv2.INTER_AREA).astype(np.float32)
    rain = blur(rain, log_uniform(rng, 0.4, 1.4)) if rng.random() < 0.5 else rain
    return rain * (log_uniform(rng, 0.15, 0.8) / 255)


def smeared_noise(rng: np.random.Generator, height: int, width: int, wind: float) -> Floats:
    """Rain as a photo editor makes it: coarse noise, a motion blur, then levels."""
    specks = smooth_noise(rng, height, width, log_uniform(rng, 1, 4.5)) - rng.uniform(-0.3, 1.7)
    rain = _smeared(specks.clip(0, 2), wind, log_uniform(rng, 10, 65), rng.random() < 0.3)
    black = float(rain.mean() + rng.uniform(-1.6, 1.2) * rain.std())
    return np.maximum(rain - black, 0) * (log_uniform(rng, 0.03, 0.2) / (float(rain.std()) + 1e-6))


def glitter(rng: np.random.Generator, height: int, width: int, wind: float) -> Floats:
    """Rain in sunlight or lamplight: sparse, distinct and bright, now and then criss-crossing."""
    rain = np.zeros((height, width), np.float32)
    slants = wind + rng.uniform(-0.5, 0.5, rng.integers(2, 6)) if rng.random() < 0.2 else [wind]
    for slant in slants:
        length, sigma = log_uniform(rng, 14, 70), log_uniform(rng, 0.35, 1.3)
        drops = log_uniform(rng, 0.008, 0.07) * rain.size / (length * (1 + sigma))
        for size in (0.6, 1.0, 1.5):
            specks = np.zeros(rain.size, np.float32)
            count = rng.poisson(drops / size)
            specks[rng.integers(rain.size, size=count)] = 0.1 + rng.random(count) ** 1.5
            soft = sigma * size**0.7
            lines = _smeared(specks.reshape(rain.shape), slant, length * size, rng.random() < 0.75)
            # Smearing and blurring spread a speck over about this area.
            rain += blur(lines, soft) * (0.7 * length * size * max(2.5 * soft, 1.2))
    twinkle = max(rng.uniform(-0.15, 0.3), 0) * smooth_noise(rng, height, width, rng.uniform(3, 9))
    return rain * np.exp(twinkle) * log_uniform(rng, 0.3, 1)


def _smeared(specks: Floats, slant: float, length: float, tapered: bool) -> Floats:
    rows, columns = (math.ceil(abs(f(slant)) * length / 2) + 1 for f in (math.cos, math.sin))
    y, x = np.ogrid[-rows : rows + 1, -columns : columns + 1]
    # As a complex number: along the streak, and across it.
    turned = (y + 1j * x) * np.exp(-1j * slant)
    ends = np.maximum(1 - (2 * turned.real / length) ** 2, 0)
    kernel = np.maximum(1 - np.abs(turned.imag), 0) * (ends if tapered else ends > 0)
    return np.asarray(cv2.filter2D(specks, -1, kernel / kernel.sum()), np.float32)
