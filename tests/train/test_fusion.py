"""The fusion network, its clips and its recipe."""

import numpy as np
import pytest
import torch

from unrain.data.pair_writer import PairWriter
from unrain.data.tiles import Mix
from unrain.nets.fusion import Fusion, FusionConfig
from unrain.render.glass import behind_glass
from unrain.restore.network import OnnxNetwork
from unrain.train.clip_batches import ClipBatches
from unrain.train.clips import ClipSource
from unrain.video.fusion import FRAME_PLANES, PARTS, SOURCE_PLANES

from ..media.video.clips import make_clip


def source(photos, mix):
    return ClipSource(photos=photos, mix=mix, side=64, seed=0)


def test_a_source_that_is_of_no_use_gets_no_share():
    planes = 20 * torch.rand(1, sum(PARTS), 21, 30)
    planes[0, FRAME_PLANES + 4 * SOURCE_PLANES - 1, :, :10] = 0
    network = Fusion(FusionConfig())
    network.priors.data[3] = 9
    shares = network.outputs(planes)[0][0]
    assert shares[3, :, :10].max() == 0 and shares[3, :, 10:].min() > 0.9
    assert shares.min() >= 0 and shares.sum(0).max() <= 1 + 1e-6


def test_a_frame_is_its_own_truth_behind_dry_glass_only(photos):
    def frame_errors(dry):
        clips = source(photos, Mix(rendered=1, dry=dry))
        return max(np.abs(clips[number][1][:, :3]).max() for number in range(4))

    assert frame_errors(dry=1) == 0 and frame_errors(dry=0) > 20


def test_a_batch_depends_on_its_step_alone(photos):
    first, second = (
        ClipBatches(source(photos, Mix(rendered=1)), 2, torch.device("cpu")) for _ in range(2)
    )
    assert not first.at(0).rainy.equal(first.at(3).rainy)
    assert first.at(3).rainy.equal(second.at(3).rainy)


def test_water_stays_on_the_glass_or_moves_or_comes_and_goes():
    def speck(scene, rng):
        wet = scene.copy()
        wet[*rng.integers(8, 56, 2)] = 255
        return wet

    def story(seed):
        dark = [np.zeros((64, 64, 3), np.uint8)] * 12
        wet = behind_glass(dark, speck, np.random.default_rng(seed))
        first, last = (np.argwhere(each[..., 0] == 255).tolist() for each in (wet[0], wet[-1]))
        return "lands" if not first else "is wiped" if not last else first == last

    assert {story(seed) for seed in range(40)} == {True, False, "lands", "is wiped"}


@pytest.fixture
def data(tmp_path, photos):
    writer = PairWriter(tmp_path / "pairs", tmp_path / "nothing")
    for number, photo in enumerate(photos[:2]):
        writer.write(str(number), photo // 2 + 110, photo)
    (tmp_path / "dry").mkdir()
    make_clip(tmp_path / "dry" / "a.mp4")
    return "--data", "pairs", "--data", "clips=dry"


def test_the_recipe_makes_a_file_that_the_engine_can_run(cli, tmp_path, data):
    options = "--steps", 2, "--batch", 2, "--crop", 64, "--threads", 1, "-o", "run"
    assert cli("train", "fusion", *data, *options).code == 0
    assert cli("export", "run", "-o", "fusion.onnx").code == 0
    network = OnnxNetwork(tmp_path / "fusion.onnx", threads=1)
    shares, water = network(np.ones((sum(PARTS), 5, 7), np.float32))
    assert shares.shape == (PARTS[2] // 2, 5, 7) and water.shape == (1, 5, 7)
    assert network.info.runs[-1]["data"]["clips"] == 1


def test_other_recipes_refuse_clips(cli, data):
    result = cli("train", "drops", *data, "--steps", 1)
    assert result.code == 2 and "only the recipe `fusion`" in result.err
