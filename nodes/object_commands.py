"""What the object tracker can be told, as it comes from Python or the control socket."""

import zlib
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from streamseg.arrays import LabelMap
from streamseg.base.errors import StreamsegError
from streamseg.base.results import LONGEST_LABEL
from streamseg.objects import masks
from streamseg.objects.crop import Box
from streamseg.objects.detecting import DetectingTracker
from streamseg.objects.matching import Detected
from streamseg.objects.trail import Patch
from streamseg.sources.frames import to_bgr
from streamseg.sources.images import decode_image, is_lossy, read_labels

BoxValues = tuple[float, float, float, float]
Point = tuple[float, float]


MOST_POINTS = 16


class Command(msgspec.Struct, forbid_unknown_fields=True):
    def apply(self, tracker: DetectingTracker) -> dict[str, object]:
        raise NotImplementedError


class Add(Command):
    box: BoxValues | None = None
    point: Point | None = None
    mask_png: bytes | None = None
    index: int | None = None  # of the frame that it refers to; the newest if not given

    def apply(self, tracker: DetectingTracker) -> dict[str, object]:
        if sum(start is not None for start in (self.box, self.point, self.mask_png)) != 1:
            raise StreamsegError("give one of a box, a point and a mask")
        if self.box:
            return {"ids": [tracker.add_box(self.box, self.index)]}
        if self.point:
            return {"ids": [tracker.add_point(self.point, self.index)]}
        return {"ids": tracker.add_mask(read_mask(self.mask_png or b""), self.index)}


class Correct(Command):
    id: int
    box: BoxValues | None = None
    point: list[float | Point] = []  # one, or a list of them
    not_point: list[float | Point] = []
    mask_png: bytes | None = None
    index: int | None = None

    def apply(self, tracker: DetectingTracker) -> dict[str, object]:
        points, not_points = _points(self.point), _points(self.not_point)
        if self.box and self.mask_png is not None:
            raise StreamsegError("give a box or a mask, not both")
        if not (self.box or points or not_points or self.mask_png is not None):
            raise StreamsegError("give a box, a point, a not_point or a mask")
        if both := set(points) & set(not_points):
            raise StreamsegError("{:g},{:g} is both a point and a not_point".format(*both.pop()))
        mask = None
        if self.mask_png is not None:
            values = read_mask(self.mask_png)
            mask = (values == values.max()).view(np.uint8)
            if np.count_nonzero(values) > np.count_nonzero(mask):
                raise StreamsegError("the mask holds several objects; give one to correct")
        tracker.correct(
            self.id, self.index, mask=mask, box=self.box, points=points, not_points=not_points
        )
        return {}


class Detection(Command):
    box: BoxValues
    label: Annotated[str, Meta(max_length=LONGEST_LABEL)] | None = None
    score: Annotated[float, Meta(ge=0, le=1)] = 1.0
    class_id: Annotated[int, Meta(ge=0, lt=2**31)] | None = None
    mask_png: bytes | None = None
    may_start: bool = True  # a weak one only bears out an object that is there already

    def __post_init__(self) -> None:
        """A label alone gets a number that is the same in every run."""
        if not self.label:
            self.label = None if self.class_id is None else str(self.class_id)
        elif self.class_id is None:
            self.class_id = zlib.crc32(self.label.encode()) >> 1

    def fitted(self, shape: tuple[int, int]) -> Detected:
        """Detectors' boxes often hang far over the edge, and their masks may be empty."""
        box, patch = Box(*masks.fit_box(self.box, shape, may_overhang=1)), None
        if self.mask_png is not None:
            mask = (read_labels(self.mask_png) > 0).view(np.uint8)
            masks.check_mask(mask, shape)
            patch = Patch.of(mask) if mask.any() else None
        return Detected(box, patch, self.label, self.class_id, self.score, self.may_start)


class Update(Command):
    detections: list[Detection]
    index: int | None = None

    def apply(self, tracker: DetectingTracker) -> dict[str, object]:
        shape = tracker.frame(self.index).shape
        return {"ids": tracker.take(fitted(self.detections, shape), self.index)}


class Remove(Command):
    id: int

    def apply(self, tracker: DetectingTracker) -> dict[str, object]:
        tracker.set_aside(self.id)
        return {}


class Restore(Remove):
    def apply(self, tracker: DetectingTracker) -> dict[str, object]:
        tracker.restore(self.id)
        return {}


class Pick(Command):
    """An `add` or a `correct` from the live view, which may have been paused for long.

    So it brings the picture, and for a correction the mask that was shown.
    """

    index: int
    time: float
    shape: tuple[int, int]
    jpeg: bytes
    id: int | None = None
    box: BoxValues | None = None
    point: Point | None = None
    not_point: Point | None = None
    mask_png: bytes | None = None

    def apply(self, tracker: DetectingTracker) -> dict[str, object]:
        index, object_id = self.index, self.id
        if self.shape != tracker.frame(None).shape:
            raise StreamsegError("the frame's size has changed since that picture")
        if not tracker.holds(index):
            tracker.history.lend(to_bgr(decode_image(self.jpeg), "the picture"), index, self.time)
        time = tracker.frame(index).time
        if object_id is None:
            Add(self.box, self.point, self.mask_png, index).apply(tracker)
            object_id = next(reversed(tracker.tracks))
        else:
            record = tracker.records.get(object_id)
            shown = None if self.box or (record and record.trail.at(time)) else self.mask_png
            points = [*(self.point or ())], [*(self.not_point or ())]
            Correct(object_id, self.box, *points, shown, index).apply(tracker)
        return {"id": object_id, "patch": tracker.records[object_id].trail.at(time)}


def fitted(detections: list[Detection], shape: tuple[int, int]) -> list[Detected]:
    if (count := len(detections)) > masks.MOST_OBJECTS:
        raise StreamsegError(f"there are {count} detections; the limit is {masks.MOST_OBJECTS}")
    return [each.fitted(shape) for each in detections]


def read_mask(file: Path | bytes) -> LabelMap:
    values = read_labels(file, as_objects=True)
    if isinstance(file, bytes):
        return masks.object_ids(values, "the mask")
    return masks.object_ids(values, str(file), is_lossy(file))


def _points(values: list[float | Point]) -> list[Point]:
    if len(values) > MOST_POINTS:
        raise StreamsegError(f"the limit is {MOST_POINTS} points of a kind")
    try:
        if values and isinstance(values[0], float):
            return [msgspec.convert(values, Point)]
        return msgspec.convert(values, list[Point])
    except msgspec.ValidationError:
        raise StreamsegError(f"a point is 2 numbers, not {values}") from None
