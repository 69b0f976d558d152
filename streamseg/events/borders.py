"""When one thing has crossed a line or a zone's border. Hysteresis makes a lingerer count once."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from streamseg.base.results import Direction, Point
from streamseg.events.layout import turn

LINE_MARGIN = 0.3  # of a thing's size: how far past a line its centroid must be
ZONE_MARGIN = 0.4  # and how far out of a zone
LEAST_MARGIN = 3.0  # pixels
GLITCH_SECONDS = 0.12  # a mask that jumps and is back within this has gone nowhere
SETTLED_SECONDS = 2.0  # past a line for this long, a thing has crossed it by however little


class Sighting(NamedTuple):
    time: float
    point: Point
    size: tuple[float, float]  # width and height

    def margin(self, share: float, normal: Point) -> float:
        """Thin things sway by more than their width, so their length counts too."""
        width, height = self.size
        across = abs(normal[0]) * width + abs(normal[1]) * height
        return max(LEAST_MARGIN, share * max(across, math.sqrt(width * height)))


def directions(points: list[Point]) -> tuple[Direction, Direction]:
    """The two ways over a line, as they look in the picture. The first is along an axis."""
    (x1, y1), (x2, y2) = points
    return ("down", "up") if abs(x2 - x1) >= abs(y2 - y1) else ("right", "left")


class Line:
    def __init__(self, points: list[Point], ways: tuple[Direction, Direction]) -> None:
        # In the order that makes distances positive below the line, or to its right.
        is_level = ways[0] == "down"
        self._a, self._b = a, b = sorted(points, key=lambda p: p[0] if is_level else -p[1])
        self._length, self.ways = math.dist(a, b), ways
        self.normal = (a[1] - b[1]) / self._length, (b[0] - a[0]) / self._length

    def distance(self, point: Point) -> float:
        return turn(self._a, self._b, point) / self._length

    def is_between_ends(self, start: Point, end: Point) -> bool:
        """Of a step from one side to the other."""
        return turn(start, end, self._a) * turn(start, end, self._b) <= 0


class Passage:
    """One thing's way past one line."""

    def __init__(self, line: Line, first: Sighting) -> None:
        self._line, self._point = line, first.point
        self._side = 1 if line.distance(first.point) >= 0 else -1  # on which it is counted
        self._is_over = False  # its centroid is on the other side
        self._was_clear = False  # of the line, on its side
        self._through = 0  # steps over the segment itself, less those back
        self._home_at = first.time  # when it was last on its side
        self.step(first)

    def step(self, now: Sighting) -> Direction | None:
        past = -self._side * self._line.distance(now.point)
        if (past > 0) != self._is_over:
            self._is_over = past > 0
            if self._line.is_between_ends(self._point, now.point):
                self._through += 1 if self._is_over else -1
        self._point = now.point
        is_clear = abs(past) > now.margin(LINE_MARGIN, self._line.normal)
        if not self._is_over:
            self._home_at = now.time
            if is_clear:
                self._was_clear, self._through = True, 0
            return None
        seconds = now.time - self._home_at
        has_settled = self._was_clear and seconds >= SETTLED_SECONDS
        if not (has_settled or (is_clear and seconds >= GLITCH_SECONDS)):
            return None
        way = self._way()
        self._side, self._is_over, self._through = -self._side, False, 0
        self._was_clear, self._home_at = is_clear, now.time
        return way

    def end(self) -> Direction | None:
        """A thing may vanish just past the line, as through a door."""
        return self._way() if self._is_over and self._was_clear else None

    def _way(self) -> Direction | None:
        return self._line.ways[self._side > 0] if self._through > 0 else None


class Zone:
    def __init__(self, corners: list[Point]) -> None:
        self._corners = np.array(corners, np.float32)
        self._sides = np.roll(self._corners, -1, axis=0) - self._corners

    def holds(self, point: Point) -> bool:
        return bool(cv2.pointPolygonTest(self._corners, point, False) >= 0)

    def is_clear_of(self, outside: Sighting) -> bool:
        offsets, sides = np.array(outside.point) - self._corners, self._sides
        along = (offsets * sides).sum(axis=1) / (sides**2).sum(axis=1).clip(1e-9)
        offsets -= along.clip(0, 1)[:, None] * sides
        x, y = offsets[np.hypot(*offsets.T).argmin()].tolist()
        distance = max(math.hypot(x, y), 1e-9)
        return distance > outside.margin(ZONE_MARGIN, (x / distance, y / distance))
