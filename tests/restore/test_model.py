"""Scale, tiles and the array interface, on stand-in networks whose right answer is known."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from unrain.api.model import Model
from unrain.errors import UsageError
from unrain.model_info import ModelInfo
from unrain.restore.evidence import wetness
from unrain.restore.tiles import tiled


class Fake:
    def __init__(self, run, kinds=("drops",), working_side=64):
        self.run, self.fingerprint, self.shapes = run, str(kinds), []
        self.info = ModelInfo(
            architecture="fake", config={}, kinds=kinds, multiple=1, working_side=working_side
        )

    def __call__(self, planes):
        self.shapes.append(planes.shape[1:])
        outputs = self.run(planes.copy())
        return outputs if isinstance(outputs, list) else [outputs]


def darker(**settings):
    return Fake(lambda planes: planes - np.float32(0.2), **settings)


def detector(drops, streaks):
    logits = np.float32([drops, streaks]).reshape(2, 1, 1)
    return Fake(lambda planes: np.tile(logits, (1, 2, 2)), kinds=("drops", "streaks"))


def noise(*shape):
    return np.random.default_rng(0).integers(80, 200, shape).astype(np.uint8)


@pytest.mark.parametrize("channels", [(), (1,), (3,), (4,)])
@pytest.mark.parametrize(
    ("dtype", "white"), [(np.uint8, 255), (np.uint16, 65535), (np.float32, 1), (np.float64, 1)]
)
def test_an_array_comes_back_as_it_came(channels, dtype, white):
    image = (noise(5, 7, *channels) * (white / 255)).astype(dtype)
    kept = image.copy()
    result = Model("m", [darker()])(image)
    assert (result.shape, result.dtype) == (image.shape, image.dtype)
    assert np.array_equal(image, kept)
    change = np.atleast_3d(image.astype(float) - result) / white
    assert change[..., :3] == pytest.approx(0.2, abs=1e-4)
    assert not change[..., 3:].any()


def test_views_paths_and_pillow_images_agree(tmp_path):
    model, rgb = Model("m", [darker()]), noise(9, 8, 3)
    Image.fromarray(rgb).save(tmp_path / "a.png")
    assert np.array_equal(model(rgb[..., ::-1]), rgb[..., ::-1] - 51)
    assert np.array_equal(model(str(tmp_path / "a.png")), rgb - 51)
    assert np.array_equal(model(Image.fromarray(rgb)), rgb - 51)


@pytest.mark.parametrize(
    "image",
    [np.zeros((3, 8, 8), np.uint8), np.zeros((4, 4, 3), int), np.full((4, 4, 3), 200.0), [[1]]],
)
def test_an_array_that_is_no_picture_is_refused(image):
    with pytest.raises(UsageError):
        Model("m", [darker()])(image)


def test_strength_blends():
    model, rgb = Model("m", [darker()]), noise(4, 4, 3)
    assert np.array_equal(model(rgb, 0), rgb)
    assert np.array_equal(model(rgb, 1 / 3), rgb - 17)
    with pytest.raises(UsageError, match="strength"):
        model(rgb, 1.5)


@pytest.mark.parametrize(
    ("logits", "found", "change"),
    [
        ((-9, -9), (), 0),
        ((9, -9), ("drops",), 51),
        ((-9, 9), ("streaks",), 17),
        ((9, 9), ("drops", "streaks"), 68),
    ],
)
def test_auto_runs_the_networks_whose_rain_it_finds(logits, found, change):
    streaks = Fake(lambda planes: planes - np.float32(17 / 255), kinds=("streaks",))
    rgb = noise(8, 8, 3)
    restored = Model("auto", [streaks, darker()], detector=detector(*logits)).restore(
        rgb, mask=True
    )
    assert restored.found == found
    assert np.array_equal(restored.pixels, rgb - change)
    assert restored.mask.any() == bool(found)


def test_a_large_photo_is_corrected_small_and_keeps_its_detail():
    def darken_left(planes):
        planes[..., :20] -= 0.2
        return planes

    network, rgb = Fake(darken_left), noise(320, 640, 3)
    restored = Model("m", [network]).restore(rgb, mask=True)
    assert network.shapes == [(64, 128)]
    assert np.array_equal(restored.pixels[:, 130:], rgb[:, 130:])
    assert restored.pixels[:, :70].mean() == pytest.approx(rgb[:, :70].mean() - 51, abs=0.5)
    assert restored.mask[:, :70].min() > 250
    assert not restored.mask[:, 130:].any()


def test_the_scale_can_be_set():
    network = darker()
    halved = Model("m", [network], scale=0.5)
    halved(noise(320, 640, 3))
    assert network.shapes == [(160, 320)]
    assert halved.fingerprint != Model("m", [network]).fingerprint


def test_a_networks_own_attention_is_the_mask():
    network = Fake(lambda planes: [planes, np.full_like(planes[:1], 0.2)])
    mask = Model("m", [network]).restore(noise(100, 90, 3), mask=True).mask
    assert np.array_equal(mask, np.full((100, 90), 51))


@pytest.mark.parametrize("size", [(1500, 1601), (40, 60001)])
def test_tiles_give_what_the_whole_picture_gives(size):
    shapes = []

    def smooth(part):
        shapes.append(part.shape[:2])
        return cv2.blur(part[..., 0].astype(np.float32), (31, 31))[..., None]

    picture = noise(*size, 1)
    result = tiled(smooth, picture)
    assert len(shapes) > 1
    assert np.max(shapes) < 1600
    assert np.abs(result - smooth(picture)).max() < 1e-3


def test_tiles_that_disagree_fade_into_each_other():
    levels = iter(range(0, 100, 10))
    picture = np.zeros((1500, 1601, 1), np.uint8)
    result = tiled(lambda part: np.full(part.shape, next(levels), np.float32), picture)[..., 0]
    assert np.ptp(result) == pytest.approx(30)
    assert max(np.abs(np.diff(result, axis=axis)).max() for axis in (0, 1)) < 0.2


@pytest.mark.parametrize(("width", "side"), [(1, 512), (2, 256), (4, 128)])
def test_the_scale_is_the_one_at_which_the_network_knows_the_streaks(width, side):
    def remove_thin_lines(planes):
        return np.minimum(planes, np.maximum(np.roll(planes, 1, 2), np.roll(planes, -1, 2)))

    network = Fake(remove_thin_lines, working_side=600)
    network.info = replace(network.info, smallest_side=100)
    rainy = np.full((512, 512, 3), 60, np.uint8)
    rainy[:, np.arange(512) % 32 // width == 2] = 200
    model = Model("m", [network])
    model(rainy)
    assert network.shapes[-1] == (side, side)
    fitted = model.fitted_to(rainy)
    network.shapes.clear()
    fitted(np.zeros_like(rainy))
    assert network.shapes == [(side, side)]


@pytest.mark.parametrize(("width", "side"), [(1, 512), (2, 256)])
def test_a_small_photo_is_enlarged_for_rain_that_is_too_fine(width, side):
    def knows_lines_of_two_pixels_best(planes):
        bright = planes[0, 0] > 0.5
        lines = np.count_nonzero(np.diff(bright.astype(int)) > 0)
        known = round(bright.sum() / lines) == 2
        return planes - (planes - 60 / 255) * np.float32(1 if known else 0.3)

    network = Fake(knows_lines_of_two_pixels_best, kinds=("streaks",), working_side=2000)
    network.info = replace(network.info, smallest_side=200)
    rainy = np.full((256, 256, 3), 60, np.uint8)
    rainy[:, np.arange(256) % 16 // width == 2] = 200
    Model("m", [network], fast=False)(rainy)
    assert network.shapes[-2] == (side, side)


def test_a_few_wet_cells_are_drops_but_streaks_must_be_widespread():
    evidence = np.full((15, 22), -3, np.float32)
    evidence[0, :8] = 6
    assert wetness("drops", evidence) > 2.4
    assert wetness("streaks", evidence) < 0
    evidence[0, 2:] = -3
    assert wetness("drops", evidence) < 2.4
    evidence[:3] = 2
    assert wetness("streaks", evidence) > 1.15


def guard(letters, lamps):
    def run(planes):
        rows, columns = (-(-side // 8) for side in planes.shape[1:])
        return [
            np.full((1, n * rows, n * columns), logit, np.float32)
            for n, logit in ((1, letters), (2, lamps))
        ]

    network = Fake(run)
    limits = {"sure": 3, "likely": 0, "maybe a lamp": 0, "a lamp": 1}
    network.info = replace(network.info, multiple=8, thresholds=limits)
    return network


@pytest.mark.parametrize("real", [True, False])
def test_the_guard_spares_a_lamp_and_a_sign_but_not_the_drop_beside_them(real):
    plain = np.full((64, 192, 3), 110, np.uint8)
    photo = plain.copy()
    for x, colour in ((32, (250, 70, 40)), (96, (110, 20, 30)), (160, (40, 45, 40))):
        cv2.circle(photo, (x, 32), 6, colour, -1)
    wipe = Fake(lambda planes: np.float32(plain.transpose(2, 0, 1) / 255))
    clear = Model("m", [wipe], guard=guard(-9, 9 if real else -9))(photo)
    assert np.array_equal(clear[:, :128], (photo if real else plain)[:, :128])
    assert np.array_equal(clear[:, 128:], plain[:, 128:])


def test_the_mask_follows_the_strength():
    restored = Model("m", [darker()]).restore(noise(8, 8, 3), strength=0.4, mask=True)
    assert np.array_equal(restored.mask, np.full((8, 8), 102))


def test_a_rim_finer_than_the_working_size_goes_with_its_drop():
    photo = np.full((512, 512, 3), 200, np.uint8)
    photo[:, 384:] = noise(512, 128, 3)
    cv2.circle(photo, (150, 250), 60, (40, 40, 40), 2)

    def clear_the_sky(planes):
        planes[..., :40] = 200 / 255
        return planes

    clear = Model("m", [Fake(clear_the_sky)])(photo)
    assert np.abs(clear[:, :300] - 200.0).max() < 0.1 * 160
    assert np.array_equal(clear[:, 384:], photo[:, 384:])


def test_a_photo_gets_the_mean_of_both_networks_and_video_the_small_one():
    slight = Fake(lambda planes: planes - np.float32(17 / 255))
    slight.fingerprint, rgb = "slight", noise(16, 8, 3)
    model = Model("m", [slight], larger=[darker()], fast=False)
    assert np.array_equal(model(rgb), rgb - (17 + 51) // 2)
    assert np.array_equal(model.for_video()(rgb), rgb - 17)
    assert model.fingerprint != Model("m", [slight], fast=False).fingerprint


def test_a_fill_has_the_photos_grain_and_no_grid():
    grain = np.random.default_rng(0).normal(0, 4, (512, 512, 3))
    photo = (150 + grain).round().astype(np.uint8)
    photo[128:384, 128:384] = noise(32, 32, 3).repeat(8, 0).repeat(8, 1)

    def fill_with_stripes(planes):
        planes[:, 16:48, 16:48] = (150 + 6 * (-1) ** np.arange(32)) / 255
        return planes

    fill = Model("m", [Fake(fill_with_stripes)])(photo)[160:352, 160:352]
    assert fill.std(axis=0).mean() == pytest.approx(4, rel=0.2)
    assert fill.mean(axis=(0, 2)).std() < 0.6


def test_grain_holds_no_water_when_the_whole_photo_is_wet():
    photo = (150 + np.random.default_rng(0).normal(0, 1.5, (512, 512, 3))).round().astype(np.uint8)
    photo[:, ::24] = 60
    clear = Model("m", [Fake(lambda planes: np.full_like(planes, 150 / 255))])(photo)
    assert np.abs(clear - 150.0).max() < 0.25 * 90


def probe(glanced, looked=(-9, -9), *, subject=-9, sharp=-9, blurred=-9, detail=(-9,) * 8):
    """Gives these verdicts on drops and streaks at a glance, and at its full size."""

    def run(planes):
        wet = looked if planes[0].size > 400 else glanced
        places = np.float32([[[9] * 8], [detail]])
        return [
            np.zeros((2, 2, 2), np.float32),
            np.float32([*wet, subject, sharp, blurred]),
            places,
        ]

    network = Fake(run, kinds=("drops", "streaks"))
    zeros = "drops, streaks, subject, sharp water, blurred scene, clear patch, plain patch"
    limits = dict.fromkeys([*zeros.split(", "), "weight of patches", "weight of detector"], 0)
    limits |= {"wet patch": 1, "detailed patch": 1, "weight of subject": 3}
    limits |= {"glanced wet": 5, "glanced dry": -4, "glanced one kind": -1.5}
    limits |= {"detector insists": 2, "second kind": 1.5}
    limits |= {f"doubt {kind} {end}": 0 for kind in network.info.kinds for end in ("from", "to")}
    network.info = replace(network.info, config={"patches": 576, "glance": 256}, thresholds=limits)
    return network


def auto(asked, **networks):
    return Model("auto", [darker()], detector=detector(0, 0), probe=asked, fast=False, **networks)


@pytest.mark.parametrize(
    ("glanced", "looks", "found"),
    [
        ((9, -9), [16], ("drops",)),
        ((9, -2), [16], ("drops",)),
        ((-9, -9), [16], ()),
        ((1, -9), [16, 24], ()),
        ((-9, -2), [16, 24], ()),
        ((9, 0), [16, 24], ()),
    ],
)
def test_a_glance_of_the_probe_settles_only_plain_cases(glanced, looks, found):
    asked = probe(glanced)
    assert auto(asked).restore(noise(64, 64, 3)).found == found
    assert [rows for rows, _ in asked.shapes] == looks


@pytest.mark.parametrize(("sharp", "level"), [(9, 255), (-9, 204)])
def test_a_white_light_at_night_is_spared_unless_the_drops_are_such_discs(sharp, level):
    night = cv2.circle(np.full((64, 64, 3), 60, np.uint8), (32, 32), 5, (255, 255, 255), -1)
    assert (auto(probe((9, -9), sharp=sharp), guard=guard(-9, 9))(night)[32, 32] == level).all()


@pytest.mark.parametrize(("looked", "found"), [((-1, 9), ("drops",)), ((-1, -9), ())])
def test_rain_that_the_detector_is_sure_of_gets_a_full_look(looked, found):
    asked = probe((-9, looked[1]), looked)
    model = Model("auto", [darker()], detector=detector(5, 0), probe=asked, fast=False)
    assert model.restore(noise(64, 64, 3)).found == found
    assert [rows for rows, _ in asked.shapes] == [16, 24]


def test_water_that_is_the_subject_stays():
    assert auto(probe((9, -9), (9, -9), subject=5)).restore(noise(64, 64, 3)).found == ()


@pytest.mark.parametrize(
    ("score", "sensitivity", "dry"),
    [(-9, 0.5, True), (-1, 0.5, True), (-0.3, 0.5, False), (-5, 0.99, False)],
)
def test_a_reduced_copy_settles_only_what_is_dry_with_room_to_spare(score, sensitivity, dry):
    model, rgb = auto(probe((score, -9), (score, -9)), sensitivity=sensitivity), noise(64, 64, 3)
    assert model.plainly_dry(rgb) == (model.detect(rgb) if dry else None)


@pytest.mark.parametrize(
    ("seen", "left", "right"),
    [
        ({}, 68, 68),
        ({"sharp": 9}, 51, 51),
        ({"sharp": 9, "blurred": 9}, 17, 17),
        ({"sharp": 9, "blurred": 9, "detail": (9, 9, 9, -9, -9, -9, -9, -9)}, 51, 17),
    ],
    ids=["soft drops", "sharp drops", "blurred scene", "a sharp thing before a blur"],
)
def test_the_treatment_follows_the_focus(seen, left, right):
    larger, window = (Fake(lambda planes, n=n: planes - np.float32(n / 255)) for n in (85, 17))
    rgb = np.full((64, 64, 3), 200, np.uint8)
    removed = rgb - auto(probe((9, -9), **seen), larger=[larger], window=window)(rgb)
    assert (removed[:, :24] == left).all()
    assert (removed[:, 40:] == right).all()


def test_the_mirrored_view_is_turned_back():
    rgb = noise(20, 9, 3)
    halver = Fake(lambda planes: planes / 2)
    assert np.abs(Model("m", [halver], fast=False)(rgb) - rgb / 2).max() <= 0.5
