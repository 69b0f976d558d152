"""What the quality benchmarks share: labelled cases, starts, and the held-out half."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from common import Score

import streamseg
from streamseg.evaluation.objects import score_objects
from streamseg.evaluation.scores import RegionScores
from streamseg.sources.images import list_images, read_labels

Settings = dict[str, object]


def cases(data: Path, pattern: str) -> list[Path]:
    if found := sorted(path for path in data.glob(pattern) if path.is_dir()):
        return found
    raise streamseg.StreamsegError(f"{data} holds no {pattern}")


def truths(folder: Path) -> Iterator[np.ndarray]:
    return map(read_labels, list_images(folder))


def with_held_out(
    title: str, scores: Sequence[Score], total: Callable[[Sequence[Any]], float] = statistics.mean
) -> dict[str, float]:
    """Two columns: the whole set, and every second case, which tuning must not look at."""
    return {title: float(total(scores)), f"{title}, held out": float(total(scores[1::2]))}


def score_regions(results: Iterable[streamseg.Result], true: Iterable[np.ndarray]) -> RegionScores:
    scores = RegionScores(boundaries=False)
    for result, truth in zip(results, true, strict=True):
        scores.add(result.labels, {"": truth})
    return scores


def score_tracking(
    source: Any,
    masks: Sequence[np.ndarray],
    preset: str,
    start: str,
    settings: Settings,
    contours: bool = False,
    assist: bool = False,
) -> dict[str, float]:
    """`start` is "auto", or the first mask as a "mask", its "box" or its innermost "point"."""
    inside = (masks[0] > 0).view(np.uint8)
    depth = cv2.distanceTransform(np.pad(inside, 1), cv2.DIST_L2, 5)[1:-1, 1:-1]
    starts = {"mask": masks[0], "box": cv2.boundingRect(inside), "point": cv2.minMaxLoc(depth)[3]}
    given: dict[str, Any] = {start: starts.get(start, True), "assist": assist}
    results = streamseg.track(source, preset=preset, processes=False, settings=settings, **given)
    return score_objects(zip((result.labels for result in results), masks, strict=True), contours)
