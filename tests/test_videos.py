"""Video files and pipes: their times, their tracks and their damage."""

import os
import subprocess
import threading

import av
import numpy as np
import pytest
from helpers import (
    COMMAND,
    cli,
    line_count,
    read_jsonl,
    read_video,
    running,
    segment,
    wait_until,
    write_video,
)
from hypothesis import given
from hypothesis import strategies as st

from streamseg import StreamsegError
from streamseg.base.damage import Damaged
from streamseg.sources.decoder import Decoder
from streamseg.sources.nal_units import FrameNumbers
from streamseg.sources.video_file import VideoFile

CODECS = {
    "h264": ("libx264", {"x264-params": "keyint=24:scenecut=0:bframes=0:cqm=jvt"}),
    "h264 with B-frames": ("libx264", {"x264-params": "keyint=24:scenecut=0:bframes=3:b-adapt=0"}),
    "hevc": ("libx265", {"x265-params": "keyint=24:scenecut=0:bframes=0:log-level=0"}),
    "hevc with B-frames": ("libx265", {"x265-params": "keyint=24:scenecut=0:log-level=0"}),
    "mpeg2": ("mpeg2video", {"g": "24", "bf": "2"}),
}


def encoded(path, frames, kind="h264", **options):
    codec, settings = CODECS[kind]

    def prepare(stream):
        stream.codec_context.options = dict(settings)

    return write_video(path, frames, codec, prepare=prepare, **options)


def read(path):
    """The sound frames, how many others there were, and the error."""
    video, seen, error = VideoFile(path, 30), [], ""
    try:
        seen.extend(video)
    except StreamsegError as caught:
        error = str(caught)
    video.close()
    sound = [frame for frame in seen if not isinstance(frame, Damaged)]
    return sound, sum(frame.frames for frame in seen if isinstance(frame, Damaged)), error


@pytest.mark.parametrize("name", ["a.avi", "a.mkv", "a.mp4", "a.ts", "a.asf"])
def test_b_frames_keep_their_times(tmp_path, frames, name):
    sound, damaged, error = read(encoded(tmp_path / name, frames * 2, "h264 with B-frames"))
    assert [frame.time for frame in sound] == pytest.approx(np.arange(48) / 30, abs=0.002)
    assert not damaged and not error


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.mp4"])
def test_honest_gaps_are_no_damage(tmp_path, frames, name):
    times = [n / 25 + 7 * (n > 5) + 40 * (n > 14) for n in range(24)]
    sound, damaged, error = read(encoded(tmp_path / name, frames, times=times))
    assert [frame.time for frame in sound] == pytest.approx(times, abs=0.002)
    assert not damaged and not error


@pytest.mark.parametrize("default", [True, False])
def test_a_still_track_does_not_hide_the_video(tmp_path, frames, default):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        still, moving = (container.add_stream("mpeg4", 25, width=200, height=120) for _ in "ab")
        if default:
            moving.disposition = av.stream.Disposition.default
        for stream, images in ((still, frames[:1]), (moving, frames)):
            for image in images:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
            container.mux(stream.encode(None))
    assert len(read(tmp_path / "a.mkv")[0]) == 24


@pytest.mark.parametrize("kind", CODECS)
def test_a_hole_is_reported_and_no_frame_near_it_is_wrong(tmp_path, frames, kind):
    path = encoded(tmp_path / "a.ts", (frames + frames[::-1]) * 2, kind)
    whole, (clean, _, error) = path.read_bytes(), read(path)
    assert len(clean) == 96 and not error
    truth, rng = {round(30 * frame.time): frame.image for frame in clean}, np.random.default_rng(0)
    for _ in range(12):
        start = int(rng.uniform(0.3, 0.55) * len(whole)) // 188 * 188
        path.write_bytes(whole[:start] + whole[start + 188 * int(rng.integers(4, 15)) :])
        sound, damaged, error = read(path)
        assert "missing" in error and len(sound) + damaged == pytest.approx(96, abs=4)
        assert all(np.array_equal(f.image, truth[round(30 * f.time)]) for f in sound)
        assert sound[-1].time == clean[-1].time


@pytest.mark.parametrize("kind", CODECS)
def test_recordings_that_were_joined_are_sound(tmp_path, frames, kind):
    path = encoded(tmp_path / "a.ts", frames[:19], kind)
    path.write_bytes(path.read_bytes() * 3)
    sound, damaged, error = read(path)
    assert (len(sound), damaged, error) == (57, 0, "")
    assert sound[-1].time == pytest.approx(56 / 30, abs=0.002)


def test_the_summary_counts_damaged_frames(tmp_path, frames):
    path = encoded(tmp_path / "a.ts", frames * 3)
    whole = path.read_bytes()
    start = len(whole) // 376 * 188
    path.write_bytes(whole[:start] + whole[start + 188 * 9 :])
    done = cli("segment", path, "--single-process", "--jsonl", tmp_path / "o.jsonl")
    lines = read_jsonl(tmp_path / "o.jsonl")
    assert done.returncode == 1 and lines[-1]["index"] == 71 and lines[-1]["epoch"] == 0
    assert f"72 frames read, {len(lines)} done, 0 dropped, 0 lost" in done.stderr
    assert f"; {72 - len(lines)} damaged" in done.stderr


@pytest.mark.parametrize("kind", list(CODECS)[:4])
@pytest.mark.parametrize("name", ["a.ts", "a.mp4"])
def test_whichever_frame_is_lost_no_wrong_one_passes(tmp_path, frames, kind, name):
    path = encoded(tmp_path / name, frames + frames[::-1] + frames[:9], kind)
    truth = {frame.pts: frame.to_ndarray() for frame in read_video(path)}
    for lost in range(1, 36):
        with av.open(str(path)) as container:
            packets = [p for n, p in enumerate(container.demux(video=0)) if n != lost]
            seen = list(Decoder(container, "camera", live=True).frames(packets))
        sound = [frame for frame in seen if not isinstance(frame, Damaged)]
        assert all(np.array_equal(frame.to_ndarray(), truth[frame.pts]) for frame in sound)
        assert sound[-1].pts == max(truth)


def test_a_cameras_faulty_sei_is_no_damage(tmp_path, frames):
    with av.open(str(encoded(tmp_path / "a.ts", frames, "hevc"))) as container:
        packets = []
        for packet in filter(lambda p: p.size, container.demux(video=0)):
            packets.append(av.Packet(b"\0\0\1\x4e\1\5\xf0short\x80" + bytes(packet)))
            packets[-1].is_keyframe = packet.is_keyframe
        seen = list(Decoder(container, "camera", live=True).frames(packets))
    assert [type(frame) for frame in seen] == [av.VideoFrame] * 24


@given(st.binary(max_size=40), st.binary(max_size=40))
def test_a_keyframe_follows_no_loss_whatever_its_bytes(parameters, picture):
    numbers = FrameNumbers(b"\0\0\1\x67" + parameters)
    numbers.follows_a_loss(b"\0\0\1\x41" + picture, True)
    assert not numbers.follows_a_loss(b"\0\0\1\x65" + picture.replace(b"\1", b"\2"), True)


@pytest.mark.parametrize(
    "line", ['cat a.ts | "$@" -', '"$@" <(cat a.ts)', '"$@" /dev/stdin < a.ts']
)
def test_a_pipe_is_read_like_a_file(tmp_path, frames, line):
    encoded(tmp_path / "a.ts", frames)
    command = ["bash", "-c", f"{line} --jsonl o.jsonl", "bash", *COMMAND, "segment"]
    subprocess.run(command, cwd=tmp_path, check=True)
    times = [line["media_time"] for line in read_jsonl(tmp_path / "o.jsonl")]
    assert times == pytest.approx(np.arange(24) / 30, abs=0.001)


@pytest.mark.parametrize("live", [False, True])
def test_a_named_pipe(tmp_path, frames, live):
    data, pipe = encoded(tmp_path / "a.mkv", frames).read_bytes(), tmp_path / "pipe"
    os.mkfifo(pipe)
    with pytest.raises(StreamsegError, match="cannot loop"):
        segment(pipe, settings={"source.loop": True})
    threading.Thread(target=pipe.write_bytes, args=(data,), daemon=True).start()
    results = segment(pipe, settings={"source.live": live})
    assert results[-1].index == 23 and results[-1].media_time == pytest.approx(23 / 30, abs=0.002)
    assert live or len(results) == 24


@pytest.mark.parametrize("options", [(), ("--single-process",), ("--live",)])
def test_a_silent_pipe_does_not_keep_the_run_from_stopping(tmp_path, frames, options):
    data, output = encoded(tmp_path / "a.mkv", frames * 2).read_bytes(), tmp_path / "o.jsonl"
    with running("segment", "-", "--jsonl", output, *options, stdin=subprocess.PIPE) as run:
        run.stdin.buffer.write(data)
        run.stdin.flush()
        wait_until(lambda: line_count(output))
        run.terminate()
        assert run.wait() == (0 if "--live" in options else 143)
        assert "stopped by SIGTERM" in run.stderr.read()


def test_an_empty_pipe_is_one_line():
    done = cli("segment", "-", "--single-process", input="")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "standard input: it is not a video" in line
