"""Rain is decided over time, and `stream` hands frames back as they came, soon enough."""

import itertools
import tracemalloc

import cv2
import numpy as np
import pytest

import unrain
from unrain.errors import UsageError


def dim(rgb):
    return np.full(rgb.shape, -0.1)


def spot(rgb):
    return cv2.circle(np.zeros(rgb.shape, np.float32), (120, 90), 9, (-0.1,) * 3, -1)


def changed(stand_in, looks):
    """Which frames change, when the detector says this of each ten in turn."""
    frames = [
        np.full((16, 16, 3), round(50 + 100 * look), np.uint8) for look in np.repeat(looks, 10)
    ]
    model = stand_in("drops", lambda rgb: (rgb.mean() - 50) / 100, dim)
    return [bool((new != old).any()) for new, old in zip(model.stream(frames), frames, strict=True)]


@pytest.mark.parametrize("looks", [[0, 0, 1, 0, 0], [1, 0, 0, 0], [0.4] * 4, [0, 0.6, 0.6, 0, 0]])
def test_a_false_alarm_changes_nothing(stand_in, looks):
    assert not any(changed(stand_in, looks))


@pytest.mark.parametrize("looks", [[0.6, 0.7, 0.6, 0.4, 0.3, 0.1, 0.4], [1, 1, 0, 1], [0.6]])
def test_a_detector_in_doubt_makes_one_decision(stand_in, looks):
    assert all(changed(stand_in, looks))


def test_a_false_alarm_in_the_last_frames_changes_nothing(stand_in):
    assert not any(changed(stand_in, [0, 0, 0, 0, 0.9]))


@pytest.mark.parametrize("stays", [True, False])
def test_many_drops_that_stay_put_settle_a_doubt(pan, stand_in, stays):
    model, places = stand_in("drops", 0.2, dim), itertools.count()
    model.sees_drops = lambda rgb: np.arange(10) == (0 if stays else next(places))
    frames = [frame // 2 + 40 for frame in pan(25, 0)]
    assert (next(model.stream(frames)) != frames[0]).any() == stays


def test_a_shower_is_removed_from_its_first_frame_and_ends(stand_in):
    frames = changed(stand_in, [0] * 4 + [1] * 3 + [0] * 8)
    assert not any(frames[:20]) and all(frames[40:70]) and not any(frames[120:])


@pytest.mark.parametrize(("step", "wet"), [(2, True), (0, False)])
def test_a_spot_that_stays_while_the_scene_moves_is_a_drop(pan, stand_in, step, wet):
    frames = [frame // 2 + 40 for frame in pan(21, step)]
    model = stand_in("drops", 0.1, spot)
    model.sees_drops = lambda rgb: spot(rgb)[..., 0] < 0
    first = next(model.stream(frames))
    assert (first != frames[0]).any() == wet


@pytest.mark.parametrize("wet", [True, False])
def test_the_probe_tells_a_drop_from_a_ball_that_the_camera_follows(pan, stand_in, wet):
    frames = pan(21, 2)
    share = cv2.GaussianBlur(cv2.circle(np.zeros((192, 256), "f"), (120, 90), 14, 1, -1), (0, 0), 1)
    for frame in frames:
        upturned = cv2.warpAffine(frame, np.float32([[-0.3, 0, 156], [0, -0.3, 117]]), (256, 192))
        inside = cv2.GaussianBlur(upturned, (0, 0), 2) if wet else np.full_like(frame, (0, 60, 220))
        frame[:] = cv2.blendLinear(inside, frame, share, 1 - share)
    model = stand_in("drops", 0.1, spot)
    model.sees_drops = unrain.load(threads=1, fast=True).sees_drops
    assert (next(model.stream(frames)) != frames[0]).any() == wet


def test_auto_leaves_a_dry_pan_alone(pan):
    frames = pan(22, 2)
    np.testing.assert_array_equal(list(unrain.load(threads=1).stream(frames)), frames)


@pytest.mark.parametrize("kind", ["drops", "streaks"])
def test_an_endless_stream_has_a_bounded_delay_and_memory(pan, stand_in, kind):
    pictures, taken = [frame[:64, :64] for frame in pan(10)], itertools.count(1)
    camera = (picture for picture, _ in zip(itertools.cycle(pictures), taken, strict=False))
    model = stand_in(kind)
    stream, sizes = model.stream(camera), []
    tracemalloc.start()
    try:
        for _ in range(2):
            assert sum(1 for _ in itertools.islice(stream, 60)) == 60
            model.seen.clear()  # the stand-in's own record of its calls
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert next(taken) <= 120 + 25
    assert sizes[1] < 1.1 * sizes[0]


@pytest.mark.parametrize(("dtype", "white"), [("uint8", 255), ("uint16", 65535), ("float64", 1)])
def test_depth_strength_and_regions_are_honoured(stand_in, dtype, white):
    frames = [np.full((41, 63, 3), 0.6 * white, dtype)] * 3
    model = stand_in("drops", network=lambda rgb: np.full(rgb.shape, (-0.2, 0, 0.1)))
    restored = list(model.stream(frames, strength=0.5, keep=(0, 0, 21, 41)))
    assert len(restored) == 3
    for frame in restored:
        assert frame.dtype == dtype
        np.testing.assert_array_equal(frame[:, :21], frames[0][:, :21])
        np.testing.assert_allclose(frame[20, 50] / white, (0.5, 0.6, 0.65), atol=0.01)


def test_only_overrules_the_detector(stand_in):
    frames = [np.full((40, 40, 3), 150, np.uint8)]
    [frame] = stand_in("drops", 0.0, dim).stream(frames, only=(0, 0, 20, 40))
    assert frame[20, 5, 0] < 130 and (frame[:, 20:] == 150).all()


def test_a_camera_may_reuse_its_buffer_and_change_its_size(stand_in):
    def camera():
        for side in (8, 5):
            buffer = np.empty((side, side, 3), np.uint8)
            for level in range(3):
                buffer[:] = level
                yield buffer

    frames = [(len(frame), frame[0, 0, 0]) for frame in stand_in("drops", 0.0).stream(camera())]
    assert frames == [(8, 0), (8, 1), (8, 2), (5, 0), (5, 1), (5, 2)]


def test_a_wrong_frame_is_a_wrong_call(stand_in):
    with pytest.raises(UsageError, match="H×W×3"):
        list(stand_in("drops").stream([np.zeros((8, 8), np.uint8)]))
