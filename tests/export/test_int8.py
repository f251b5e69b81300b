"""`unrain export --int8`."""

import zlib
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
import torch

from unrain.errors import UnrainError
from unrain.export.onnx_file import export_onnx
from unrain.media.photo.rgb import read_rgb
from unrain.nets.checkpoint import load_checkpoint, read_tensors, save_checkpoint
from unrain.nets.fast import FastConfig, FastNet
from unrain.restore.network import OnnxNetwork, to_planes

EXAMPLES = Path(__file__).parents[2] / "examples"
WET = read_rgb(EXAMPLES / "wet.jpg")


@pytest.fixture
def small():
    torch.manual_seed(0)
    network = FastNet(FastConfig(widths=(8, 16), down_blocks=(1, 1), up_blocks=(1,), gated=True))
    torch.nn.init.normal_(network.head.weight, std=0.05)
    return network.eval()


def rms(difference):
    return np.sqrt(np.square(difference).mean())


def test_a_quantised_file_keeps_the_correction_at_any_size(small, tmp_path):
    info = load_checkpoint("drops")[1]
    export_onnx(small, info, tmp_path / "m.onnx", int8=[to_planes(WET[::2, ::2])])
    exported = OnnxNetwork(tmp_path / "m.onnx")
    for height, width in [(1, 1), (3, 50), (131, 67)]:
        planes = to_planes(WET[200 : 200 + height, 300 : 300 + width])
        with torch.no_grad():
            expected = small.restore(torch.from_numpy(planes)[None])[0].numpy()
        assert rms(exported(planes)[0] - expected) < 0.1 * rms(expected - planes)


def test_a_network_that_rounding_ruins_is_not_written(small, tmp_path):
    with torch.no_grad():  # one huge, unused channel leaves no steps for the others
        small.decoders[0][0].second.bias[0] = 1e4
        small.head.weight[:, 0] = 0
    with pytest.raises(UnrainError, match="differs from torch"):
        export_onnx(small, load_checkpoint("drops")[1], tmp_path / "m.onnx", int8=[to_planes(WET)])
    assert not list(tmp_path.iterdir())


def test_the_command_writes_a_small_file_and_says_one_line(cli, tmp_path):
    result = cli("export", "detector", "-o", "m.onnx", "--int8", EXAMPLES)
    assert (result.code, result.err, len(result.out.splitlines())) == (0, "", 1)
    assert (tmp_path / "m.onnx").stat().st_size < 1.3 * load_checkpoint("detector")[1].parameters


def test_compact_files_pack_a_tenth_smaller_and_give_the_same_picture(cli, small, tmp_path):
    info = replace(load_checkpoint("drops")[1], config=asdict(small.config))
    save_checkpoint(tmp_path / "run.safetensors", small, info)
    packed, pictures = [], []
    for name, flags in (("plain", []), ("compact", ["--compact"])):
        assert cli("export", "run.safetensors", "-o", f"{name}.onnx", "--weights", *flags).code == 0
        kernels = read_tensors(tmp_path / f"{name}.safetensors")[0].values()
        packed.append(len(zlib.compress(b"".join(k.numpy().tobytes() for k in kernels))))
        pictures.append(OnnxNetwork(tmp_path / f"{name}.onnx")(to_planes(WET))[0])
    assert packed[1] < 0.9 * packed[0]
    assert rms(pictures[0] - pictures[1]) < 0.01 * rms(pictures[0] - to_planes(WET))
