"""The pictures of a training run, in memory at the size that the network works at."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from unrain.arrays import Bytes, reduced
from unrain.data.pairs import find_pairs
from unrain.data.photos import PhotoFiles
from unrain.errors import UsageError
from unrain.model_info import KINDS

LAYERS = "layers"
"""The label of a folder that `unrain lift` wrote."""
CLIPS = "clips"
"""The label of a folder of dry footage."""


@dataclass(frozen=True)
class Example:
    rainy: Bytes
    clean: Bytes
    kinds: tuple[str, ...]
    """The rain in it; none if it is dry."""


def labelled(entry: str) -> tuple[str | None, str]:
    """The label and path of `LABEL=PATH` or a bare `PATH`."""
    label, _, path = entry.partition("=")
    return (label, path) if label in (*KINDS, "dry", LAYERS, CLIPS) and path else (None, entry)


def split_off(label: str, sets: Sequence[str]) -> tuple[list[str], list[Path]]:
    """The other entries of `sets`, and the paths of those with this label."""
    own = [entry for entry in sets if labelled(entry)[0] == label]
    others = [entry for entry in sets if entry not in own]
    return others, [Path(labelled(entry)[1]) for entry in own]


def read_pairs(sets: Sequence[str], kinds: tuple[str, ...], side: int) -> list[Example]:
    """Read paired sets, each `PATH` (taken to hold `kinds`) or `KIND=PATH`.

    With `dry=PATH`, each photo there is paired with itself.
    """
    examples = []
    for entry in sets:
        label, path = labelled(entry)
        if label == LAYERS:
            raise UsageError(f"{entry}: layers are for training; give them with --data")
        if label == CLIPS:
            raise UsageError(f"{entry}: only the recipe `fusion` takes clips, with --data")
        if label == "dry":
            examples += [Example(photo, photo, ()) for photo in PhotoFiles.below([path], side)]
            continue
        for pair in find_pairs(Path(path)):
            rainy, clean = (reduced(picture, side) for picture in pair.read())
            examples.append(Example(rainy, clean, (label,) if label else kinds))
    return examples
