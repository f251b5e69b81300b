"""What the fusion network learns from: made-up wet clips, as the video engine lays them out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np

from unrain.arrays import Bytes, resize
from unrain.data.examples import Example
from unrain.data.photos import Photos
from unrain.data.tiles import Mix
from unrain.render.footage import add_thing, exposed, filmed, under_open_sky
from unrain.render.glass import Water, behind_glass, drawn_water, wipe
from unrain.render.lamps import with_lamps
from unrain.render.layers import RainLayers
from unrain.render.lifting import transplant
from unrain.render.light import log_uniform, smooth_noise
from unrain.render.pair import compressed
from unrain.render.scenery import defocused
from unrain.render.text import stamp
from unrain.video.background import Background
from unrain.video.frame import Frame
from unrain.video.fusion import aligned_planes, planes_of
from unrain.video.keys import Keys
from unrain.video.maps import sized
from unrain.video.stills import Still, View
from unrain.video.window import Surroundings, Window

if TYPE_CHECKING:
    from unrain.restore.model import Restorer

SAMPLES = 4  # from each clip
_ON_FOOTAGE, _OPEN_SKY = 0.25, 0.3  # of the clips, and of the rest

Sample = tuple[np.ndarray, np.ndarray]
"""The network's planes; and the errors of the frame, then of each picture that it may choose."""


@dataclass(frozen=True, kw_only=True)
class ClipSource:
    pairs: Sequence[Example] = ()
    photos: Photos = ()
    layers: RainLayers = field(default_factory=RainLayers)
    footage: Sequence[Sequence[Bytes]] = ()
    mix: Mix
    side: int
    seed: int

    def __getitem__(self, index: int) -> Sample:
        """The samples of a clip, stacked and in int8. They depend on nothing but the seed."""
        samples = self._samples(np.random.default_rng([self.seed, index]))
        planes, errors = (np.rint(each).clip(-127, 127) for each in zip(*samples, strict=True))
        return planes.astype(np.int8), errors.astype(np.int8)

    def _recorded(self, rng: np.random.Generator, *frames: Bytes) -> Sequence[Bytes]:
        """Perhaps all stamped, and perhaps all compressed."""
        stamped = stamp(rng, *frames)[0] if rng.random() < self.mix.lettered else frames
        if rng.random() >= 0.4:
            return stamped
        quality = int(rng.integers(70, 96))
        return [compressed(frame, quality) for frame in stamped]

    def _photo(self, rng: np.random.Generator) -> Bytes:
        if not len(self.photos):
            return self.pairs[int(rng.integers(len(self.pairs)))].clean
        return self.photos[int(rng.integers(len(self.photos)))]

    def _dry_clip(
        self, times: Sequence[int], moves: Sequence[int], rng: np.random.Generator
    ) -> list[Bytes]:
        """The scene at these `times`, from where the camera is after so many `moves`."""
        if self.footage and rng.random() < _ON_FOOTAGE:
            clip = self.footage[int(rng.integers(len(self.footage)))]
            numbers = rng.integers(len(clip)) + rng.integers(1, 4) * np.array(times)
            scenes = [clip[number % len(clip)] for number in numbers]  # which makes some cuts
        else:
            photo = self._photo(rng)
            photo = under_open_sky(photo, rng) if rng.random() < _OPEN_SKY else photo
            photo = with_lamps(photo, rng) if rng.random() < self.mix.lamps else photo
            if rng.random() < self.mix.defocused:
                photo = defocused(photo, rng, log_uniform(rng, 2, 12))
            scenes = [photo] * len(times)
        frames = filmed(scenes, moves, self.side, rng)
        texture = self._photo(rng)
        for _ in range(rng.poisson(rng.choice([0.5, 5, 12]))):
            add_thing(frames, times, texture, rng)
        exposed(frames, times, rng)
        return frames

    @cached_property
    def _drops(self) -> "Restorer":
        from unrain.api.loading import load  # other training needs no ONNX Runtime

        return load("drops", threads=1)

    def _samples(self, rng: np.random.Generator) -> list[Sample]:
        count = int(rng.integers(7, 16))
        # The first frame is an earlier view of the same place.
        times = [-int(rng.integers(1, 60)), *range(count)]
        earlier, *clean = self._dry_clip(times, range(-1, count), rng)
        is_dry = rng.random() < self.mix.dry
        wet = (
            [each.copy() for each in clean]
            if is_dry
            else behind_glass(clean, self._water(rng), rng)
        )
        if rng.random() < 0.15:  # it only passed for dry
            earlier = drawn_water(earlier, rng)
        if rng.random() < 0.08:
            seed = rng.integers(2**32)
            for frames in (wet, clean):
                wipe(frames, np.random.default_rng(seed))
        earlier, *both = self._recorded(rng, earlier, *wet, *clean)
        wet, clean = both[:count], both[count:]
        taken = rng.choice(count, SAMPLES, replace=False)
        return [
            (planes_of(around), _errors(around, Frame.of_rgb(clean[number])))
            for number, around in enumerate(self._walk(wet, earlier, rng))
            if number in taken
        ]

    def _water(self, rng: np.random.Generator) -> Water:
        shares = np.array(
            [
                self.mix.rendered,
                self.mix.layered * bool(self.layers.windows),
                self.mix.lifted * bool(self.pairs),
            ]
        )
        kind = rng.choice(["drawn", "layered", "lifted"], p=shares / shares.sum())
        if kind == "drawn":
            return drawn_water
        if kind == "layered":
            return lambda scene, same: self.layers.over(scene, ["drops"], same)
        pair = self.pairs[int(rng.integers(len(self.pairs)))]
        span = round(min(pair.clean.shape[:2]) * rng.uniform(0.5, 1))
        top, left = rng.integers(np.subtract(pair.clean.shape[:2], span) + 1)
        rainy, clean = (
            resize(each[top : top + span, left : left + span], self.side, self.side, cv2.INTER_AREA)
            for each in (pair.rainy, pair.clean)
        )
        return lambda scene, same: transplant(rainy, clean, scene, same)

    def _walk(
        self, wet: Sequence[Bytes], earlier: Bytes, rng: np.random.Generator
    ) -> Iterator[Surroundings]:
        # The drop network has trained on this water. On other water it overlooks more.
        seen = smooth_noise(rng, self.side, self.side, log_uniform(rng, 15, 80))
        seen = (seen + rng.choice([rng.uniform(-1, 1.5), 9, 9])).clip(0, 1)

        def still_of(view: View) -> Still:
            still = Still.of(view, self._drops)
            luma, chroma = still.restored.frame.minus(view.frame)
            weakened = luma * seen, chroma * sized(seen, chroma.shape)[..., None]
            return replace(still, restored=View(view.frame.changed(weakened)))

        frames = [Frame.of_rgb(each) for each in wet]
        window = Window(Keys(still_of, frames[0], frames[0].luma.shape))
        background = Background(
            still_of(View(Frame.of_rgb(earlier))) if rng.random() < 0.7 else None
        )
        ahead = rng.choice([0, 2, len(frames)], p=[0.1, 0.1, 0.8])
        for number in range(len(frames)):
            yield background.offered(window.advance(frames[number : number + ahead + 1]))


def _errors(around: Surroundings, clean: Frame) -> np.ndarray:
    """Y, U and V of the present frame and then of each source, less the truth, at half size.

    Luma is sampled and not averaged, so that blur and misalignment count in full.
    """
    now = around.now.seen.frame
    pictures = [now.planes, *(aligned_planes(s, now) if s else now.planes for s in around.sources)]
    errors = (Frame(*planes, now.matrix).minus(clean) for planes in pictures)
    return np.stack([each for y, uv in errors for each in (y[::2, ::2], *cv2.split(uv))])
