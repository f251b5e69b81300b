"""Containers, codecs and sound tracks through `unrain remove`, stream by stream.

The `ffmpeg` and `ffprobe` programs write and read them, so no code of ours is the judge.
"""

import json
import os
import shlex
import subprocess
from collections import defaultdict

import numpy as np
import pytest

STREAKS = [f"drawbox={7 + 9 * n}:38:1:22:white:enable='eq(n,{n})'" for n in range(6)]
SOURCES = f'-f lavfi -i "testsrc2=s=64x64:r=10:d=0.6,{",".join(STREAKS)}" '
SOURCES += "-f lavfi -i anoisesrc=r=44100:a=0.3:seed=1:d=0.6"
SUBTITLE = "WEBVTT\n\n00:00.100 --> 00:00.400\nrain\n"
SAME = "codec_type codec_name pix_fmt width height color_range color_space sample_rate channels"
H264, LOSSLESS = "libx264 -pix_fmt yuv420p", True

MATRIX = [  # the suffix, the video's encoder and options, the other tracks' encoders, lossless
    (".mp4", H264, "aac ac3 eac3 libmp3lame alac libopus mov_text", False),
    (".mp4", "libx265 -x265-params log-level=none -pix_fmt yuv420p10le", "aac", False),
    (".mp4", "libvpx-vp9 -pix_fmt yuv420p -strict -2", "flac", False),
    (".mp4", "libx264rgb -crf 0", "", LOSSLESS),
    (".mov", H264, "aac ac3 eac3 pcm_s24be pcm_mulaw adpcm_ima_qt mov_text", False),
    (".mov", "prores_ks -pix_fmt yuv422p10le", "pcm_s16le", False),
    (".mov", "png -pix_fmt rgb24", "", LOSSLESS),
    (".mov", "qtrle -pix_fmt argb", "", LOSSLESS),
    (".mov", "rawvideo -pix_fmt rgb24", "", LOSSLESS),
    (".3gp", H264, "aac", False),
    (".mkv", H264, "aac eac3 dca truehd libvorbis flac wavpack wmav2 pcm_alaw webvtt ass", False),
    (".mkv", "ffv1 -pix_fmt bgr0", "flac", LOSSLESS),
    (".mkv", "ffv1 -pix_fmt gbrp12le", "", LOSSLESS),
    (".mkv", "libx264 -qp 0 -pix_fmt yuv420p", "", LOSSLESS),
    (".webm", "libvpx-vp9 -pix_fmt yuv420p", "libopus libvorbis webvtt", False),
    (".avi", "mjpeg -pix_fmt yuvj422p", "pcm_u8 libmp3lame ac3 adpcm_ima_wav adpcm_ms", False),
    (".avi", "rawvideo -pix_fmt bgr24", "", LOSSLESS),
    (".avi", "utvideo -pix_fmt gbrp", "", LOSSLESS),
    (".ts", H264, "aac mp2 libmp3lame ac3 eac3 libopus", False),
    (".m2ts", H264, "ac3 dca", False),
    (".mpg", "mpeg2video -r 25", "mp2 ac3", False),
    (".flv", H264, "libmp3lame", False),
    (".flv", H264, "pcm_s16le", False),
    (".wmv", "wmv2", "wmav2", False),
    (".nut", "rawvideo -pix_fmt rgb24", "pcm_s16le", LOSSLESS),
    (".y4m", "wrapped_avframe -pix_fmt yuv422p10le -strict -1", "", LOSSLESS),
]


@pytest.fixture
def run(program):
    return lambda name, arguments: subprocess.check_output(
        [program(name), "-v", "error", *shlex.split(arguments)]
    )


@pytest.fixture
def make(run, cli, tmp_path):
    def made(name, video, others):
        (tmp_path / "a.vtt").write_text(SUBTITLE)
        tracks = f"-map 0 -c:0 {video}"
        for index, codec in enumerate(others.split(), 1):
            is_text = codec in ("mov_text", "webvtt", "ass")
            tracks += f" -map {2 if is_text else 1} -c:{index} {codec}"
        run("ffmpeg", f"{SOURCES} -i a.vtt {tracks} -ac 2 -strict:a experimental {name}")
        return name

    return made


def streams(run, name):
    """What ffprobe says of each stream, with the time and the checksum of each packet."""
    options = "-fflags +genpts -of json -show_streams -show_packets -show_data_hash md5"
    probed, packets = json.loads(run("ffprobe", f"{options} {name}")), defaultdict(list)
    for packet in probed["packets"]:
        time = float(packet.get("pts_time", packet.get("dts_time", "nan")))
        packets[packet["stream_index"]].append((time, packet["data_hash"]))
    return [
        ({key: stream.get(key) for key in SAME.split()}, packets[stream["index"]])
        for stream in probed["streams"]
    ]


def pictures(run, name):
    raw = run("ffmpeg", f"-i {name} -map 0:v -fps_mode passthrough -f rawvideo -pix_fmt rgb48le -")
    return np.frombuffer(raw, "<u2").reshape(-1, 64, 64, 3) / 257


@pytest.mark.parametrize(("suffix", "video", "others", "lossless"), MATRIX)
def test_the_same_container_keeps_every_stream(cli, run, make, suffix, video, others, lossless):
    source, output = make(f"a{suffix}", video, others), f"b{suffix}"
    result = cli("remove", source, "-o", output, "--model", "streaks", "--keep", "0,0,64,32")
    assert result.code == 0 and "track" not in result.err and "damaged" not in result.err
    before, after = streams(run, source), streams(run, output)
    assert len(before) == 1 + len(others.split())
    for (old, old_packets), (new, new_packets) in zip(before, after, strict=True):
        stated = {key: value for key, value in old.items() if value is not None}
        assert stated.items() <= new.items()
        times = [sorted(time for time, _ in packets) for packets in (old_packets, new_packets)]
        if old["codec_type"] != "video":
            assert [body for _, body in new_packets] == [body for _, body in old_packets] != []
        np.testing.assert_allclose(times[1], times[0], atol=0.002, err_msg=old["codec_name"])
    old, new = pictures(run, source), pictures(run, output)
    assert np.abs(new - old)[:, :32].mean() <= (0 if lossless else 3)
    assert (new != old)[:, 32:].any()  # so it was restored, not copied


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".ts"])
@pytest.mark.parametrize("old", [".mp4", ".mkv", ".ts"])
def test_another_container_takes_sound_as_it_is_or_names_it(cli, run, make, old, suffix):
    source, output = make(f"a{old}", H264, "aac ac3 eac3 libmp3lame libopus"), f"b{suffix}"
    result = cli("remove", source, "-o", output, "--model", "drops")
    kinds = [[stream["codec_name"] for stream, _ in streams(run, n)] for n in (source, output)]
    if suffix == ".mov":
        assert "is converted to aac" in result.err
        kinds[0][-1] = "aac"
    assert result.code == 0 and kinds[1] == kinds[0]


def test_ten_bit_vp9_becomes_av1_and_says_so(cli, run, make):
    source = make("a.mp4", "libvpx-vp9 -pix_fmt yuv420p10le", "")
    assert "now av1" in cli("remove", source, "-o", "b.mp4", "--model", "drops").err
    [(video, _)] = streams(run, "b.mp4")
    assert (video["codec_name"], video["pix_fmt"]) == ("av1", "yuv420p10le")


@pytest.mark.skipif(not hasattr(os, "sched_getscheduler"), reason="has no such scheduler")
def test_writing_av1_leaves_the_caller_its_priority(cli, make):
    """Only root can be given real time."""
    source, before = make("a.mp4", H264, ""), os.sched_getscheduler(0)
    assert cli("remove", source, "-o", "b.mp4", "--model", "drops", "--codec", "av1").code == 0
    assert os.sched_getscheduler(0) == before
