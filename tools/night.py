"""Scores on the labelled videos turned grey, and with a switch between day and night."""

import statistics
from contextlib import closing
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from common import footage, in_parallel
from scoring import Settings, cases, score_regions, score_tracking, truths, with_held_out

import streamseg
from streamseg.sources.video_file import VideoFile

SWITCH = 15
# Which frames are grey.
NIGHTS = {
    "colour": range(0),
    "grey": range(10**6),
    "turning grey": range(SWITCH, 10**6),
    "turning to colour": range(SWITCH),
}
RUNS = {f"{p}, {night}": (p, night) for p in ("default", "learned") for night in NIGHTS}


def load(case: Path, night: str) -> tuple[list[np.ndarray], Settings]:
    """A case's frames, and the settings that give them its rate."""
    frames = [
        cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if index in NIGHTS[night] else image
        for index, image in enumerate(footage(case / "video.mp4"))
    ]
    with closing(VideoFile(case / "video.mp4", 30)) as video:
        return frames, {"source.fps": video.fps}


def volume_f(case: Path, preset: str, night: str) -> float:
    frames, settings = load(case, night)
    results = streamseg.segment(frames, preset, False, settings=settings)
    return score_regions(results, truths(case / "labels")).vpr.f


def j_and_regions(case: Path, preset: str, night: str) -> tuple[float, float]:
    """J from the first mask and, where the light does not change, the mean number of regions."""
    frames, settings = load(case, night)
    j = score_tracking(frames, list(truths(case / "masks")), preset, "mask", settings)["j"]
    if night.startswith("turning"):
        return j, 0
    results = streamseg.segment(frames, preset, False, settings=settings)
    return j, statistics.mean(len(result.regions) for result in results)


@cache
def on_davis(data: Path, preset: str, night: str) -> np.ndarray:
    score = partial(j_and_regions, preset=preset, night=night)
    return np.transpose(in_parallel(score, cases(data, "objects/davis-*")))


def measure(data: Path, name: str) -> dict[str, float]:
    preset, night = RUNS[name]
    vpr = in_parallel(partial(volume_f, preset=preset, night=night), cases(data, "scenes/*"))
    j, regions = on_davis(data, preset, night)
    row = with_held_out("VPR F", vpr) | with_held_out("J", j)
    if regions.any():
        row["fewest regions"] = float((regions / on_davis(data, preset, "colour")[1]).min())
    return row
