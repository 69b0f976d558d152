"""Sixteen RTSP cameras in one run, and what a still scene costs beside a busy one."""

import contextlib
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import cv2
import numpy as np
import typer
from camera import RtspCamera, free_port
from common import SIZES, Figures, encode, family, footage, to_and_fro
from latency import listen, pipeline, summary

import streamseg

RATE = 10  # frames a second
NOISE = 4.0  # grey levels, of a dim room's camera


def graph_file(path: Path, graph: str, urls: Iterable[str], ports: Iterable[int]) -> Path:
    streams = (
        f"[streams.cam{number}]\nextends = '{graph}'\n"
        f"nodes.source.uri = '{url}'\nnodes.sink.publish = {port}\n"
        for number, (url, port) in enumerate(zip(urls, ports, strict=True))
    )
    path.write_text("".join(streams))
    return path


def _cpu_seconds(pid: int) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in family(pid))


def crowd(video: Path, folder: Path, count: int = 16, seconds: float = 30.0) -> Figures:
    """Each row gives the slowest camera's rate, and the delays of all."""
    if not (clip := folder / "cameras.mp4").exists():
        with av.open(str(video)) as file:
            images = (frame.to_ndarray(format="bgr24") for frame in file.decode(video=0))
            encode(images, clip, SIZES["360p"], RATE, tune="zerolatency", g="20", crf="26")
    figures: Figures = {}
    for verb, graph in (("segment", "default"), ("watch", "watch")):
        for timing, cameras in (("", count), (", in step", 1)):
            ports = [free_port() for _ in range(count)]
            with contextlib.ExitStack() as stack:
                urls = stack.enter_context(RtspCamera(clip, count=cameras)).urls * (
                    count // cameras
                )
                path = graph_file(folder / "cameras.toml", graph, urls, ports)
                run = stack.enter_context(pipeline("run", path))
                pool = stack.enter_context(ThreadPoolExecutor(count))
                list(pool.map(listen, ports, [0] * count))
                used, began = _cpu_seconds(run.pid), time.monotonic()
                heard = list(pool.map(listen, ports, [seconds] * count))
                cores = (_cpu_seconds(run.pid) - used) / (time.monotonic() - began)
                figures[verb + timing] = summary([one for each in heard for one in each], run) | {
                    "results/s": min(summary(each, run)["results/s"] for each in heard),
                    "cores": round(cores, 2),
                }
    return figures


def stillness(video: Path, folder: Path, frames: int = 600) -> Figures:
    """CPU ms a frame in one process, for frames that are decoded already."""
    busy = [cv2.resize(image, SIZES["360p"]) for image in footage(video, 200)]
    random = np.random.default_rng(0)
    noisy = [
        (busy[0] + random.normal(0, NOISE, busy[0].shape)).clip(0, 255).astype(np.uint8)
        for _ in range(60)
    ]
    coded = footage(encode(noisy * 2, folder / "still.mp4", SIZES["360p"], g="30", crf="23"))
    scenes = {"busy": busy, "still": noisy, "still, H.264": coded}
    verbs: dict[str, Callable[..., Iterable[streamseg.Result]]] = {
        "segment": streamseg.segment,
        "track": lambda images, **rest: streamseg.track(images, box=(250, 60, 140, 220), **rest),
        "watch": streamseg.watch,
    }

    def cost(verb: str, images: list[np.ndarray]) -> float:
        results = verbs[verb](to_and_fro(images, frames), processes=False)
        times = [time.process_time() for _ in results][frames // 6 :]
        return 1000 * (times[-1] - times[0]) / (len(times) - 1)

    figures: Figures = {}
    for verb in verbs:
        rounds = [{name: cost(verb, images) for name, images in scenes.items()} for _ in range(3)]
        row = {name: statistics.median(each[name] for each in rounds) for name in scenes}
        figures[verb] = row | {"still / busy": max(row["still"], row["still, H.264"]) / row["busy"]}
    return figures


def main(video: Path, count: int = 16, seconds: float = 30.0) -> None:
    """VIDEO is from a fixed camera, and has something moving in its first 200 frames."""
    with tempfile.TemporaryDirectory() as folder:
        for figures in (stillness(video, Path(folder)), crowd(video, Path(folder), count, seconds)):
            print(*figures.items(), sep="\n")


if __name__ == "__main__":
    typer.run(main)
