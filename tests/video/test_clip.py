"""From file to file, and from pipe to pipe."""

import io
import threading

import av
import numpy as np
import pytest

from unrain.errors import UnrainError, UsageError
from unrain.media.video.settings import Encoding, Part
from unrain.restore.regions import Regions
from unrain.restore.result import Spell
from unrain.video.clip import restore_video

from ..media.video.clips import frames, make_clip, payloads, rgb, scene

CHANGE = np.float32([-0.15, -0.1, 0.05])


def in_the_corner(picture):
    correction = np.zeros(picture.shape, np.float32)
    correction[: len(picture) // 2, : picture.shape[1] // 2] = CHANGE
    return correction


@pytest.fixture
def wet(stand_in, monkeypatch):
    """Its change lands as it is: other frames do not see behind this make-believe water."""
    monkeypatch.setattr("unrain.video.drops.fused", lambda around, _: around.now.restored.frame)
    return stand_in("drops", 1.0, in_the_corner)


@pytest.fixture
def dry(stand_in):
    return stand_in("drops", 0.0)


def assert_corner_corrected(source, output, strength=1.0, camera=0):
    for before, after in zip(frames(source, camera), frames(output, camera), strict=True):
        change = rgb(after) - rgb(before)
        rows, columns = before.height // 2, before.width // 2
        corner = change[: rows - 3, : columns - 3].mean((0, 1))
        np.testing.assert_allclose(corner, strength * CHANGE, atol=0.012)
        assert np.abs(change[rows + 4 :]).mean() < 0.006


def test_a_wet_clip_keeps_its_times_and_sound_and_says_what_was_done(tmp_path, wet):
    source = make_clip(tmp_path / "a.mp4", times=[0, 40, 80, 200, 240], sound="aac")
    output, calls = tmp_path / "out" / "a.mp4", []
    result = restore_video(source, output, wet, progress=lambda *call: calls.append(call))
    assert (result.found, result.notes, result.chances) == (("drops",), (), {"drops": 1.0})
    assert result.spells == (Spell("drops", 0, pytest.approx(0.28, abs=0.03)),)
    assert result.change == pytest.approx(0.098 * 219 / 255 / 4, rel=0.1)
    assert calls == [(done, 5) for done in range(1, 6)]
    assert [f.time for f in frames(output)] == [f.time for f in frames(source)]
    assert payloads(output, "audio") == payloads(source, "audio") != []
    assert_corner_corrected(source, output)


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "size", "tags"),
    [
        ("a.mp4", "libx264", "yuv420p", (64, 48), {"colorspace": 1, "color_range": 1}),
        ("a.mp4", "libx264", "yuv420p", (64, 48), {"colorspace": 5, "color_range": 2}),
        ("a.mp4", "libx264", "yuv444p", (65, 47), {}),
        ("a.mov", "libx265", "yuv420p10le", (64, 48), {"colorspace": 9, "color_trc": 18}),
        ("a.mov", "prores_ks", "yuv422p10le", (64, 48), {"colorspace": 1}),
        ("a.avi", "mjpeg", "yuvj422p", (64, 48), {}),
        ("a.mkv", "ffv1", "yuv420p16le", (65, 47), {}),
        ("a.mkv", "ffv1", "yuva420p", (64, 48), {}),
        ("a.mov", "png", "rgb24", (64, 48), {}),
    ],
)
def test_the_correction_lands_in_any_pixels(tmp_path, wet, name, codec, pixels, size, tags):
    source = make_clip(tmp_path / name, codec, pixels, size, [0, 40, 80], tags=tags)
    output = source.with_stem("out")
    restore_video(source, output, wet, strength=0.5)
    assert np.abs(wet.seen[0] / 255 - rgb(frames(source)[0])).mean() < 0.006
    assert_corner_corrected(source, output, strength=0.5)


@pytest.mark.parametrize("kind", ["drops", "streaks"])
@pytest.mark.parametrize(
    ("size", "pixels"), [((1, 1), "gray"), ((3, 40), "yuv444p12le"), ((700, 2), "gray16le")]
)
def test_any_size_survives(tmp_path, stand_in, kind, size, pixels):
    source = make_clip(tmp_path / "a.mkv", "ffv1", pixels, size, options={"level": "1"})
    restore_video(source, tmp_path / "out.mkv", stand_in(kind))
    for before, after in zip(frames(source), frames(tmp_path / "out.mkv"), strict=True):
        assert np.abs(rgb(after) - rgb(before)).mean() < 0.01


def test_a_lossless_clip_is_exact_where_there_was_no_rain_and_where_it_is_kept(tmp_path, wet):
    source = make_clip(tmp_path / "a.mkv", "ffv1")
    restore_video(source, tmp_path / "out.mkv", wet, regions=Regions.of(keep=(0, 0, 11, 48)))
    for before, after in zip(frames(source), frames(tmp_path / "out.mkv"), strict=True):
        np.testing.assert_array_equal(rgb(after)[32:], rgb(before)[32:])
        np.testing.assert_array_equal(rgb(after)[:, :11], rgb(before)[:, :11])
        np.testing.assert_allclose((rgb(after) - rgb(before))[8, 24], CHANGE, atol=0.015)


@pytest.mark.parametrize(
    ("degrees", "mirror"), [(90, False), (-90, False), (180, False), (0, True)]
)
def test_the_network_sees_a_turned_clip_upright(tmp_path, wet, degrees, mirror):
    def turn(output, video):
        video.set_display_rotation(degrees, hflip=mirror)

    def shown(frame):
        return np.rot90(rgb(frame), degrees // 90)[:, :: -1 if mirror else 1]

    source = make_clip(tmp_path / "a.mp4", prepare=turn)
    restore_video(source, tmp_path / "out.mp4", wet)
    before, after = frames(source)[0], frames(tmp_path / "out.mp4")[0]
    assert np.abs(wet.seen[0] / 255 - shown(before)).mean() < 0.006
    change = (shown(after) - shown(before))[:16, :16].mean((0, 1))
    np.testing.assert_allclose(change, CHANGE, atol=0.01)


def test_both_cameras_of_a_dashcam_are_restored(tmp_path, wet):
    def add_rear(output, video):
        rear = output.add_stream("libx264", 25, width=48, height=32)
        pictures = [av.VideoFrame.from_ndarray(scene(n, 48, 32), "rgb24") for n in range(5)]
        return [p for picture in (*pictures, None) for p in rear.encode(picture)]

    source = make_clip(tmp_path / "a.mp4", prepare=add_rear)
    restore_video(source, tmp_path / "out.mp4", wet)
    for camera in (0, 1):
        assert_corner_corrected(source, tmp_path / "out.mp4", camera=camera)


def test_a_dry_clip_is_copied_and_so_is_one_at_no_strength(tmp_path, dry, wet):
    source, output = make_clip(tmp_path / "a.mp4", sound="aac"), tmp_path / "out.mp4"
    for model, strength, found in ((dry, 1, ()), (wet, 0, ("drops",))):
        assert restore_video(source, output, model, strength=strength).found == found
        assert output.read_bytes() == source.read_bytes()


def test_rain_that_begins_late_leaves_the_opening_as_it_was(tmp_path, stand_in):
    source, looks = make_clip(tmp_path / "a.mkv", "ffv1", times=range(0, 2400, 40)), []
    model = stand_in("drops", lambda _: looks.append(1) or float(len(looks) > 3), in_the_corner)
    model.sensitivity, calls = 0.01, []
    result = restore_video(
        source, tmp_path / "out.mkv", model, progress=lambda n, _: calls.append(n)
    )
    pairs = zip(frames(source), frames(tmp_path / "out.mkv"), strict=True)
    same = [np.array_equal(rgb(before), rgb(after)) for before, after in pairs]
    assert all(same[:20]) and not any(same[40:])
    assert result.spells == (Spell("drops", pytest.approx(same.count(True) / 25), 2.4),)
    assert calls == sorted(calls) and calls[-1] == 60


def test_a_part_in_another_codec(tmp_path, wet):
    source, output = make_clip(tmp_path / "a.mp4"), tmp_path / "out.mkv"
    restore_video(source, output, wet, part=Part(0.2, 0.2), encoding=Encoding("ffv1"))
    assert len(frames(output)) == 5
    change = rgb(frames(output)[0]) - rgb(frames(source)[5])
    np.testing.assert_allclose(change[:20, :28].mean((0, 1)), CHANGE, atol=0.01)


def test_a_pipe_gives_what_a_file_gives(tmp_path, wet):
    source, sink = make_clip(tmp_path / "a.ts"), io.BytesIO()
    restore_video(io.BytesIO(source.read_bytes()), sink, wet)
    (tmp_path / "out.ts").write_bytes(sink.getvalue())
    assert_corner_corrected(source, tmp_path / "out.ts")


def test_a_pipe_is_written_long_before_it_ends(tmp_path, wet):
    source = make_clip(tmp_path / "a.nut", "rawvideo", times=range(0, 8000, 40))
    feed, taken = io.BytesIO(source.read_bytes()), []
    restore_video(feed, io.BytesIO(), wet, progress=lambda *_: taken.append(feed.tell()))
    frame_bytes = source.stat().st_size / 200
    assert max(read / frame_bytes - done for done, read in enumerate(taken)) < 75


def test_damage_is_told(tmp_path, dry):
    source = make_clip(tmp_path / "a.mkv", "ffv1")
    source.write_bytes(source.read_bytes()[: source.stat().st_size * 2 // 3])
    assert "cut off" in " ".join(restore_video(source, tmp_path / "out.mkv", dry).notes)


@pytest.mark.parametrize("weather", ["dry", "wet"])
def test_mask_and_comparison(tmp_path, request, weather):
    source = make_clip(tmp_path / "a.mp4", sound="aac")
    output, mask, compare = (tmp_path / name for name in ("out.mp4", "mask.mkv", "compare.mp4"))
    restore_video(source, output, request.getfixturevalue(weather), mask=mask, compare=compare)
    clips = [frames(path) for path in (source, output, mask, compare)]
    for before, after, where, both in zip(*clips, strict=True):
        assert where.time == both.time == before.time
        assert (rgb(where)[:20, :28].mean() > 0.2) == (weather == "wet")
        assert rgb(where)[32:].mean() < 0.01
        assert np.abs(rgb(both) - np.hstack([rgb(before), rgb(after)])).mean() < 0.012


def test_wrong_calls(tmp_path, wet):
    source = make_clip(tmp_path / "a.mp4")
    with pytest.raises(UsageError, match=r"out\.jpg"):
        restore_video(source, tmp_path / "out.jpg", wet)
    with pytest.raises(UsageError, match="outside 64×48"):
        restore_video(source, tmp_path / "out.mp4", wet, regions=Regions.of((60, 0, 9, 9)))


def test_an_unwritable_folder_is_named(tmp_path, wet):
    source = make_clip(tmp_path / "a.mp4")
    with pytest.raises(UnrainError, match=r"out\.mp4: cannot be written"):
        restore_video(source, source / "out.mp4", wet)


@pytest.mark.parametrize("weather", ["dry", "wet"])
def test_a_full_disk_leaves_nothing(tmp_path, request, weather):
    resource = pytest.importorskip("resource")
    source, model = make_clip(tmp_path / "a.mp4"), request.getfixturevalue(weather)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(UnrainError, match=r"out\.mp4: cannot be written \(File too large"):
            restore_video(source, tmp_path / "out.mp4", model)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("where", ["progress", "network"])
def test_an_interruption_leaves_the_earlier_output_and_nothing_else(tmp_path, stand_in, where):
    def interrupt(*_):
        raise KeyboardInterrupt

    source, output = make_clip(tmp_path / "a.mp4", times=range(0, 3200, 40)), tmp_path / "out.mp4"
    output.write_bytes(b"earlier")
    model = stand_in("drops", 1.0, interrupt if where == "network" else in_the_corner)
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        restore_video(source, output, model, mask=tmp_path / "m.mp4", progress=interrupt)
    assert set(tmp_path.iterdir()) == {source, output}
    assert output.read_bytes() == b"earlier"
    assert threading.active_count() == threads
