"""The data of a run, read and split into training and validation."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from unrain.arrays import Bytes, reduced
from unrain.data.examples import CLIPS, LAYERS, Example, read_pairs, split_off
from unrain.data.footage import read_footage
from unrain.data.lifting import read_layers
from unrain.data.photos import PhotoFiles, Photos
from unrain.data.scenes import hold_out, sharing_a_scene
from unrain.errors import UsageError
from unrain.media.photo.rgb import read_rgb
from unrain.render.layers import RainLayers
from unrain.render.pair import render_pair
from unrain.train.recipes.recipe import Recipe

_BACKGROUND_SIDE = 720
_MOST_COMPARED = 200  # of more dry photos, only those that look like a held-out one are matched
_GLIMPSE = 48


@dataclass(frozen=True)
class TrainingData:
    pairs: Sequence[Example]
    photos: Photos
    validation: Sequence[Example]
    layers: RainLayers = field(default_factory=RainLayers)
    footage: Sequence[Sequence[Bytes]] = ()

    @cached_property
    def description(self) -> dict[str, int]:
        """Counts and checksums. No paths: a model must not give away its maker's folders."""
        counts = {name: len(getattr(self, name)) for name in ("pairs", "photos", "validation")}
        examples = [*self.pairs, *self.validation]
        pictures = [*(e.rainy for e in examples), *(e.clean for e in examples)]
        if self.layers.kinds:
            counts["layers"] = len(self.layers.windows) + len(self.layers.streaks)
            pictures += [*(window.wet for window in self.layers.windows), *self.layers.streaks]
        if self.footage:
            counts["clips"] = len(self.footage)
            pictures += [clip[0] for clip in self.footage]
        if isinstance(self.photos, PhotoFiles):
            return counts | {"checksum": _checksum(pictures), "files": self.photos.checksum()}
        return counts | {"checksum": _checksum([*self.photos, *pictures])}


def read_data(
    recipe: Recipe,
    pairs: Sequence[str],
    clean: Sequence[str] = (),
    validation: Sequence[str] = (),
    *,
    in_memory: bool = False,
) -> TrainingData:
    """Without wet `validation`, whole scenes are held out: of the pairs, or else of the photos.

    With `in_memory`, the dry photos are decoded at once, and described by their pixels.
    """
    pairs, folders = split_off(LAYERS, pairs)
    pairs, clips = split_off(CLIPS, pairs) if recipe.on_clips else (pairs, [])
    footage = read_footage(clips)
    if not pairs and not (clean and recipe.mix.rendered):
        instead = ", or dry photos with --clean" if recipe.mix.rendered else ""
        raise UsageError(f"nothing to train on: give pairs with --data{instead}")
    layers = read_layers(folders, recipe.working_side)
    if folders and not set(layers.kinds) & set(recipe.kinds):
        raise UsageError(f"{folders[0]}: holds no layers of {' or '.join(recipe.kinds)}")
    examples = read_pairs(pairs, recipe.kinds, recipe.working_side)
    files = PhotoFiles.below(clean, min(recipe.working_side, _BACKGROUND_SIDE))
    photos: Photos = [reduced(read_rgb(p), files.side) for p in files.paths] if in_memory else files
    named = read_pairs(validation, recipe.kinds, recipe.working_side)
    if any(example.kinds for example in named):
        return TrainingData(examples, photos, named, layers, footage)
    few = len(photos) <= _MOST_COMPARED or in_memory
    spread = np.linspace(0, len(photos) - 1, len(photos) if few else _MOST_COMPARED)
    compared = spread.round().astype(int).tolist() if few or not examples else []
    pictures = [photos[number] for number in compared]
    # The photos take part, or a held-out scene could come back as a background.
    out = hold_out([e.clean for e in examples], pictures) if examples else hold_out(pictures)
    gone = {number for place, number in enumerate(compared, len(examples)) if place in out}
    if examples:
        held = [example for number, example in enumerate(examples) if number in out]
    else:
        held = [_rained_on(photos[number], recipe.kinds, layers, number) for number in sorted(gone)]
    if not few:
        gone |= sharing_a_scene([e.clean for e in held], files, replace(files, side=_GLIMPSE))
    examples = [example for number, example in enumerate(examples) if number not in out]
    return TrainingData(examples, _without(photos, gone), [*held, *named], layers, footage)


def _rained_on(photo: Bytes, kinds: tuple[str, ...], layers: RainLayers, seed: int) -> Example:
    real = layers if set(kinds) <= set(layers.kinds) else None
    return Example(*render_pair(photo, kinds, np.random.default_rng(seed), layers=real), kinds)


def _without(photos: Photos, gone: set[int]) -> Photos:
    kept = [number for number in range(len(photos)) if number not in gone]
    if isinstance(photos, PhotoFiles):
        return replace(photos, paths=[photos.paths[number] for number in kept])
    return [photos[number] for number in kept]


def _checksum(pictures: Iterable[Bytes]) -> int:
    checksum = 0
    for picture in pictures:
        checksum = zlib.crc32(picture[::4].tobytes(), checksum)
    return checksum
