"""Photo files to upright 8-bit RGB arrays and back, without their metadata."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from unrain.errors import UnrainError
from unrain.media.atomic import atomic_path

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".heic", ".heif", ".avif", ".bmp"}
)


def read_rgb(path: Path | str) -> np.ndarray:
    """Return the photo as an upright H×W×3 uint8 array, or raise UnrainError naming the cause."""
    try:
        with Image.open(path) as image:
            return np.array(ImageOps.exif_transpose(image).convert("RGB"))
    except (OSError, ValueError, SyntaxError) as error:
        raise UnrainError(f"{path}: {error}") from error


def write_rgb(path: Path | str, rgb: np.ndarray) -> None:
    """Write an H×W×3 uint8 array atomically, in the format that the suffix names."""
    with atomic_path(Path(path)) as partial:
        Image.fromarray(rgb).save(partial, quality=95, subsampling=0)
