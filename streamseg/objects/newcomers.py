"""Blobs that have no id yet. One gets an id once it has lasted, and has gone somewhere."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from streamseg.base.kernels import needs
from streamseg.movers.finder import Movers
from streamseg.objects.blobs import Blobs, centre_of, gaps, sides_at_edge
from streamseg.objects.course import Course
from streamseg.objects.crop import Box
from streamseg.objects.frame import VideoFrame
from streamseg.objects.matching import box_overlaps
from streamseg.objects.parameters import NEWCOMERS, THINGS

needs("scipy.optimize")


class Host(NamedTuple):
    """The thing that a blob may be a part of."""

    number: int  # of its main blob
    size: np.ndarray  # when it last was in one piece


class Newcomers:
    def __init__(self) -> None:
        self._courses: list[Course] = []
        self._time = 0.0

    def update(
        self, blobs: Blobs, numbers: Sequence[int], hosts: Mapping[int, Host], movers: Movers
    ) -> dict[int, Course]:
        """Follow these blobs, and return those that have become things."""
        time = blobs.frame.time
        waiting = [
            each
            for each in self._courses
            if time - each.time <= NEWCOMERS.absence_seconds or each.time == self._time
        ]
        courses, self._time = self._match(waiting, blobs, numbers), time
        ready = {}
        for number in numbers:
            patch = blobs.patch([number])
            course = courses.get(number)
            if course and (course.frames < 2 or _keeps_shape(course, blobs, number)):
                course.see(patch, time)
            else:
                waiting = [each for each in waiting if each is not course]
                waiting.append(course := Course(patch, time))
            if number in hosts:
                course.was_part = (
                    blobs.areas[number] > NEWCOMERS.sibling * blobs.areas[hosts[number].number]
                )
            if _is_thing(course, blobs, number, hosts.get(number), movers):
                ready[number] = course
        self._courses = [each for each in waiting if each not in ready.values()]
        return ready

    def are_expected(self, blobs: Blobs) -> np.ndarray:
        """Which blobs are where one of the newcomers was going."""
        places = [each.box_at(blobs.frame.time) for each in self._courses]
        return np.any([box_overlaps(place, blobs.boxes) > 0.5 for place in places], axis=0)

    def _match(
        self, waiting: list[Course], blobs: Blobs, numbers: Sequence[int]
    ) -> dict[int, Course]:
        if not (waiting and numbers):
            return {}
        boxes, time = blobs.boxes[list(numbers)], blobs.frame.time
        fits = np.array([box_overlaps(each.box_at(time), boxes, THINGS.margin) for each in waiting])
        fits *= fits > THINGS.least_overlap
        pairs = zip(*scipy.optimize.linear_sum_assignment(fits, maximize=True), strict=True)
        return {numbers[column]: waiting[row] for row, column in pairs if fits[row, column]}


def is_apart(blobs: Blobs, number: int, host: Host) -> bool:
    """Whether a blob is too far from a thing's main one to be a part of it.

    A shirt of the wall's colour leaves a wide gap too, but does not make its wearer taller.
    """
    first, second = blobs.boxes[[number, host.number]]
    gap, side = gaps(first, second), float(blobs.areas[[number, host.number]].sum()) ** 0.5
    extent = gap + first[2:] + second[2:]
    return bool(((gap > NEWCOMERS.apart * side) & (extent > NEWCOMERS.stretched * host.size)).any())


def _keeps_shape(course: Course, blobs: Blobs, number: int) -> bool:
    """A thing's mask moves on as it was. In leaves, blobs come and go side by side."""
    return bool(blobs.under(course.patch_at(blobs.frame.time))[number] > NEWCOMERS.kept_shape)


def _is_thing(course: Course, blobs: Blobs, number: int, host: Host | None, movers: Movers) -> bool:
    """Leaves, a screen and a patch of light change, but stay where they are."""
    frame, box = blobs.frame, blobs.boxes[number]
    age, side = frame.time - course.began, course.area**0.5
    if (
        course.frames < NEWCOMERS.frames
        or course.area < NEWCOMERS.least_area * frame.small[..., 0].size
    ):
        return False
    is_growing = blobs.areas[number] > course.area and box[2:].prod() > course.origin[2:].prod()
    if sides_at_edge(box, frame).any() and (host or course.was_part or not is_growing):
        return False  # the last of something that leaves
    if movers.restless[Box(*box.astype(int).tolist()).slices].mean() > NEWCOMERS.restless:
        return not host and _way(course.origin, box, frame) > NEWCOMERS.restless_way
    if host:
        return age >= NEWCOMERS.parting_seconds and _is_beside(course, blobs, number, host.number)
    if course.was_part and age >= 2 * NEWCOMERS.parting_seconds:  # one of a group has stayed
        return True
    if not movers.is_fixed:
        return age >= NEWCOMERS.parting_seconds
    way = _way(course.origin, box, frame) / (NEWCOMERS.way + NEWCOMERS.way_share * side)
    return bool(way > 1 and way * age >= NEWCOMERS.seconds)


def _way(first: np.ndarray, last: np.ndarray, frame: VideoFrame) -> float:
    """How far opposite sides have both gone. One that is cut off by the frame's edge has no say."""
    before, now = (np.array([box[:2], box[:2] + box[2:]]) for box in (first, last))
    moved, is_cut = now - before, sides_at_edge(first, frame)
    moved = np.where(is_cut, moved[::-1], moved)
    return float(np.hypot(*(np.abs(moved).min(axis=0) * (moved[0] * moved[1] > 0))))


def _is_beside(course: Course, blobs: Blobs, number: int, main: int) -> bool:
    """Whether it is a companion. The gap between those moves, and that behind a post does not."""
    box = blobs.boxes[number]
    across, down = gaps(box, blobs.boxes[main])
    is_right = centre_of(box)[0] > centre_of(blobs.boxes[main])[0]
    first, last = (each[:2] + each[2:] * (not is_right, 0.5) for each in (course.origin, box))
    has_moved = np.abs(last - first).max() > NEWCOMERS.apart * course.area**0.5
    is_level = across > -box[2] / 2 and down < -box[3] / 2
    return bool(
        is_level and has_moved and blobs.areas[number] > NEWCOMERS.sibling * blobs.areas[main]
    )
