"""A checkpoint to one self-contained ONNX file that takes pictures of any size."""

import copy
import hashlib
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from unrain.arrays import Floats
from unrain.errors import UnrainError
from unrain.export.int8 import quantised
from unrain.export.shuffles import SHUFFLES
from unrain.media.atomic import atomic_path
from unrain.model_info import FUSION, ModelInfo
from unrain.nets.base import Net
from unrain.restore.network import OnnxNetwork
from unrain.video.stills import grid_shape

_OPSET = 18
_TOLERANCE = 0.25 / 255
_HALF_TOLERANCE = 2 / 255
_INT8_TOLERANCE = 4 / 255
_CHECKED_SIZES = ((1, 1), (67, 131), (256, 192))


class _AnySize(nn.Module):
    def __init__(self, network: Net) -> None:
        super().__init__()
        self.network = network

    def forward(self, rainy: Tensor) -> tuple[Tensor, ...]:
        return self.network.outputs(rainy)


def with_cost(network: Net, info: ModelInfo) -> ModelInfo:
    """`info` with the network's size and arithmetic counted."""
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        # The fusion network sees such a picture as cells.
        size = grid_shape((480, 720)) if info.architecture == FUSION else (480, 720)
        picture = torch.empty(1, network.channels, *size, device="meta")
        copy.deepcopy(network).eval().to("meta").outputs(picture)
    parameters = sum(parameter.numel() for parameter in network.parameters())
    return replace(info, parameters=parameters, gmac=round(counter.get_total_flops() / 2e9, 2))


def export_onnx(
    network: Net, info: ModelInfo, path: Path, *, half: bool = False, int8: Sequence[Floats] = ()
) -> float:
    """Write the file only if it agrees with torch; return their largest difference (1 is white).

    With samples in `int8` the file is quantised for them. Rounding moves single pixels far, so the
    difference is then a root mean square, that of the worst sample.
    """
    wrapped = _AnySize(copy.deepcopy(network)).eval()
    model = traced(network)
    if int8:
        model = quantised(model, int8)
    elif half:
        _store_kernels_as_half(model.graph)
    with atomic_path(path) as partial:
        save(model, info, partial)
        exported = OnnxNetwork(partial)
        if int8:
            errors = _errors(wrapped, exported, int8)
            difference = np.max([np.sqrt(np.square(error).mean()) for error in errors])
        else:
            errors = _errors(wrapped, exported, _probes(network.channels))
            difference = np.max([np.abs(error).max() for error in errors])
        tolerance = _INT8_TOLERANCE if int8 else _HALF_TOLERANCE if half else _TOLERANCE
        # Logits are not levels of grey: they range from about -10 to 10.
        if not difference <= tolerance * (1 if "clear" in network.output_names else 20):
            raise UnrainError(f"{path}: not written: it differs from torch by {difference:.2g}")
    return float(difference)


def save(model: onnx.ModelProto, info: ModelInfo, path: Path) -> None:
    _strip_provenance(model)
    # A shipped file's fingerprint is that of its metadata, so this makes it cover the weights.
    digest = hashlib.sha256(model.graph.SerializeToString()).hexdigest()
    helper.set_model_props(model, info.to_metadata() | {"sha256": digest})
    with atomic_path(path) as partial:
        partial.write_bytes(model.SerializeToString())


@contextmanager
def _quiet(name: str) -> Iterator[None]:
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def traced(network: Net) -> onnx.ModelProto:
    wrapped = _AnySize(copy.deepcopy(network)).eval()
    side = 4 * wrapped.network.multiple
    free = torch.export.Dim.DYNAMIC
    with _quiet("torch.onnx"), warnings.catch_warnings():  # it lists optional packages
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            wrapped,
            (torch.zeros(1, network.channels, side + 3, 2 * side + 5),),
            input_names=["rainy"],
            output_names=list(wrapped.network.output_names),
            dynamic_shapes=({2: free, 3: free},),
            custom_translation_table=SHUFFLES,
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    return program.model_proto


def _store_kernels_as_half(graph: onnx.GraphProto) -> None:
    """Halve the file. ONNX Runtime folds the casts back to float32 as it loads."""
    for kernel in graph.initializer:
        if kernel.data_type == TensorProto.FLOAT and len(kernel.dims) == 4:
            name, stored = kernel.name, f"{kernel.name}.half"
            half = numpy_helper.to_array(kernel).astype(np.float16)
            kernel.CopyFrom(numpy_helper.from_array(half, stored))
            graph.node.insert(0, helper.make_node("Cast", [stored], [name], to=TensorProto.FLOAT))


def _strip_provenance(model: onnx.ModelProto) -> None:
    """The exporter notes a stack trace, with this machine's paths, on every node."""
    graph = model.graph
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
        part.ClearField("doc_string")
    for port in (*graph.input, *graph.output):
        prefix = "" if port.name in ("rainy", "clear", "mask") else f"{port.name}_"
        for axis, name in zip(
            port.type.tensor_type.shape.dim[2:], ("height", "width"), strict=True
        ):
            axis.dim_param = prefix + name


def stamp(path: Path, info: ModelInfo) -> None:
    """Replace what an exported file says about itself."""
    save(onnx.load(path), info, path)


def _probes(channels: int) -> list[Floats]:
    generator = torch.Generator().manual_seed(0)
    probes = []
    for height, width in _CHECKED_SIZES:
        # Blobs with a little grain, as a photo has, rather than noise that no network has met.
        blobs = torch.rand(1, channels, height // 8 + 1, width // 8 + 1, generator=generator)
        picture = 0.9 * nn.functional.interpolate(blobs, (height, width), mode="bilinear")
        picture += 0.1 * torch.rand(picture.shape, generator=generator)
        probes.append(picture[0].numpy())
    return probes


@torch.no_grad()
def _errors(wrapped: _AnySize, exported: OnnxNetwork, samples: Sequence[Floats]) -> list[Floats]:
    return [
        ours[0].numpy() - theirs
        for planes in samples
        for ours, theirs in zip(wrapped(torch.tensor(planes)[None]), exported(planes), strict=True)
    ]
