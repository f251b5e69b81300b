"""Published ImageNet weights, downloaded on first use and cut down to the layers that we need."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from unrain.errors import UnrainError
from unrain.media.atomic import atomic_path

_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def normalised(pictures: Tensor) -> Tensor:
    """N×3×H×W in [0, 1] to the range that ImageNet networks learned."""
    mean, deviation = (pictures.new_tensor(values).view(3, 1, 1) for values in (_MEAN, _DEVIATION))
    return (pictures - mean) / deviation


@dataclass(frozen=True, kw_only=True)
class ImageNetWeights:
    title: str
    repository: str
    """On Hugging Face."""
    sha256: str
    megabytes: int
    cached_as: str

    @property
    def variable(self) -> str:
        """The environment variable that names a local copy, whole or cut down."""
        return f"UNRAIN_{self.title.upper()}"

    @property
    def cached(self) -> Path:
        return Path(torch.hub.get_dir()) / "unrain" / f"{self.cached_as}.safetensors"

    def read(self, names: Sequence[str]) -> Mapping[str, Tensor]:
        if local := os.environ.get(self.variable):
            return self._read_from(Path(local), names)
        if not self.cached.exists():
            self._download(names)
        return self._read_from(self.cached, names)

    def _download(self, names: Sequence[str]) -> None:
        url = f"https://huggingface.co/{self.repository}/resolve/main/model.safetensors"
        print(
            f"Downloading {self.title} ({self.megabytes} MB), to keep part of it in {self.cached}",
            file=sys.stderr,
        )
        with TemporaryDirectory() as folder:
            whole = Path(folder) / "model.safetensors"
            try:
                torch.hub.download_url_to_file(url, str(whole), self.sha256, sys.stderr.isatty())
            except (OSError, RuntimeError) as error:
                raise UnrainError(
                    f"cannot download {self.title} ({error}); "
                    f"fetch {url} elsewhere and set {self.variable} to its path"
                ) from None
            kept = save(dict(self._read_from(whole, names)), {"source": url})
        with atomic_path(self.cached) as partial:
            partial.write_bytes(kept)

    def _read_from(self, path: Path, names: Sequence[str]) -> Mapping[str, Tensor]:
        try:
            with safe_open(path, "pt") as stored:
                return {name: stored.get_tensor(name).clone() for name in names}
        except (OSError, SafetensorError) as error:
            message = f"{path}: cannot be read as {self.title}'s weights ({error})"
            raise UnrainError(message) from None
