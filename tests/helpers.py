"""Constructed scenes whose answer is plain, and ways to run the program."""

import contextlib
import json
import os
import subprocess
import sys
import time
from fractions import Fraction

import av
import cv2
import numpy as np
import psutil
import pytest
from camera import free_port

import streamseg

COMMAND = [sys.executable, "-m", "streamseg"]
SKY, GROUND, RED, YELLOW = (220, 170, 110), (50, 120, 60), (40, 40, 210), (40, 220, 230)


def textured(shape, colour, seed, grain=10):
    noise = np.random.default_rng(seed).normal(0, 3 * grain, shape).astype(np.float32)
    return (cv2.GaussianBlur(noise, (0, 0), 1)[..., None] + colour).clip(0, 255).astype(np.uint8)


def backdrop(rows=120, columns=200):
    """Sky (label 1) above ground (label 2)."""
    image = textured((rows, columns), SKY, 1, grain=4)
    image[rows // 2 :] = textured((rows - rows // 2, columns), GROUND, 2)
    truth = np.ones((rows, columns), np.uint8)
    truth[rows // 2 :] = 2
    return image, truth


def paste(image, truth, x, y, size, colour, label):
    """A textured box of `size` (width, height), which may hang over the frame's edge."""
    patch = textured(size[::-1], colour, label)
    left, right = max(x, 0), min(x + size[0], image.shape[1])
    if left < right:
        image[y : y + size[1], left:right] = patch[:, left - x : right - x]
        truth[y : y + size[1], left:right] = label


def moving_scene(count, step=3):
    """A red box (label 3) that crosses the horizon from the left."""
    for index in range(count):
        image, truth = backdrop()
        paste(image, truth, 20 + step * index, 42, (36, 36), RED, 3)
        yield image, truth


def main_id(labels, mask):
    return int(np.bincount(labels[mask]).argmax())


def large_ids(result):
    """Without slivers of mixed pixels, which depend on the frame at which a live run begins."""
    return [region.id for region in result.regions.values() if region.area > 240]


def iou(first, second):
    return (first & second).sum() / max(1, (first | second).sum())


def segment(source, **options):
    return list(streamseg.segment(source, **{"processes": False, **options}))


def track(source, **options):
    return list(streamseg.track(source, **{"processes": False, **options}))


def same_labels(first, second):
    return all(np.array_equal(a.labels, b.labels) for a, b in zip(first, second, strict=True))


def write_video(path, frames, codec="libx264", pix_fmt="yuv420p", times=None, prepare=None, **mux):
    with av.open(str(path), "w", container_options=mux) as container:
        stream = container.add_stream(codec, 30, {"preset": "ultrafast"} if "264" in codec else {})
        encoder = stream.codec_context
        (encoder.height, encoder.width), encoder.pix_fmt = frames[0].shape[:2], pix_fmt
        if times:
            stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for index, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")
            if times:
                frame.pts, frame.time_base = round(times[index] * 1000), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def read_video(path):
    """The frames that can be read, also of a file that was cut off."""
    frames = []
    with av.open(str(path)) as container, contextlib.suppress(av.InvalidDataError):
        frames.extend(container.decode(video=0))
    return frames


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def cli(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=200, **options)


@contextlib.contextmanager
def running(*arguments, **options):
    """The program in a session of its own, as in a terminal."""
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True, **options}
    with subprocess.Popen([*COMMAND, *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def line_count(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


def index_after(path, count):
    """Wait until `count` more JSON lines are written, and give the last one's frame."""
    wanted = line_count(path) + count
    wait_until(lambda: line_count(path) >= wanted)
    return json.loads(path.read_bytes().splitlines()[wanted - 1])["index"]


def descendants(pid=None):
    """Without multiprocessing's tracker, which Dask leaves in this process for good."""

    def is_tracker(process):
        with contextlib.suppress(psutil.Error):
            return "multiprocessing.resource_tracker" in " ".join(process.cmdline())

    return [each for each in psutil.Process(pid).children(recursive=True) if not is_tracker(each)]


def node_process(pid, name):
    for process in descendants(pid):
        with contextlib.suppress(psutil.Error):
            if " ".join(process.cmdline()).strip() == f"streamseg: {name}":
                return process
    return None


def alive(processes):
    def lives(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    return [process for process in processes if lives(process)]


def require(program, how_to_get):
    if not program:
        (pytest.fail if os.environ.get("STREAMSEG_REQUIRE_ALL_TESTS") else pytest.skip)(how_to_get)
    return program


def first(items, condition, seconds=60):
    """The first item that meets the condition."""
    deadline = time.monotonic() + seconds
    for item in items:
        if condition(item):
            return item
        assert time.monotonic() < deadline, "waited in vain"
    raise AssertionError("the stream ended")


def fresh_result(messages):
    """The first result of a frame that has yet to be decoded."""
    now = time.monotonic()
    return first(messages, lambda m: isinstance(m, streamseg.Result) and m.monotonic_time > now)


@contextlib.contextmanager
def publishing(*arguments, **options):
    """A run, and its published results and statuses."""
    port = free_port()
    with (
        running(*arguments, "--publish", port, **options) as run,
        contextlib.closing(streamseg.subscribe(port, status=True, timeout=90)) as messages,
    ):
        yield run, messages
