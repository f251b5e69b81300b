"""Dry footage to train on, in memory."""

from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

from unrain.arrays import Bytes, reduced
from unrain.errors import UsageError
from unrain.media.video.formats import VIDEO_SUFFIXES

_FRAMES, _SIDE = 150, 360  # the most that is read of a clip, which makes about 100 MB


def read_footage(folders: Sequence[Path]) -> list[list[Bytes]]:
    clips = []
    for folder in folders:
        from unrain.media.video.frames import upright_frames  # other training needs no PyAV

        paths = [path for path in folder.rglob("[!.]*") if path.suffix.lower() in VIDEO_SUFFIXES]
        if not paths:
            raise UsageError(f"{folder}: is no folder of clips")
        for path in sorted(paths):
            with closing(upright_frames(path)) as frames:
                clips.append([reduced(frame, _SIDE) for frame in islice(frames, _FRAMES)])
    return clips
