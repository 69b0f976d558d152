"""Scores of followed objects: J and contour F (DAVIS), and wrong pixels (SegTrack)."""

import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from streamseg.evaluation.volumes import Tally, boundary_map

_TOLERANCE = 0.008  # of the diagonal


def jaccard(found: np.ndarray, truth: np.ndarray) -> float:
    union = np.count_nonzero(found | truth)
    return np.count_nonzero(found & truth) / union if union else 1.0


def contour_f(found: np.ndarray, truth: np.ndarray) -> float:
    ours, theirs = boundary_map(found), boundary_map(truth)
    if not ours.any() or not theirs.any():
        return float(ours.any() == theirs.any())
    radius = math.ceil(_TOLERANCE * math.hypot(*found.shape))
    x, y, width, height = cv2.boundingRect((ours | theirs).view(np.uint8))
    ours, theirs = (edge[y : y + height, x : x + width] for edge in (ours, theirs))
    near_ours, near_theirs = (
        cv2.distanceTransform((~edge).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) <= radius
        for edge in (ours, theirs)
    )
    return Tally((ours & near_theirs).sum(), ours.sum(), (theirs & near_ours).sum(), theirs.sum()).f


def score_objects(
    frames: Iterable[tuple[np.ndarray, np.ndarray]], contours: bool = True
) -> dict[str, float]:
    """From each frame's found and true labels.

    J and F leave out the first and last frames, wrong pixels only the first, if there are enough.
    """
    measures = {"j": jaccard} | ({"contour_f": contour_f} if contours else {})
    rows: list[dict[tuple[str, int], float]] = []
    wrong, objects = [], set[int]()
    for found, truth in _with_matching_ids(frames):
        objects |= _ids(truth)
        masks = {each: (found == each, truth == each) for each in objects | _ids(found)}
        rows.append({(key, n): f(*masks[n]) for key, f in measures.items() for n in masks})
        wrong.append(np.count_nonzero(found != truth))
    figures: dict[str, float] = {"frames": len(wrong)}
    for key in measures:
        values = [row.get((key, each), 1.0) for row in rows[1:-1] or rows for each in objects]
        figures[key] = float(np.mean(values or [0.0]))
    return figures | {"wrong_pixels": float(np.mean(wrong[1:] or wrong))}


def _with_matching_ids(
    frames: Iterable[tuple[np.ndarray, np.ndarray]],
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A binary mask's 255 is object 1, which is the id that a box or a point gets."""
    for pair in frames:
        found, truth = (
            labels // 255 if ((labels == 0) | (labels == 255)).all() else labels for labels in pair
        )
        yield found, truth


def _ids(labels: np.ndarray) -> set[int]:
    return set(np.unique(labels[labels > 0]).tolist())
