"""Throughput beside the scikit-image recipe, start-up time, and memory."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import typer
from common import SIZES, STREAMSEG, encode, footage, memory_mb, to_and_fro
from skimage import graph, segmentation

import streamseg


def recipe(image: np.ndarray) -> np.ndarray:
    """The peer: SLIC, then a normalised cut of the mean-colour graph."""
    rgb = image[..., ::-1]
    labels = segmentation.slic(rgb, n_segments=200, compactness=30)
    return graph.cut_normalized(labels, graph.rag_mean_color(rgb, labels, mode="similarity"), rng=0)


def recipe_rate(frames: list[np.ndarray]) -> float:
    samples = [cv2.resize(frame, SIZES["360p"]) for frame in frames[:: max(1, len(frames) // 6)]]
    recipe(samples[0])
    began = time.perf_counter()
    for sample in samples:
        recipe(sample)
    return len(samples) / (time.perf_counter() - began)


def time_command(*arguments: object, prefix: tuple[str, ...] = ()) -> tuple[float, float]:
    """Seconds to the first JSON line, and lines a second from the first to the last."""
    command = [*prefix, *STREAMSEG, *map(str, arguments), "--jsonl", "-", "--overwrite"]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        assert run.stdout and run.stderr
        times = [time.perf_counter() for _ in run.stdout]
        if run.wait():
            raise RuntimeError(run.stderr.read().decode())
    return times[0] - began, (len(times) - 1) / (times[-1] - times[0])


def time_python(video: Path, processes: bool) -> tuple[float, float]:
    began = time.perf_counter()
    results = streamseg.segment(video, processes=processes)
    times = [time.perf_counter() for result in results if result.labels.size]
    return times[0] - began, (len(times) - 1) / (times[-1] - times[0])


def peak_memory_mb(*arguments: object) -> float:
    command = [*STREAMSEG, *map(str, arguments), "--jsonl", "-"]
    peak = 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None:
            peak = max(peak, memory_mb(run.pid))
            time.sleep(0.25)
    return peak


def main(video: Path | None = None, frames: int = 600, repeats: int = 3) -> None:
    """Time VIDEO (the demo's scene, if none is given) through each interface."""
    images = footage(video)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def clip(size: str, count: int) -> Path:
            return encode(to_and_fro(images, count), folder / f"{size}-{count}.mp4", SIZES[size])

        small, large = clip("360p", frames), clip("1080p", frames // 2)
        cases = {
            "360p, JSON lines": lambda: time_command("segment", small),
            "360p, --labels": lambda: time_command("segment", small, "--labels", folder / "l"),
            "360p, --video": lambda: time_command("segment", small, "--video", folder / "o.mp4"),
            "360p, --single-process": lambda: time_command("segment", small, "--single-process"),
            "360p, Python": lambda: time_python(small, True),
            "1080p, JSON lines": lambda: time_command("segment", large),
            "1080p, Python": lambda: time_python(large, True),
        }
        time_command("segment", small, "--max-frames", 4)  # compiles, if need be
        peer = recipe_rate(images)
        print(f"scikit-image recipe at 360p: {peer:.2f} frames a second")
        print(f"{'':26}first result  frames/s  x recipe")
        for case, measure in cases.items():
            first, rate = map(
                statistics.median, zip(*(measure() for _ in range(repeats)), strict=True)
            )
            print(f"{case:26}{first:10.1f} s{rate:10.0f}{rate / peer:10.0f}", flush=True)
        for count in (frames // 2, frames * 5):
            peak = peak_memory_mb("segment", clip("720p", count))
            print(f"peak memory, 720p, {count} frames: {peak:.0f} MB")


if __name__ == "__main__":
    typer.run(main)
