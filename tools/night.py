"""Scores on the labelled videos turned grey, and with a switch between day and night."""

import statistics
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import typer
from common import Figures, footage, in_parallel

import streamseg
from streamseg.evaluation.objects import jaccard
from streamseg.evaluation.scores import RegionScores
from streamseg.sources.images import list_images, read_labels
from streamseg.sources.video_file import VideoFile

SWITCH = 15
# Which frames are grey.
NIGHTS = {
    "colour": range(0),
    "grey": range(10**6),
    "turning grey": range(SWITCH, 10**6),
    "turning to colour": range(SWITCH),
}


def frames(case: Path, night: str) -> Iterator[np.ndarray]:
    for index, image in enumerate(footage(case / "video.mp4")):
        yield cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if index in NIGHTS[night] else image


def timing(case: Path) -> dict[str, float]:
    with closing(VideoFile(case / "video.mp4", 30)) as video:
        return {"source.fps": video.fps}


def volume_f(case: Path, preset: str, night: str) -> float:
    scores = RegionScores(boundaries=False)
    results = streamseg.segment(frames(case, night), preset, False, settings=timing(case))
    for result, path in zip(results, list_images(case / "labels"), strict=True):
        scores.add(result.labels, {"truth": read_labels(path)})
    return scores.vpr.f


def region_count(case: Path, preset: str, night: str) -> float:
    results = streamseg.segment(frames(case, night), preset, False, settings=timing(case))
    return statistics.mean(len(result.regions) for result in results)


def object_j(case: Path, preset: str, night: str) -> float:
    masks = list_images(case / "masks")
    results = streamseg.track(frames(case, night), masks[0], preset, False, settings=timing(case))
    pairs = zip(results, masks, strict=True)
    return statistics.mean([jaccard(r.labels > 0, read_labels(m) > 0) for r, m in pairs][1:-1])


def measure(data: Path, presets: tuple[str, ...] = ("default", "learned")) -> Figures:
    scenes, davis = sorted(data.glob("scenes/*")), sorted(data.glob("objects/davis-*"))
    figures: Figures = {}
    for preset in presets:
        counts = {}
        for night in NIGHTS:
            vpr = in_parallel(partial(volume_f, preset=preset, night=night), scenes)
            j = in_parallel(partial(object_j, preset=preset, night=night), davis)
            row = figures[f"{preset}, {night}"] = {
                "VPR F": statistics.mean(vpr),
                "VPR F, held out": statistics.mean(vpr[1::2]),
                "J": statistics.mean(j),
                "J, held out": statistics.mean(j[1::2]),
            }
            if night in ("colour", "grey"):
                counts[night] = in_parallel(
                    partial(region_count, preset=preset, night=night), davis
                )
                row["fewest regions"] = float(np.divide(counts[night], counts["colour"]).min())
            print(preset, night, row, flush=True)
    return figures


def main(data: Path) -> None:
    """Score `scenes` and `objects/davis-*` in DATA."""
    measure(data)


if __name__ == "__main__":
    typer.run(main)
