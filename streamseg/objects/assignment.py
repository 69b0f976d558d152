"""Which blob each thing is in, and which further blobs are parts of it."""

from collections.abc import Mapping

import numpy as np
import scipy

from streamseg.base.kernels import needs
from streamseg.objects.blobs import Blobs, gaps, sides_at_edge
from streamseg.objects.course import Course
from streamseg.objects.matching import box_overlaps
from streamseg.objects.newcomers import Host, is_apart
from streamseg.objects.parameters import NEWCOMERS, THINGS
from streamseg.objects.track import Track

needs("scipy.optimize")


def main_blobs(
    blobs: Blobs, courses: Mapping[int, Course], tracks: Mapping[int, Track], spoken_for: np.ndarray
) -> dict[int, int]:
    """By id. A thing that gets no blob of its own joins the one that it is on."""
    if not (courses and len(blobs)):
        return {}
    ids, time = list(courses), blobs.frame.time
    covers = np.array([blobs.under(course.patch_at(time)) for course in courses.values()])
    fits = np.array([_fits(blobs, courses[n], tracks[n], covers[row]) for row, n in enumerate(ids)])
    has_rival = ((fits > 0).sum(axis=0) > 1) | ((fits > 0).sum(axis=1, keepdims=True) > 1)
    for row, number in np.argwhere(fits).tolist():
        track = tracks[ids[row]]
        if has_rival[row, number] or track.state != "tracked":
            distance = track.appearance.distance(blobs.appearance(number))
            is_stranger = track.state != "tracked" and distance > THINGS.stranger
            fits[row, number] *= (1 - distance) ** THINGS.looks * (not is_stranger)
    fits *= np.where(spoken_for, THINGS.newcomer, 1)
    room = (blobs.areas / np.array([[course.area] for course in courses.values()]) - 1).clip(0, 1)
    joining = np.diag(THINGS.joining * (covers * room).max(axis=1))
    pairs = zip(
        *scipy.optimize.linear_sum_assignment(np.hstack((fits, joining)), maximize=True),
        strict=True,
    )
    main = {ids[row]: int(n) for row, n in pairs if n < len(blobs) and fits[row, n]}
    for object_id, cover in zip(ids, covers, strict=True):
        number = int(cover.argmax())
        may_join = tracks[object_id].state == "tracked" or number in main.values()
        if may_join and cover[number] > THINGS.least_cover:
            main.setdefault(object_id, number)
    return main


def recognised(blobs: Blobs, numbers: list[int], tracks: Mapping[int, Track]) -> dict[int, int]:
    """After a restart or a reconnection, things are known by their appearance alone."""
    if not (tracks and numbers):
        return {}
    ids, pixels = list(tracks), blobs.frame.small[..., 0].size
    is_same = np.array(
        [
            [
                abs(np.log(blobs.areas[number] / pixels / track.appearance.area)) < np.log(2)
                and track.appearance.distance(blobs.appearance(number)) < THINGS.same
                for number in numbers
            ]
            for track in tracks.values()
        ]
    )
    is_sure = is_same & (is_same.sum(axis=0) == 1) & (is_same.sum(axis=1, keepdims=True) == 1)
    return {ids[row]: numbers[column] for row, column in np.argwhere(is_sure).tolist()}


def spare_blobs(blobs: Blobs, courses: Mapping[int, Course], main: Mapping[int, int]) -> list[int]:
    """Those that may be new things. A heel or a shadow leaves a moment after its owner."""
    is_spare = np.ones(len(blobs), bool)
    is_spare[list(main.values())] = False
    for object_id, course in courses.items():
        if object_id not in main and sides_at_edge(course.patch.box, blobs.frame).any():
            gap = gaps(course.box_at(course.time), blobs.boxes).max(axis=1)
            is_spare &= (gap > course.area**0.5) | (blobs.areas > course.area)
    return np.flatnonzero(is_spare).tolist()


def hosts_of(
    blobs: Blobs, courses: Mapping[int, Course], main: Mapping[int, int]
) -> dict[int, Host]:
    """For each further blob that may be a part of a thing, that thing."""
    hosts, nearest = {}, np.full(len(blobs), NEWCOMERS.near)
    nearest[list(main.values())] = -np.inf
    for object_id, number in main.items():
        course = courses[object_id]
        gap = gaps(course.box_at(blobs.frame.time), blobs.boxes).max(axis=1) / course.area**0.5
        for part in np.flatnonzero(gap < nearest).tolist():
            if not is_apart(blobs, part, host := Host(number, course.whole)):
                hosts[part], nearest[part] = host, gap[part]
    return hosts


def _fits(blobs: Blobs, course: Course, track: Track, cover: np.ndarray) -> np.ndarray:
    """How well each blob fits one thing, by place and size: 0 if it cannot be that thing."""
    time = blobs.frame.time
    away = 0.0 if track.state == "tracked" else time - track.seen_at
    margin = THINGS.margin + THINGS.margin_per_second * away
    places = [course.box_at(each) for each in ((time, course.time) if away else (time,))]
    overlaps = np.max([box_overlaps(place, blobs.boxes, margin) for place in places], axis=0)
    ratios = np.minimum(blobs.areas / course.area, course.area / blobs.areas)
    is_sized = (ratios > THINGS.least_ratio) | ((cover > 0) & (not away))
    return overlaps * ratios**0.5 * (overlaps > THINGS.least_overlap) * is_sized / (1 + away)
