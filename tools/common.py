"""What the benchmarks share: test videos, and a look at a run's processes."""

import contextlib
import itertools
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

import av
import cv2
import numpy as np
import psutil

from streamseg.cli.demo import scene
from streamseg.sources.frames import Decoded
from streamseg.sources.video_file import VideoFile

STREAMSEG = [sys.executable, "-m", "streamseg"]
SIZES = {"360p": (640, 360), "480p": (854, 480), "720p": (1280, 720), "1080p": (1920, 1080)}

Figures = dict[str, dict[str, float]]  # a table: row, then column
Case = TypeVar("Case")
Score = TypeVar("Score")


@cache
def _pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(mp_context=get_context("spawn"))


def in_parallel(score: Callable[[Case], Score], cases: Iterable[Case]) -> list[Score]:
    return list(_pool().map(score, cases))


def footage(video: Path | None, most: int = 240) -> list[np.ndarray]:
    """The first frames of `video`, or the demo's scene."""
    if video is None:
        return [image for image, _ in scene(min(most, 180))]
    with contextlib.closing(VideoFile(video, 30)) as file:
        return [f.image for f in itertools.islice(file, most) if isinstance(f, Decoded)]


def to_and_fro(frames: list[np.ndarray], count: int) -> Iterable[np.ndarray]:
    """`count` frames with no cut: forwards, backwards, and again."""
    return itertools.islice(itertools.cycle(frames + frames[-2:0:-1]), count)


def encode(
    frames: Iterable[np.ndarray],
    path: Path,
    size: tuple[int, int],
    rate: int = 30,
    /,
    **options: str,
) -> Path:
    """Write H.264 at `rate` frames a second."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, {"preset": "veryfast", **options})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = *size, "yuv420p"
        for image in frames:
            resized = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(resized, "bgr24")))
        container.mux(stream.encode(None))
    return path


def family(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def pss_mb(processes: Iterable[psutil.Process]) -> float:
    """The proportional set size of those that are still there."""
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6


def memory_mb(pid: int) -> float:
    """Of a process and its descendants."""
    with contextlib.suppress(psutil.Error):
        return pss_mb(family(pid))
    return 0.0
