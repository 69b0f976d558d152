"""What `watch` finds before a fixed camera, whether it counts right, and how fast it is."""

import contextlib
import itertools
import statistics
import subprocess
import venv
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from common import SIZES, Figures, encode, in_parallel
from scoring import cases, with_held_out
from speed import Bench

import streamseg
from streamseg.cli.demo import passing_scene
from streamseg.evaluation.identities import IdentityScore
from streamseg.objects.matching import box_overlaps
from streamseg.sources.frames import Decoded
from streamseg.sources.images import list_images, read_labels
from streamseg.sources.video_file import VideoFile

# Each row's keyword options for `streamseg.watch`.
RUNS: dict[str, dict[str, Any]] = {"default": {}, "learned": {"preset": "learned"}}
CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "plain": np.asarray,
    "mirrored": np.fliplr,
    "dimmed": lambda image: cv2.convertScaleAbs(image, alpha=0.4),
    "grey": lambda image: np.dstack([cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)] * 3),
    "half the rate": np.asarray,
}
EMPTY, EMPTY_SECONDS, EMPTY_FPS = "empty scene", 600, 10
CLIPS = {"people": (10, (600, 0, 600, 432)), "cars": (12.5, (0, 216, 768, 216))}  # rate and line
CLIP_WIDTH = 768
TRUE_COUNTS = {"people, ids": 6, "people, crossings": 6, "cars, ids": 4, "cars, crossings": 4}
TRUE_COUNTS["ids"] = 0  # of the empty scene
GSOC = """
import sys, time, cv2
video, model, times = cv2.VideoCapture(sys.argv[1]), cv2.bgsegm.createBackgroundSubtractorGSOC(), []
while (image := video.read()[1]) is not None:
    model.apply(image)
    times.append(time.perf_counter())
print((len(times) - 1) / (times[-1] - times[0]))
"""


def score_movers(case: Path, **options: Any) -> float:
    """The F of the pixels, pooled over the masks, which are named for their frames."""
    masks = {int(path.stem): path for path in list_images(case / "masks")}
    shared = total = 0
    for result in streamseg.watch(case / "video.mp4", processes=False, **options):
        if result.index in masks:
            truth, found = read_labels(masks[result.index]), result.labels > 0
            shared += found[truth == 1].sum()
            total += found[truth <= 1].sum() + (truth == 1).sum()
    return float(2 * shared / total)


def movers(data: Path, **options: Any) -> dict[str, float]:
    videos = cases(data, "movers/*")
    scores = in_parallel(partial(score_movers, **options), videos)
    each = {case.name: score for case, score in zip(videos, scores, strict=True)}
    return with_held_out("F", scores) | {"F, tuned": statistics.mean(scores[::2])} | each


def things(data: Path, **options: Any) -> dict[str, float]:
    (case,), score = cases(data, "crowds/pets09"), IdentityScore()
    rows = np.loadtxt(case / "boxes.csv", delimiter=",", skiprows=1)  # frame, id, then the box
    for result in streamseg.watch(case / "video.mp4", **options):
        true = rows[rows[:, 0] == result.index]
        ious = [box_overlaps(np.array(each.box), true[:, 2:]) for each in result.regions.values()]
        score.add(list(result.regions), true[:, 1].astype(int).tolist(), np.array(ious))
    return {"IDF1": score.idf1}


def clip_images(data: Path, name: str) -> Iterator[np.ndarray]:
    with contextlib.closing(VideoFile(data / f"clips/surveillance-{name}.mp4", 30)) as file:
        yield from (frame.image for frame in file if isinstance(frame, Decoded))


def empty_scene(seconds: float) -> Iterator[np.ndarray]:
    """The demo's scenery through a dusk and a dawn, with steps of exposure and passing clouds."""
    scenery, rng = next(passing_scene())[0].astype(np.float32), np.random.default_rng(0)
    y, x = np.indices(scenery.shape[:2], np.float32)
    for time in np.arange(0, seconds, 1 / EMPTY_FPS).tolist():
        daylight = 0.75 + 0.4 * np.cos(2 * np.pi * time / 300)
        exposure = (1, 1.25, 0.8, 1.1, 0.7)[int(time / 23) % 5]
        light = np.full_like(x, daylight * exposure)
        for depth, radius, speed, row in ((-0.4, 110, 25, 250), (0.35, 60, -14, 120)):
            across = (speed * time) % 1400 - 380
            light *= 1 + depth * np.exp(-((x - across) ** 2 + (y - row) ** 2) / (2 * radius**2))
        grain = rng.standard_normal(scenery.shape, np.float32) * float(4 / daylight)
        yield (scenery * light[..., None] + grain).clip(0, 255).astype(np.uint8)


def count(images: Iterator[np.ndarray], fps: float, **options: Any) -> dict[str, float]:
    ids, crossings = set[int](), 0
    for result in streamseg.watch(images, processes=False, settings={"source.fps": fps}, **options):
        ids.update(result.objects)
        crossings += sum(event.type == "crossed" for event in result.events)
    return {"ids": len(ids), "crossings": crossings}


def count_clip(name: str, data: Path, change: str) -> dict[str, float]:
    (fps, (x1, y1, x2, y2)), step = CLIPS[name], 2 if change == "half the rate" else 1
    if change == "mirrored":
        x1, x2 = CLIP_WIDTH - x1, CLIP_WIDTH - x2
    images = map(CHANGES[change], itertools.islice(clip_images(data, name), 0, None, step))
    found = count(images, fps / step, lines={"line": (x1, y1, x2, y2)})
    return {f"{name}, {column}": value for column, value in found.items()}


def counts(data: Path, row: str) -> dict[str, float]:
    if row == EMPTY:
        return {"ids": count(empty_scene(EMPTY_SECONDS), EMPTY_FPS)["ids"]}
    people, cars = in_parallel(partial(count_clip, data=data, change=row), CLIPS)
    return people | cars


def gsoc_environment(folder: Path) -> Path:
    """opencv-contrib would overwrite the cv2 that streamseg uses."""
    venv.create(folder, with_pip=True)
    install = "install", "--quiet", "opencv-contrib-python-headless"
    subprocess.run([folder / "bin/pip", *install], check=True)
    return folder


def speed(bench: Bench, data: Path, folder: Path, gsoc: Path | None, repeats: int = 3) -> Figures:
    """`gsoc` is a virtual environment with opencv-contrib. Each round times both."""
    images, rate = clip_images(data, "people"), int(CLIPS["people"][0])
    video = encode(images, folder / "people.mp4", SIZES["360p"], rate)
    peer = (gsoc or gsoc_environment(folder / "gsoc")) / "bin/python", "-c", GSOC, video
    bench.run("watch", video, "--max-frames=100")  # compiles, if need be
    rounds = [
        bench.run("watch", video) | {"GSOC": float(subprocess.check_output(peer))}
        for _ in range(repeats)
    ]
    row = {key: statistics.median(each[key] for each in rounds) for key in rounds[0]}
    ours, theirs = row.pop("rate"), row.pop("GSOC")
    return {
        "default": {"frames/s": round(ours, 1), "x GSOC": ours / theirs, **row},
        "GSOC": {"frames/s": round(theirs, 1), "x GSOC": 1},
    }
