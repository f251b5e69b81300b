"""Other frames show what is behind drops on the glass, and never hide what is really there."""

import itertools

import cv2
import numpy as np
import pytest

CENTRES = [(60, 50), (130, 110), (200, 60), (80, 150)]
Y, X = np.mgrid[:192, :256]
DISTANCE = np.min([np.hypot(X - x, Y - y) for x, y in CENTRES], axis=0)
COVER = np.float32((15 - DISTANCE) / 4).clip(0, 1)
WET = COVER > 0.5


def behind_glass(frame):
    blurred = cv2.add(cv2.GaussianBlur(frame, (0, 0), 7), (25, 25, 25))
    return cv2.blendLinear(blurred, frame, COVER, 1 - COVER)


def error(frames, clean, where=WET):
    return np.square(np.float32(frames) - clean)[:, where].mean()


@pytest.fixture(scope="module")
def model(stand_in):
    return stand_in("drops", network="drops")


def restore(model, frames):
    return np.array(list(model.stream(frames)))


def as_stills(model, frames):
    return [frame + 255 * model.correction(frame, ["drops"]) for frame in frames]


def test_a_panning_camera_sees_behind_its_drops(pan, model):
    clean = pan(24, 4)
    wet = list(map(behind_glass, clean))
    stills = error(as_stills(model, wet[::4]), clean[::4])
    assert error(restore(model, wet), clean) < stills / 6


def test_a_ball_a_followed_car_and_a_stamp_outlast_the_pan(pan, model):
    wet, real = list(map(behind_glass, pan(20, 4))), np.zeros((20, 192, 256), np.uint8)
    for number, frame in enumerate(wet):
        for picture, ball, car in ((frame, (255, 255, 255), (20, 40, 160)), (real[number], 1, 1)):
            cv2.circle(picture, (26 * number - 104, 122), 8, ball, -1)
            cv2.rectangle(picture, (180, 140), (235, 165), car, -1)
        ink = np.zeros(frame.shape[:2], np.uint8)
        cv2.putText(ink, f"07:3{number // 5}", (35, 45), cv2.FONT_HERSHEY_SIMPLEX, 0.55, 255)
        frame[ink > 127], real[number, ink > 127] = 255, 1
    restored, stills = restore(model, wet), np.array(as_stills(model, wet))
    for frame, still, seen, where in zip(restored, stills, wet, real > 0, strict=True):
        harm, networks_harm = (np.abs(np.float32(f) - seen)[where] for f in (frame, still))
        assert (harm > 60).mean() <= (networks_harm > 40).mean() + 0.01


def test_a_fixed_camera_remembers_its_background_in_changing_light(pan, model):
    clean = [np.uint8(frame * (1 - number / 200)) for number, frame in enumerate(pan(60, 0))]
    wet = clean[:4] + list(map(behind_glass, clean[4:]))
    stills = error(as_stills(model, wet[-1:]), clean[-1:])
    assert error(restore(model, wet)[-10:], clean[-10:]) < stills / 10


@pytest.mark.parametrize("shake", [0.3, 1])
def test_a_fixed_camera_that_shakes_remembers_its_background(pan, model, shake):
    moves = np.random.default_rng(0).normal(0, shake, (24, 2))
    clean = [
        cv2.warpAffine(frame, np.c_[np.eye(2), move], (256, 192), None, 2, cv2.BORDER_REFLECT)
        for frame, move in zip(pan(24, 0), moves, strict=True)
    ]
    wet = clean[:4] + list(map(behind_glass, clean[4:]))
    stills = error(as_stills(model, wet[-2:]), clean[-2:])
    assert error(restore(model, wet)[-8:], clean[-8:]) < stills / 10


@pytest.mark.parametrize("speed", [6, 1000], ids=["walks in", "is suddenly there"])
@pytest.mark.parametrize("size", [(26, 60), (10, 18)], ids=["near", "far"])
@pytest.mark.parametrize("stop", [(142, 100), (150, 30)], ids=["at a drop", "in the clear"])
def test_someone_who_has_since_come_is_not_painted_out(pan, model, speed, size, stop):
    scene = pan(26, 0)
    for number, frame in enumerate(scene[8:]):
        left = max(230 - speed * (number + 1), stop[0])
        frame[stop[1] : stop[1] + size[1], left : left + size[0]] = 20, 50, 170
    wet = scene[:3] + list(map(behind_glass, scene[3:]))
    person = (scene[-1] == (20, 50, 170)).all(2) & ~WET
    restored = restore(model, wet)[-2:]
    assert (
        error(restored, scene[-2:], person)
        < 1.2 * error(as_stills(model, wet[-2:]), scene[-2:], person) + 30
    )
    elsewhere = WET & (X < 100)
    assert error(restored, scene[-2:], elsewhere) < error(wet[-2:], scene[-2:], elsewhere) / 20


def test_a_lamp_that_comes_on_stays_on(pan, stand_in):
    glow = 255 * np.exp(-(np.hypot(X - 150, Y - 150) ** 2) / 200)[..., None]
    night = [frame // 3 for frame in pan(12, 0)]
    lit = night[:4] + [np.uint8((frame + 2 * glow).clip(0, 255)) for frame in night[4:]]
    assert restore(stand_in("drops"), lit)[4:, 147:153, 147:153].min() > 250


def test_a_wiper_stays_and_the_drops_that_it_took_leave_no_ghost(pan, model):
    clean = pan(16, 0)
    wet = clean[:3] + list(map(behind_glass, clean[3:9])) + [frame.copy() for frame in clean[9:]]
    wet[9][:, 120:140] = 10
    restored = restore(model, wet)
    assert restored[9, :, 122:138].mean() < 16
    assert error(restored[10:], clean[10:]) < error(as_stills(model, clean[:1]), clean[:1]) + 5


def test_a_sign_that_the_network_takes_for_a_drop_is_given_back(pan, stand_in):
    def erase_drops_and_green(rgb):
        green = np.int16(rgb[..., 1]) - rgb[..., 0] > 100
        return np.dstack([-0.1 * COVER - 0.3 * green] * 3)

    wet = list(map(behind_glass, pan(12, 4)))
    for number, frame in enumerate(wet):
        frame[170:180, 220 - 4 * number : 230 - 4 * number] = 20, 220, 20
    restored = restore(stand_in("drops", network=erase_drops_and_green), wet)
    assert np.abs(np.int16(restored[6]) - wet[6])[170:180, 196:206].max() < 5


def test_the_network_rests_while_nothing_changes(pan, stand_in):
    model = stand_in("drops")
    restore(model, pan(20, 0))
    assert len(model.seen) == 1


def pale(rgb):
    return -0.3 * (rgb > 150)


def test_a_large_clip_asks_the_network_less_often_while_no_drops_land(pan, stand_in):
    def keys(lands):
        frames = [cv2.resize(frame // 2, (1280, 600)) for frame in pan(13, 1)]
        for number, frame in enumerate(frames):
            cv2.circle(frame, (150 + 250 * (number // 3) * lands, 300), 100, (200,) * 3, -1)
        model = stand_in("drops", network=pale)
        assert restore(model, frames)[::3].max() < 150
        return len(model.seen)

    assert keys(lands=False) < keys(lands=True)


@pytest.mark.parametrize("size", [(256, 192), (1280, 720)])
def test_trembling_drops_are_corrected_steadily_at_any_size(stand_in, size):
    """The network's strength wavers, and it does not see every frame."""
    wavering, wet = itertools.cycle([1, 0.9]), np.full((10, *size[::-1], 3), 100, np.uint8)
    for number, frame in enumerate(wet):
        for x, y in np.int32(np.multiply(CENTRES, size[0] / 256)).tolist():
            cv2.circle(frame, (x + number % 2, y), size[0] // 50, (176,) * 3, -1)
    model = stand_in("drops", network=lambda rgb: (100 - np.float32(rgb)) / 255 * next(wavering))
    restored = np.float32(restore(model, wet))
    amounts = np.abs(restored - wet).mean((1, 2, 3))
    assert np.abs(np.diff(amounts)).mean() < 0.07 * amounts.mean()  # as stills, it is 0.105
    assert np.abs(restored - 100).max() < 25


def test_a_drop_that_is_wiped_between_key_frames_leaves_no_negative(pan, stand_in):
    frames = [np.full((720, 1280, 3), 100, np.uint8) for _ in range(3)]
    cv2.circle(frames[0], (300, 300), 40, (176,) * 3, -1)
    model = stand_in("drops", network=pale)
    assert np.abs(np.int16(restore(model, frames))[1:] - 100).max() <= 2
    assert len(model.seen) == 1


def test_a_stamp_is_not_copied_under_the_drops_beside_it(pan, model):
    wet = [behind_glass(frame // 2) for frame in pan(14, 4)]
    for frame in wet:
        cv2.putText(frame, "07:30:15", (82, 56), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255,) * 3)
    assert restore(model, wet)[:, 35:65, :76].max() < 170


def test_a_fixed_camera_that_began_wet_does_not_paste_its_first_drops(stand_in, pan):
    frames = [frame // 2 for frame in pan(10, 0)]
    for number, frame in enumerate(frames):
        for x, y in CENTRES:  # dark ones at first, and then pale ones in their places
            cv2.circle(frame, (x, y), 12, (5, 5, 5) if number < 4 else (176,) * 3, -1)
    model = stand_in(
        "drops", network=lambda rgb: np.dstack([COVER] * 3) * (100 - np.float32(rgb)) / 255
    )
    assert restore(model, frames)[6:, DISTANCE < 9].min() > 80


def test_what_has_left_the_dry_view_is_not_put_back(pan, stand_in):
    frames = [frame // 2 + 40 for frame in pan(8, 0)]
    for number, frame in enumerate(frames):
        frame[:80, :120] = 160
        if number < 3:
            cv2.circle(frame, (60, 40), 6, (30, 30, 30), -1)
    assert restore(stand_in("drops"), frames)[3:, :78, :118].min() > 155


@pytest.mark.parametrize("colour", [(235, 235, 235), (200, 30, 30)], ids=["white", "red"])
def test_a_plain_van_that_the_camera_follows_is_not_seen_through(pan, stand_in, colour):
    wet = [behind_glass(frame // 2) for frame in pan(20, 5)]
    for frame in wet:
        frame[125:175, 150:240] = colour
    restored = restore(stand_in("drops"), wet)
    assert np.abs(np.int16(restored) - wet)[:, 127:173, 152:238].max() < 10
