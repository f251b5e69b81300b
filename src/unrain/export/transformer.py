"""A network built on a transformer, with the transformer's products in 8-bit integers."""

import tempfile
from pathlib import Path

import onnx
from onnxruntime import quantization
from onnxruntime.quantization import quant_utils

from unrain.export.onnx_file import save, traced
from unrain.model_info import ModelInfo
from unrain.nets.base import Net


def export_transformer(network: Net, info: ModelInfo, path: Path) -> None:
    """Ranges are measured as it runs: a few tokens are far larger than the rest."""
    model = traced(network)
    del model.graph.value_info[:]
    quant_utils.add_pre_process_metadata(model)  # tracing did it; else the root logger is set up
    with tempfile.TemporaryDirectory() as folder:
        integer = Path(folder, "integer.onnx")
        quantization.quantize_dynamic(
            model,
            integer,
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            reduce_range=True,  # with eight-bit weights, x86 processors without VNNI overflow
            extra_options={"MatMulConstBOnly": True},
        )
        save(onnx.load(integer), info, path)
