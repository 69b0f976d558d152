"""A user's lines and zones: read, checked, and fitted to the frame."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from streamseg.base.errors import StreamsegError
from streamseg.base.results import LONGEST_SIDE, Point

MOST_LINES = MOST_ZONES = 32
MOST_CORNERS = 64
LONGEST_NAME = 64  # characters

Shape = tuple[int, int]  # rows, columns


@dataclass(frozen=True)
class Layout:
    lines: dict[str, list[Point]]
    zones: dict[str, list[Point]]

    @classmethod
    def read(cls, lines: Mapping[str, Any], zones: Mapping[str, Any]) -> "Layout":
        """Coordinates are a flat list, a list of pairs, or text with commas."""
        for kind, given, most in (("line", lines, MOST_LINES), ("zone", zones, MOST_ZONES)):
            if len(given) > most:
                raise StreamsegError(f"there are {len(given)} {kind}s; the limit is {most}")
            for name in given:
                if not name.strip() or len(name) > LONGEST_NAME:
                    raise StreamsegError(
                        f"a {kind}'s name is 1 to {LONGEST_NAME} characters, not {name!r:.80}"
                    )
        return cls(
            {name: _line(f"the line {name!r}", values) for name, values in lines.items()},
            {name: _zone(f"the zone {name!r}", values) for name, values in zones.items()},
        )

    def check(self, shape: Shape) -> None:
        """The frame's border is inside it: x runs from 0 to the width."""
        height, width = shape
        for kind, figures in (("line", self.lines), ("zone", self.zones)):
            for name, points in figures.items():
                for x, y in points:
                    if not (0 <= x <= width and 0 <= y <= height):
                        raise StreamsegError(
                            f"the {kind} {name!r} has the point {x:g},{y:g} "
                            f"outside the frame of {width}x{height}"
                        )
        for name, points in self.lines.items():
            for values, side in zip(zip(*points, strict=True), (width, height), strict=True):
                if max(values) == 0 or min(values) >= side - 1:
                    raise StreamsegError(
                        f"the line {name!r} lies along the frame's edge, where nothing can cross it"
                    )

    def scaled(self, old: Shape, new: Shape) -> "Layout":
        def scale(figures: dict[str, list[Point]]) -> dict[str, list[Point]]:
            return {
                name: [(x * new[1] / old[1], y * new[0] / old[0]) for x, y in points]
                for name, points in figures.items()
            }

        return self if old == new else Layout(scale(self.lines), scale(self.zones))


def turn(a: Point, b: Point, c: Point) -> float:
    """Twice the triangle's area; its sign tells on which side of a to b the point c lies."""
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


def _line(what: str, values: Any) -> list[Point]:
    points = _points(what, values, "X1,Y1,X2,Y2", range(2, 3))
    if math.dist(*points) < 1:
        raise StreamsegError(f"{what} has no length: its ends are the same pixel")
    return points


def _zone(what: str, values: Any) -> list[Point]:
    form = f"X1,Y1,X2,Y2,X3,Y3,... (3 to {MOST_CORNERS} corners)"
    given = _points(what, values, form, range(3, MOST_CORNERS + 1))
    # Drawing tools repeat the first corner at the end.
    corners = [a for a, b in itertools.pairwise([*given, given[0]]) if a != b]
    sides = list(itertools.pairwise(corners + corners[:1]))
    for (a, b), (c, d) in itertools.combinations(sides, 2):
        if turn(a, b, c) * turn(a, b, d) < 0 and turn(c, d, a) * turn(c, d, b) < 0:
            raise StreamsegError(f"{what} crosses itself; give its corners in order around it")
    if abs(sum(turn(given[0], a, b) for a, b in sides)) < 2:
        raise StreamsegError(f"{what} has no area")
    return corners


def _points(what: str, values: Any, form: str, counts: range) -> list[Point]:
    try:
        parts = values.split(",") if isinstance(values, str) else values
        if not isinstance(parts, list | tuple):
            raise TypeError
        if all(isinstance(part, list | tuple) and len(part) == 2 for part in parts):
            parts = list(itertools.chain(*parts))
        numbers = [math.nan if isinstance(part, bool) else float(part) for part in parts]
        points = list(zip(numbers[::2], numbers[1::2], strict=True))
        if len(points) not in counts or not all(map(math.isfinite, numbers)):
            raise ValueError
    except (TypeError, ValueError):
        raise StreamsegError(f"{what} takes {form}, not {values!r:.80}") from None
    for x, y in points:
        if not (0 <= x <= LONGEST_SIDE and 0 <= y <= LONGEST_SIDE):
            raise StreamsegError(f"{what} has the point {x:g},{y:g} outside the frame")
    if max(numbers) <= 1:
        raise StreamsegError(f"{what} must be in pixels, not in shares of the frame")
    return points
