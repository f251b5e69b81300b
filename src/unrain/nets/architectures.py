"""The networks by the names that stored files use."""

from collections.abc import Callable
from typing import Any

from unrain.nets.base import Net
from unrain.nets.detector import Detector, DetectorConfig
from unrain.nets.fast import FastConfig, FastNet
from unrain.nets.fusion import Fusion, FusionConfig
from unrain.nets.guard import Guard, GuardConfig
from unrain.nets.idn_cgan import IdnConfig, IdnGenerator
from unrain.nets.marr_gan import MarrConfig, MarrGenerator

ARCHITECTURES: dict[str, tuple[Callable[..., Any], Callable[[Any], Net]]] = {
    "fast": (FastConfig, FastNet),
    "detector": (DetectorConfig, Detector),
    "guard": (GuardConfig, Guard),
    "fusion": (FusionConfig, Fusion),
    "marr-gan": (MarrConfig, MarrGenerator),
    "idn-cgan": (IdnConfig, IdnGenerator),
}


def architecture_of(config: Any) -> str:
    return next(name for name, (kind, _) in ARCHITECTURES.items() if type(config) is kind)


def build(config: Any) -> Net:
    return ARCHITECTURES[architecture_of(config)][1](config)


def config_from(architecture: str, fields: dict[str, Any]) -> Any:
    """A configuration from its JSON form, in which tuples have become lists."""
    values = {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}
    return ARCHITECTURES[architecture][0](**values)
