"""Throughput beside the peers, through each interface and sink; and how the cost scales."""

import itertools
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import typer
from camera import free_port
from common import SIZES, STREAMSEG, Figures, encode, footage, memory_mb, to_and_fro
from skimage import graph, segmentation

import streamseg
from streamseg.sources.images import list_images, read_labels

SINKS = {
    "--jsonl": [],
    "--jsonl --rle": ["--rle"],
    "--jsonl --polygons": ["--polygons"],
    "--labels": ["--labels", "labels"],
    "--davis": ["--davis", "davis"],
    "--video": ["--video", "o.mp4"],
    "--label-video": ["--label-video", "o.mkv"],
    "--bag": ["--bag", "o.mcap"],
    "--publish": ["--publish", "ipc://socket"],
}


def recipe(image: np.ndarray) -> np.ndarray:
    """The regions' peer: scikit-image's SLIC, then a normalised cut of the mean-colour graph."""
    rgb = image[..., ::-1]
    labels = segmentation.slic(rgb, n_segments=200, compactness=30)
    return graph.cut_normalized(labels, graph.rag_mean_color(rgb, labels, mode="similarity"), rng=0)


def grab_cut(image: np.ndarray, previous: np.ndarray) -> np.ndarray:
    """The objects' peer: one round of GrabCut from the previous mask, within 20 pixels of it."""
    inside, square = (previous > 0).view(np.uint8), np.ones((41, 41), np.uint8)
    zones = cv2.erode(inside, square), inside, cv2.dilate(inside, square)
    marks = np.select([zone > 0 for zone in zones], [cv2.GC_FGD, cv2.GC_PR_FGD, cv2.GC_PR_BGD])
    return cv2.grabCut(image, marks.astype(np.uint8), None, None, None, 1, cv2.GC_INIT_WITH_MASK)[0]


def rate_of(items: Iterable[object]) -> float:
    """A second, from the first to the last."""
    times = [time.perf_counter() for _ in items]
    return (len(times) - 1) / (times[-1] - times[0])


class Bench:
    """Makes test videos from one clip, and times runs on them."""

    def __init__(self, video: Path | None, folder: Path, frames: int) -> None:
        self.images, self._folder, self._frames = footage(video), folder, frames
        self.run("segment", self.clip("360p"), "--max-frames", 4)  # compiles, if need be

    def clip(self, size: str, frames: int = 0, other: Path | None = None) -> Path:
        frames = frames or self._frames // (1 if size == "360p" else 2)
        path = self._folder / f"{other.stem if other else ''}{size}-{frames}.mp4"
        if path.exists():
            return path
        return encode(
            to_and_fro(footage(other) if other else self.images, frames), path, SIZES[size]
        )

    def run(self, *arguments: object, one_core: bool = False) -> dict[str, float]:
        """The rate of JSON lines, the seconds to the first, and each node's CPU ms a frame."""
        pin = ["taskset", "-c", str(min(os.sched_getaffinity(0)))] if one_core else []
        command = [*pin, *STREAMSEG, *map(str, arguments), "--jsonl", "-", "--overwrite"]
        began, pipe = time.perf_counter(), subprocess.PIPE
        with subprocess.Popen(command, stdout=pipe, stderr=pipe, cwd=self._folder) as run:
            assert run.stdout and run.stderr
            times, log = [time.perf_counter() for _ in run.stdout], run.stderr.read().decode()
        if run.returncode:
            raise RuntimeError(log)
        nodes = {name: float(ms) for name, ms in re.findall(r"^ (\S+) +\d+ +([\d.]+) ", log, re.M)}
        return {
            "rate": (len(times) - 1) / (times[-1] - times[0]),
            "first": times[0] - began,
            **nodes,
        }

    def peak_memory(self, *arguments: object) -> float:
        peak = 0.0
        with subprocess.Popen([*STREAMSEG, *map(str, arguments)], stderr=subprocess.DEVNULL) as run:
            while run.poll() is None:
                peak = max(peak, memory_mb(run.pid))
                time.sleep(0.25)
        return round(peak)

    def recipe_rate(self) -> float:
        samples = self.images[:: max(1, len(self.images) // 5)]
        return rate_of(recipe(cv2.resize(image, SIZES["360p"])) for image in samples)


def regions(bench: Bench, repeats: int = 3) -> Figures:
    """Each round times the peer and every case, so that all see the same noise."""
    small, large = bench.clip("360p"), bench.clip("1080p")
    cases: dict[str, Callable[[], dict[str, float]]] = {
        "default": partial(bench.run, "segment", small),
        "default, one core": partial(bench.run, "segment", small, one_core=True),
        "default, 1080p": partial(bench.run, "segment", large),
        "learned": partial(bench.run, "segment", small, "--preset=learned", "--max-frames=300"),
        "paper": partial(bench.run, "segment", small, "--preset=paper", "--max-frames=60"),
        "scikit-image recipe": lambda: {"rate": bench.recipe_rate()},
    }
    rounds = [{name: measure() for name, measure in cases.items()} for _ in range(repeats)]
    peer = statistics.median(each["scikit-image recipe"]["rate"] for each in rounds)
    figures: Figures = {}
    for name in cases:
        row = {key: statistics.median(r[name][key] for r in rounds) for key in rounds[0][name]}
        rate = row.pop("rate")
        figures[name] = {"frames/s": round(rate, 1), "x recipe": round(rate / peer), **row}
    return figures


def objects(bench: Bench, cases: list[Path]) -> Figures:
    """Cases are folders with `video.mp4` and `masks/`. Rates are of their frames taken together."""
    seconds: dict[str, list[float]] = {
        name: [] for name in ("default", "learned", "paper", "GrabCut")
    }
    for case in cases:
        video, masks = case.resolve() / "video.mp4", list_images(case.resolve() / "masks")
        for preset in ("default", "learned", "paper"):
            run = bench.run("track", video, "--mask", masks[0], "--preset", preset)
            seconds[preset].append(1 / run["rate"])
        pairs = zip(footage(video, 6)[1:], masks, strict=False)
        seconds["GrabCut"].append(
            1 / rate_of(grab_cut(image, read_labels(m)) for image, m in pairs)
        )
    return {
        name: {
            "frames/s": round(1 / statistics.mean(each), 1),
            "x GrabCut": round(sum(seconds["GrabCut"]) / sum(each), 1),
        }
        for name, each in seconds.items()
    }


def crowd(bench: Bench, case: Path, folder: Path) -> Figures:
    """All the people of a case's first frame, against the one of middle size among them."""
    labels = read_labels(list_images(case / "masks")[0]).astype(np.uint8)
    labels[labels == 255] = 0  # not scored
    ids, areas = np.unique(labels[labels > 0], return_counts=True)
    masks = {"1 person": labels * (labels == ids[areas.argsort()[len(ids) // 2]])}
    masks[f"{len(ids)} people"] = labels
    figures: Figures = {}
    for name, mask in masks.items():
        cv2.imwrite(path := folder / "people.png", mask)
        track = "track", case.resolve() / "video.mp4", "--mask", path, "--max-frames=90"
        runs = [bench.run(*track) for _ in range(3)]
        rate, ms = (statistics.median(r[key] for r in runs) for key in ("rate", "object_tracker"))
        one = figures["1 person"]["frames/s"] if figures else rate
        figures[name] = {"frames/s": round(rate, 1), "share": round(rate / one, 2), "CPU ms": ms}
    return figures


def sinks(bench: Bench) -> Figures:
    figures: Figures = {name: {} for name in SINKS}
    for name, options in SINKS.items():
        for size in ("360p", "720p", "1080p"):
            run = bench.run("segment", bench.clip(size), "--max-frames=150", *options)
            figures[name] |= {f"{size} frames/s": round(run["rate"]), f"{size} ms": run["sink"]}
    return figures


def interfaces(bench: Bench, fixed: Path | None = None, frames: int = 240) -> Figures:
    """Every result's labels are decoded, as a user's would be. `fixed` is the video to watch."""

    def labels(results: Iterable[streamseg.Result]) -> float:
        return rate_of(result.labels for result in results)

    def pushed(kind: Any, video: Path, options: dict[str, Any]) -> float:
        images = footage(video, frames)
        with kind(**options) as taker:
            return labels(r for n, image in enumerate(images) for r in taker.push(image, n / 30))

    def subscribed(*arguments: str) -> float:
        port = free_port()
        command = [*STREAMSEG, *arguments, "--publish", str(port)]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL):
            return labels(streamseg.subscribe(port, timeout=60))

    figures: Figures = {}
    pushers = {
        "segment": streamseg.Segmenter,
        "track": streamseg.Tracker,
        "watch": streamseg.Watcher,
    }
    for (verb, pusher), size in itertools.product(pushers.items(), ("360p", "1080p")):
        video = bench.clip(size, frames, fixed if verb == "watch" else None)
        point = SIZES[size][0] // 2, SIZES[size][1] * 5 // 6
        options = {"point": point} if verb == "track" else {}
        command = verb, str(video), *(f"--point={x},{y}" for x, y in options.values())
        call = partial(getattr(streamseg, verb), **options)
        figures[f"{verb}, {size}"] = {
            "command": round(bench.run(*command)["rate"]),
            "one process": round(bench.run(*command, "--single-process")["rate"]),
            "Python": round(labels(call(video))),
            "arrays": round(labels(call(footage(video, frames)))),
            "pushed": round(pushed(pusher, video, options)),
            "subscriber": round(subscribed(*command)),
        }
    return figures


def scaling(bench: Bench) -> Figures:
    small = bench.clip("360p", 200)
    cases: dict[str, list[object]] = {
        size: ["segment", bench.clip(size)] for size in ("360p", "720p", "1080p")
    }
    cases["720p, ten times as long"] = ["segment", bench.clip("720p", 3000)]
    for setting in ("superpixelizer.count=3000", "clip_buffer.length=2", "clip_buffer.length=16"):
        cases[setting] = ["segment", small, "--set", setting]
    for count in (1, 4, 16, 64):
        across, size = (4, "100,70") if count <= 16 else (8, "50,35")
        corners = (divmod(n, across) for n in range(count))
        boxes = [
            f"--box={600 * x // across + 20},{340 * y // across + 10},{size}" for y, x in corners
        ]
        cases[f"track, {count} objects"] = ["track", small, *boxes, "--max-frames=90"]
    return {
        name: {
            "frames/s": round(
                bench.run(*arguments, *["--max-frames=600"] * ("long" in name))["rate"]
            ),
            "peak MB": bench.peak_memory(*arguments),
        }
        for name, arguments in cases.items()
    }


def main(video: Path | None = None, case: list[Path] | None = None, frames: int = 600) -> None:
    """Time VIDEO (the demo's scene, if none is given), and tracking on each labelled CASE."""
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(video, Path(folder), frames)
        for measure in (regions, sinks, interfaces, scaling):
            print(*measure(bench).items(), sep="\n", flush=True)
        if case:
            print(*objects(bench, case).items(), sep="\n")


if __name__ == "__main__":
    typer.run(main)
