"""Live sources, against a real RTSP server and a real HTTP server."""

import base64
import contextlib
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import cv2
import numpy as np
import psutil
import pytest
from camera import RtspCamera, camera_video, free_port
from helpers import (
    cli,
    descendants,
    first,
    fresh_result,
    index_after,
    large_ids,
    publishing,
    read_jsonl,
    read_video,
    running,
    same_labels,
    segment,
)
from hypothesis import given
from hypothesis import strategies as st

import streamseg
from streamseg import Status, StreamsegError
from streamseg.base.errors import redact
from streamseg.sources.live import cameras

PASSWORD = "s3cr@t/ #?%é&'\"zq"


def has_state(*states):
    return lambda message: isinstance(message, Status) and message.state in states


def test_rtsp_gives_fresh_results_in_the_cameras_time(camera):
    results = segment(camera.url, processes=True, max_frames=30)
    assert results[0].labels.shape == (120, 200) and len(large_ids(results[-1])) == 3
    later = results[len(results) // 2 :]
    seconds = later[-1].media_time - later[0].media_time
    assert seconds == pytest.approx((later[-1].index - later[0].index) / 30, abs=0.01)


def test_a_reboot_with_a_new_size_goes_on_in_every_output(tmp_path, camera, frames):
    outputs = "--video", tmp_path / "o.mp4", "--jsonl", tmp_path / "o.jsonl"
    with publishing("segment", camera.url, *outputs) as (run, messages):
        before = fresh_result(messages)
        camera.power_off()
        first(messages, has_state("lost"))
        camera.video = camera_video(tmp_path / "tall.mp4", frames, (160, 240))
        camera.power_on()
        after = fresh_result(messages)
        run.terminate()
        assert run.wait() == 0
    assert after.labels.shape == (240, 160) and after.epoch > before.epoch
    assert after.index > before.index and after.media_time > before.media_time
    assert after.regions.keys().isdisjoint(before.regions)
    recorded = read_video(tmp_path / "o.mp4")
    assert len(recorded) == len(read_jsonl(tmp_path / "o.jsonl"))
    assert {(frame.width, frame.height) for frame in recorded} == {(200, 120)}


def test_a_frozen_server_reads_as_lost_and_gives_no_old_frame_as_new(camera):
    with publishing("segment", camera.url) as (_, messages):
        fresh_result(messages)
        with camera.frozen():
            froze, heard = time.monotonic(), []
            first(messages, lambda m: heard.append(m) or has_state("lost")(m))
            first(messages, lambda m: heard.append(m) or time.monotonic() > froze + 5)
        assert all(m.monotonic_time < froze + 1 for m in heard if not isinstance(m, Status))
        fresh_result(messages)
        first(messages, lambda m: not isinstance(m, Status) and not m.stale)


def test_the_backlog_of_a_short_freeze_is_dropped(camera):
    with publishing("segment", camera.url, "--set", "source.stall_seconds=9") as (_, messages):
        before = fresh_result(messages)
        with camera.frozen():
            time.sleep(2)
        after = fresh_result(messages)
    lag = (after.monotonic_time - before.monotonic_time) - (after.media_time - before.media_time)
    assert lag < 0.9


@pytest.mark.parametrize("where", ["environment", "url"])
def test_any_password_works_and_shows_nowhere(tmp_path, rtsp_server, camera_file, where):
    with RtspCamera(camera_file, ("admin", PASSWORD)) as camera:
        url, login = camera.url, {"STREAMSEG_USERNAME": "admin", "STREAMSEG_PASSWORD": PASSWORD}
        if where == "url":
            url, login = url.replace("//", f"//admin:{PASSWORD}@"), {}
        options = "--verbose", "--jsonl", tmp_path / "o.jsonl", "--video", tmp_path / "o.mp4"
        with publishing("segment", url, *options, env=os.environ | login) as (run, messages):
            fresh_result(messages)
            shown = [p.cmdline() for p in (psutil.Process(run.pid), *descendants(run.pid))]
            camera.power_off()
            first(messages, has_state("lost"))
            run.terminate()
            log = run.communicate()[1]
    assert "trying again" in log
    files = [path.read_bytes() for path in tmp_path.iterdir()]
    assert "s3cr" not in repr((shown, log, files)) and "zq" not in repr((shown, log))


def test_a_wrong_password_fails_without_retrying(rtsp_server, camera_file):
    with RtspCamera(camera_file, ("admin", PASSWORD)) as camera:
        url = camera.url.replace("//", "//admin:hunter2@")
        done = cli("segment", url, "--verbose")
        with pytest.raises(StreamsegError, match="wrong user name or password") as caught:
            segment(url)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "wrong user name or password" in line
    assert "hunter2" not in line + str(caught.value) and caught.value.__context__ is None


@pytest.mark.parametrize("arguments", ["segment a URL", "segment a --set URL", "run URL", "URL"])
def test_a_mistyped_command_does_not_echo_the_password(arguments):
    done = cli(*arguments.replace("URL", "rtsp://admin:hunter2@127.0.0.1/cam").split())
    assert done.returncode and "hunter2" not in done.stderr


# Not st.text, which first spends seconds on a table of all Unicode.
CODES = st.integers(1, 127) | st.integers(128, 0xD7FF) | st.integers(0xE000, 0x10FFFF)


@given(st.lists(CODES.map(chr), min_size=1, max_size=8).map("".join))
def test_a_password_reaches_ffmpeg_whole(password):
    camera = cameras.network_camera("rtsp://cam.local:554/a?b=1", ("me", password), "tcp")
    parts = urlsplit(camera.target)
    assert (unquote(parts.password), parts.hostname, parts.query) == (password, "cam.local", "b=1")
    assert camera.label == "rtsp://cam.local:554"
    assert redact(f"at rtsp://me:{password}@host/x?pwd=1 it") == "at rtsp://host it"


def test_a_camera_that_never_appears_is_an_error():
    settings = {"source.connect_seconds": 0.5}
    with pytest.raises(StreamsegError, match="Connection refused"):
        segment(f"rtsp://127.0.0.1:{free_port()}/cam", settings=settings)
    with pytest.raises(StreamsegError, match="/dev/video77: No such file"):
        segment(77, settings=settings)


def test_one_cameras_failure_leaves_the_other_alone(tmp_path, camera, camera_file):
    port = free_port()
    with RtspCamera(camera_file, ("admin", "right")) as locked:
        (tmp_path / "graph.toml").write_text(
            f"[streams.good]\nextends = 'default'\nnodes.source.uri = '{camera.url}'\n"
            f"nodes.sink.publish = {port}\n"
            f"[streams.locked]\nextends = 'default'\nnodes.source.uri = '{locked.url}'\n"
            "[streams.absent]\nextends = 'default'\nnodes.source.connect_seconds = 0\n"
            f"nodes.source.uri = 'rtsp://127.0.0.1:{free_port()}/cam'\n"
        )
        with running("run", tmp_path / "graph.toml") as run:
            first(run.stderr, lambda line: "locked.source" in line and "password" in line)
            result = first(streamseg.subscribe(port, timeout=30), lambda r: r.index > 45)
            run.terminate()
            last = run.communicate()[1].splitlines()[-1]
    assert (result.source, result.epoch) == ("good.source", 0)
    assert run.returncode == 1 and "locked" in last and "absent" not in last


def test_http_mjpeg_reconnects(frames):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] != f"Basic {base64.b64encode(b'me:a:b@c').decode()}":
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="camera"')
                return self.end_headers()
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with contextlib.suppress(OSError):
                for image in frames[:12]:
                    jpeg = cv2.imencode(".jpg", image)[1].tobytes()
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}"
                    self.wfile.write(head.encode() + b"\r\n\r\n" + jpeg + b"\r\n")
                    time.sleep(0.1)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        results = segment(f"http://me:a:b@c@127.0.0.1:{server.server_port}/video", max_frames=20)
        server.shutdown()
    assert results[-1].epoch >= 1 and len(large_ids(results[-1])) == 3
    assert np.median(np.diff([r.media_time for r in results])) > 0.08  # not FFmpeg's made-up 25 Hz


def test_the_device_path_with_a_generated_picture():
    wishes = {
        "source.camera_size": "96x64",
        "source.camera_fps": 10,
        "source.camera_format": "yuyv422",
    }
    results = segment("lavfi:testsrc", max_frames=4, settings=wishes)
    assert results[-1].labels.shape == (64, 96)
    assert results[-1].media_time == pytest.approx(results[-1].index / 10)


def test_a_local_camera_is_asked_for_its_size_rate_and_format():
    camera = cameras.local_camera("2", "1280x720", 30.0, "mjpeg")
    assert (camera.target, camera.format) == ("/dev/video2", "v4l2")
    assert camera.options == {
        "video_size": "1280x720",
        "framerate": "30.0",
        "input_format": "mjpeg",
    }


def test_a_file_played_live_is_paced_and_loops(video):
    results = segment(video, max_frames=40, settings={"source.loop": True})
    assert results[-1].index >= 39
    assert (
        results[-1].monotonic_time - results[0].monotonic_time > 0.9 * (39 - results[0].index) / 30
    )
    assert segment(video, settings={"source.live": True})[-1].index == 23


def test_a_slow_loop_gets_the_newest_result(tmp_path, video):
    lines = tmp_path / "o.jsonl"
    results = streamseg.segment(video, settings={"source.loop": True, "sink.jsonl": lines})
    next(results)
    passed = index_after(lines, 30)
    index_after(lines, 15)  # so that this frame's result is no longer on its way
    assert next(results).index > passed
    results.close()
    assert not descendants()


def test_a_source_faster_than_the_pipeline_counts_every_frame_and_keeps_ids(tmp_path, camera_file):
    slow = {"type": "faulty_nodes:Faulty", "fault": "slow", "at": 0}
    options = [f"--set=superpixelizer.{key}={value}" for key, value in slow.items()]
    done = cli("segment", camera_file, "--live", "--jsonl", tmp_path / "o.jsonl", *options)
    lines = read_jsonl(tmp_path / "o.jsonl")
    assert f"46 frames read, {len(lines)} done, {46 - len(lines)} dropped, 0 lost" in done.stderr
    assert len(lines) < 25 and lines[-1]["index"] == 45
    large = [{r["id"] for r in line["regions"] if r["area"] > 600} for line in lines]
    assert len(large[0]) == 3 and all(ids == large[0] for ids in large)


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_manual_rotation(frames, degrees):
    mounted = [np.rot90(frame, degrees // 90) for frame in frames[:3]]
    assert same_labels(segment(mounted, settings={"source.rotate": degrees}), segment(frames[:3]))


def test_nothing_under_the_ignore_mask_matters(tmp_path, frames):
    mask = np.zeros((120, 200), np.uint8)
    mask[5:30, 120:190] = 255
    cv2.imwrite(tmp_path / "mask.png", mask)
    clean = [cv2.resize(frame, (800, 480)) for frame in frames[:8]]
    clocked = [frame.copy() for frame in clean]
    for index, frame in enumerate(clocked):
        frame[20:120, 480:760] = np.random.default_rng(index).integers(0, 256, 3)
    settings = {"source.ignore": tmp_path / "mask.png"}
    results = segment(clocked, settings=settings)
    assert same_labels(results, segment(clean, settings=settings))
    assert np.array_equal(results[-1].labels == 0, mask.repeat(4, 0).repeat(4, 1) > 0)
    assert sum(region.area for region in results[-1].regions.values()) == 800 * 480 - 100 * 280
    with pytest.raises(StreamsegError, match="200x120, but the frames are 480x800"):
        segment(clean, settings={**settings, "source.rotate": 90})
