"""What every checkpoint and ONNX file says about itself, and where the shipped ones are."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from unrain.errors import UnrainError, UsageError

FORMAT_VERSION = 1
METADATA_KEY = "unrain"
CHECKPOINT_KEY = "checkpoint"
"""In a shipped ONNX file's metadata: the file beside it that holds its weights."""
WEIGHTS = Path(__file__).parent / "weights"
KINDS = ("drops", "streaks")
THIRD_PARTY = "third-party"
"""The architecture of another tool's network, whose output is used just as it is."""
DETECTOR, PROBE, GUARD, FUSION = "detector", "probe", "guard", "fusion"
SENSORS = (DETECTOR, PROBE, GUARD, FUSION)
"""The shipped networks that look at a picture and change nothing."""


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    architecture: str
    config: dict[str, Any]
    """The fields of the architecture's configuration."""
    kinds: tuple[str, ...]
    """The rain that it removes or, for a detector, reports: "drops", "streaks" or both."""
    multiple: int
    """The network takes sides divisible by this."""
    working_side: int
    """A photo whose shorter side is longer than this is reduced to it."""
    smallest_side: int | None = None
    """If set, a large photo is also tried at halved sizes, down to this shorter side."""
    thresholds: dict[str, float] = field(default_factory=dict)
    """For a network that only looks: the logits at which its findings count, by name."""
    runs: list[dict[str, Any]] = field(default_factory=list)
    """The training runs that made the weights, oldest first: recipe, data, compute, score."""
    scores: dict[str, float] = field(default_factory=dict)
    """PSNR in studio-range luma, by test set."""
    parameters: int | None = None
    gmac: float | None = None
    """Billions of multiplications for a 720×480 picture."""
    ranges: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What each operation's signals reached on sample photos; a chip is set to these."""

    def to_metadata(self) -> dict[str, str]:
        return {METADATA_KEY: json.dumps({"format": FORMAT_VERSION, **asdict(self)})}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str] | None, path: Path) -> "ModelInfo":
        try:
            fields = json.loads((metadata or {})[METADATA_KEY])
            if fields.pop("format") > FORMAT_VERSION:
                raise UnrainError(f"{path}: made by a newer unrain; upgrade to open it")
            return cls(**fields | {"kinds": tuple(fields["kinds"])})
        except (KeyError, TypeError, ValueError, AttributeError):
            raise UnrainError(f"{path}: not a model that unrain made") from None


def shipped_names() -> list[str]:
    """The shipped networks that remove rain."""
    return sorted({path.name.partition(".")[0] for path in WEIGHTS.glob("*.onnx")} - {*SENSORS})


def locate(name_or_path: str | Path, suffix: str) -> Path:
    """The file of a shipped network, or the path given."""
    if name_or_path in (*shipped_names(), *SENSORS):
        return WEIGHTS / f"{name_or_path}{suffix}"
    path = Path(name_or_path)
    if not path.is_file():
        names = ", ".join(shipped_names())
        raise UsageError(f"{path}: neither a file nor a shipped network ({names})")
    return path
