"""Object tracking on labelled videos: every start, the presets, and local against global weights.

A case is a folder with `video.mp4` and `masks/00000.png`, ... Those named `davis-*` are averaged
by J and contour F; of those named `segtrack-*`, each one's wrong pixels are shown.
"""

import statistics
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import typer
from common import Figures, in_parallel

import streamseg
from streamseg.evaluation.objects import score_objects
from streamseg.sources.images import list_images, read_labels

GLOBAL: dict[str, object] = {"object_tracker.weights": "global"}
RUNS: dict[str, tuple[str, str, dict[str, object]]] = {
    "default": ("default", "mask", {}),
    "default, box": ("default", "box", {}),
    "default, point": ("default", "point", {}),
    "default, auto": ("default", "auto", {}),
    "default, global weights": ("default", "mask", GLOBAL),
    "default, no flow": (
        "default",
        "mask",
        {"object_tracker.shape": 0, "object_tracker.motion": 0},
    ),
    "learned": ("learned", "mask", {}),
    "learned, box": ("learned", "box", {}),
    "learned, point": ("learned", "point", {}),
    "paper": ("paper", "mask", {}),
    "paper, global weights": ("paper", "mask", GLOBAL),
}


def start_from(first: np.ndarray, way: str) -> dict[str, Any]:
    inside = (first > 0).view(np.uint8)
    depth = cv2.distanceTransform(np.pad(inside, 1), cv2.DIST_L2, 5)[1:-1, 1:-1]
    ways = {"mask": first, "box": cv2.boundingRect(inside), "point": cv2.minMaxLoc(depth)[3]}
    return {way: ways.get(way, True)}


def score(case: Path, preset: str, way: str, settings: dict[str, object]) -> dict[str, float]:
    masks = list_images(case / "masks")
    start = start_from(read_labels(masks[0]), way)
    results = streamseg.track(
        case / "video.mp4", preset=preset, processes=False, settings=settings, **start
    )
    return score_objects((r.labels, read_labels(m)) for r, m in zip(results, masks, strict=True))


def measure(folder: Path, names: Iterable[str] = RUNS) -> Figures:
    davis, segtrack = sorted(folder.glob("davis-*")), sorted(folder.glob("segtrack-*"))
    figures: Figures = {}
    for name in names:
        preset, way, settings = RUNS[name]
        others = segtrack if way == "mask" else []
        scores = in_parallel(
            partial(score, preset=preset, way=way, settings=settings), davis + others
        )
        row = {
            title: statistics.mean(each[key] for each in scores[: len(davis)])
            for title, key in (("J", "j"), ("contour F", "contour_f"))
        }
        for case, each in zip(others, scores[len(davis) :], strict=True):
            row[case.name.removeprefix("segtrack-")] = round(each["wrong_pixels"])
        figures[name] = row
        print(name, row, flush=True)
    return figures


def main(folder: Path, run: list[str] | None = None) -> None:
    """Score the cases in FOLDER, with every run or only the named ones."""
    measure(folder, run or RUNS)


if __name__ == "__main__":
    typer.run(main)
