"""Pairs a frame's detections with the objects, as those stood in that frame."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import scipy

from streamseg.arrays import Floats
from streamseg.base.kernels import needs
from streamseg.objects.crop import Box
from streamseg.objects.frame import VideoFrame
from streamseg.objects.parameters import MATCHING
from streamseg.objects.records import Record
from streamseg.objects.trail import Patch
from streamseg.vision import palette

needs("scipy.optimize")

_SIDE = 24  # of the thumbnail whose colours are counted
_BELL = np.outer(np.hanning(_SIDE), np.hanning(_SIDE))  # a box's corners are mostly background


class Detected(NamedTuple):
    """A detection that fits its frame."""

    box: Box
    patch: Patch | None = None
    label: str | None = None
    class_id: int | None = None
    score: float = 1.0
    may_start: bool = True


def colours_of(frame: VideoFrame, box: Box, patch: Patch | None) -> Floats:
    thumbnail = cv2.resize(frame.crop(box), (_SIDE, _SIDE))
    colours = palette.quantise(cv2.cvtColor(thumbnail, cv2.COLOR_BGR2Lab))
    weights = _BELL * (patch.within(box, _BELL.shape) + 0.01) if patch else _BELL
    counts = np.bincount(colours.ravel(), weights.ravel(), palette.COLOURS)
    return palette.smooth((counts / counts.sum()).astype(np.float32)[None])[0]


def box_overlaps(box: np.ndarray, others: np.ndarray, margin: float = 0.0) -> np.ndarray:
    """Intersection over union, with each box widened on all sides by `margin` of its size."""
    boxes = np.vstack((box, others))
    first, size = boxes[:, :2] - margin * boxes[:, 2:], (1 + 2 * margin) * boxes[:, 2:]
    last, areas = first + size, size.prod(axis=1)
    shared = (np.minimum(last[0], last[1:]) - np.maximum(first[0], first[1:])).clip(0).prod(axis=1)
    return shared / (areas[0] + areas[1:] - shared)


def match(
    frame: VideoFrame, detections: Sequence[Detected], records: Mapping[int, Record], is_raw: bool
) -> dict[int, int]:
    """For the number of each detection that is of a known object, that object's id."""
    ids = [object_id for object_id, record in records.items() if record.trail]
    if not (ids and detections):
        return {}
    boxes = np.array([each.box for each in detections], float)
    colours = np.array([colours_of(frame, each.box, each.patch) for each in detections])
    if is_raw:  # a label may flip from frame to frame
        detections = [each._replace(label=None) for each in detections]
    fits = np.array([_fits(frame, records[each], detections, boxes, colours) for each in ids])
    if is_raw:
        fits *= np.array([_constancy(records[each], boxes) for each in ids])
    pairs = zip(*scipy.optimize.linear_sum_assignment(fits, maximize=True), strict=True)
    return {int(number): ids[row] for row, number in pairs if fits[row, number]}


def is_explained(
    shown: Patch | None, detections: Sequence[Detected], least: float = MATCHING.covered
) -> bool:
    """Whether so much of a mask lies on these detections."""
    if not shown:
        return False
    covered = np.zeros_like(shown.mask)
    for each in detections:
        patch = each.patch or Patch(np.array(each.box, float), np.ones((1, 1), np.uint8))
        covered |= patch.within(shown.box, covered.shape)
    return (covered & shown.mask).sum() > least * shown.mask.sum()


def _constancy(record: Record, boxes: np.ndarray) -> np.ndarray:
    """A mask may slide onto its neighbour, but that does not change its own last detection."""
    if record.confirmed_box is None or record.score is None:
        return np.ones(len(boxes))
    ratios = boxes[:, 3] / record.confirmed_box[3]
    return np.minimum(ratios, 1 / ratios) / (1 + MATCHING.missed * record.misses)


def _fits(
    frame: VideoFrame,
    record: Record,
    detections: Sequence[Detected],
    boxes: np.ndarray,
    colours: np.ndarray,
) -> np.ndarray:
    """How well each detection fits one object: 0 if it cannot be that object."""
    shown = record.trail.at(frame.time)
    likeness = np.ones(len(boxes))
    if record.colours is not None:
        likeness = np.sqrt(colours * record.colours).sum(axis=1)
    overlaps = np.zeros(len(boxes))
    if shown:
        overlaps = box_overlaps(shown.box, boxes)
        for number in np.flatnonzero(overlaps).tolist():
            if patch := detections[number].patch:
                overlaps[number] = (overlaps[number] + shown.overlap(patch)) / 2
    # It is hidden, or its mask may have slid off: then its place counts only with its colours.
    last, ahead = record.trail.path_to(frame.time)
    places = [ahead]
    centre = ahead[:2] + ahead[2:] / 2
    if ((centre > 0) & (centre < frame.size)).all():
        places.append(last)  # it may have stopped, unless it was on its way out of the frame
    if (shown or record.misses) and record.confirmed_box is not None:
        places.append(record.confirmed_box)
    nearby = np.max([box_overlaps(place, boxes, MATCHING.margin) for place in places], axis=0)
    away = np.clip(frame.time - record.confirmed_at, 0, MATCHING.dormant_seconds)
    needed = MATCHING.least_likeness + MATCHING.likeness_per_second * away
    guesses = MATCHING.guess * nearby * (likeness > needed)
    differs = [
        bool(record.label and each.label) and each.label != record.label for each in detections
    ]
    least = np.where(differs, MATCHING.relabelling_overlap, MATCHING.least_overlap)
    fits = np.maximum(overlaps, guesses)
    return np.where(fits > least, fits - least, 0) * (likeness**2 + 0.01)
