"""From a car, the sky and the lane lines stand still, and so do the cars ahead."""

import cv2
import numpy as np
import pytest
from skimage import data

from unrain.video.motion import is_a_turn

HEIGHT, WIDTH, HORIZON = 216, 384, 100
Y, X = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)
IN_THE_SKY, ON_THE_LINE, AMONG_CARS = (90, 40), (242, 150), (192, 102)


def drive(count=24):
    """A plain road with a line and markers between gravel verges, under a plain sky."""
    ahead = 100 / np.maximum(Y - HORIZON, 1)
    aside = (X - WIDTH / 2) * ahead / 100
    frames = []
    for number in range(count):
        way = ahead + 0.07 * number
        verge = cv2.remap(data.gravel(), 60 * aside % 512, 60 * way % 512, cv2.INTER_LINEAR)
        ground = np.where(np.abs(aside) < 1.3, 80, cv2.blur(verge, (2, 2)))
        marker = (np.abs(aside + 0.5) < 0.03) & (way % 0.84 < 0.2)
        ground = np.where((np.abs(aside - 1) < 0.05) | marker, 220, ground)
        frame = np.where(Y > HORIZON + 8, ground, 150 + Y / 3)
        frames.append(np.dstack([np.uint8(frame)] * 3))
    return frames


def cover(centre, radius=12):
    return np.float32((radius - np.hypot(X - centre[0], (Y - centre[1]) / 1.1)) / 3).clip(0, 1)


def wetted(frames, share, glow=14):
    views = (cv2.add(cv2.GaussianBlur(frame, (0, 0), 12), (glow,) * 3) for frame in frames)
    pairs = zip(views, frames, strict=True)
    return np.array([cv2.blendLinear(view, frame, share, 1 - share) for view, frame in pairs])


def gap(frames, others, where):
    return np.abs(np.float32(frames) - others)[:, where]


@pytest.fixture
def restore(stand_in):
    """The network removes a fixed glow from these places, and sees nothing else."""

    def restored(frames, glow=0 * X):
        model = stand_in("drops", network=lambda rgb: np.dstack([-glow / 255] * 3))
        return np.array(list(model.stream(frames)))

    return restored


@pytest.mark.parametrize("place", [IN_THE_SKY, ON_THE_LINE], ids=["sky", "lane line"])
def test_where_no_frame_sees_behind_a_drop_the_clip_is_as_good_as_its_stills(restore, place):
    clean, drop = drive(), cover(place)
    wet = wetted(clean, drop)
    stills = wet - 14 * drop[..., None]
    left = gap(restore(wet, 14 * drop), clean, drop > 0).mean()
    assert left < gap(stills, clean, drop > 0).mean() + 0.5


@pytest.mark.parametrize("dry_frames", [0, 4])
def test_a_post_that_has_passed_is_not_pasted_into_the_sky(restore, dry_frames):
    clean, drop = drive(), cover(IN_THE_SKY)
    for number, frame in enumerate(clean):
        frame[10:HORIZON, 88 - 3 * number : 91 - 3 * number] = 40
    wet = [*clean[:dry_frames], *wetted(clean[dry_frames:], drop)]
    darkest = np.array([cv2.erode(frame, np.ones((5, 5))) for frame in wet], int)
    assert (restore(wet, 14 * drop) - darkest)[:, :HORIZON].min() > -20


def test_markers_and_verges_away_from_the_drops_are_untouched(restore):
    drops = cover(IN_THE_SKY) + cover(ON_THE_LINE)
    wet, near = wetted(drive(), drops), cover(IN_THE_SKY, 24) + cover(ON_THE_LINE, 24)
    assert gap(restore(wet, 14 * drops), wet, near == 0).max() == 0


@pytest.mark.parametrize("softness", [0.5, 3])
@pytest.mark.parametrize(
    "colour", [(255, 255, 255), (60, 60, 60), (220, 140, 90)], ids=["sun", "ball", "balloon"]
)
def test_a_round_thing_in_the_sky_is_no_drop(restore, colour, softness):
    share = cv2.GaussianBlur(np.float32(cover(IN_THE_SKY) > 0), (0, 0), softness)
    frames = [
        cv2.blendLinear(np.full_like(frame, colour), frame, share, 1 - share) for frame in drive()
    ]
    assert gap(restore(frames), frames, share > 0).max() == 0


def test_a_bird_that_shows_through_a_drop_stays(restore):
    wet = wetted(drive(), cover(IN_THE_SKY))
    for number, frame in enumerate(wet):
        cv2.circle(frame, (54 + 3 * number, 40), 2, (30, 30, 30), -1)
    assert restore(wet)[12, 40, 90].max() < 45


def test_brake_lights_that_sit_still_ahead_and_blink_stay(restore):
    drop = cover(AMONG_CARS)
    wet = wetted(drive(), drop)
    for frame in (*wet[6:9], *wet[15:18]):
        frame[100:105, 199:205] = 255, 40, 30
    lit = restore(wet, 14 * drop)[[6, 7, 8, 15, 16, 17], 101:104, 200:204]
    assert lit[..., 0].mean() > 0.9 * 255 and lit[..., 1].max() < 80


def test_a_wide_lens_that_turns_is_told_from_a_road_that_rushes_by():
    lens = np.array([[280, 0, WIDTH / 2], [0, 280, HEIGHT / 2], [0, 0, 1]])
    turned = cv2.Rodrigues(np.array([0.01, 0.06, 0.01]))[0]
    driven = np.eye(3) - np.outer([0, 0, 0.3], [0, 1, 0])
    motions = (lens @ each @ np.linalg.inv(lens) for each in (turned, driven))
    assert [is_a_turn(each, (HEIGHT, WIDTH)) for each in motions] == [True, False]
