"""Where followed things stand on the ground, and how fast they move over it."""

from collections import deque

import msgspec
import numpy as np

from streamseg.base.results import ObjectStatus, Point, Region, Runs
from streamseg.ground.camera import GroundCamera

_FOOT = 0.1  # of a thing's height: enough to hold both feet, or both wheels
_WINDOW = 0.7  # seconds of positions that a velocity is fitted to
_SHORTEST = 0.19  # seconds; over less, a pixel's jitter would swamp it
_LONGEST_GAP = 2.5


class Footing:
    def __init__(self, camera: GroundCamera, ignored: Runs | None) -> None:
        self._camera = camera
        self._ignored = ignored.decode() > 0 if ignored else None
        self._paths: dict[int, deque[tuple[float, float, float]]] = {}  # time, x, y

    def forget(self) -> None:
        self._paths = {}

    def place(
        self, time: float, runs: Runs, regions: list[Region], objects: list[ObjectStatus]
    ) -> list[ObjectStatus]:
        """The objects, with a position and a velocity for each whose foot can be measured."""
        ends = runs.lengths.cumsum(dtype=np.int64)
        feet = {r.id: foot for r in regions if (foot := self._foot(r, runs, ends))}
        points = self._camera.locate(np.array(list(feet.values()))).tolist() if feet else []
        places = {n: (x, y) for n, (x, y) in zip(feet, points, strict=True) if np.isfinite(x)}
        # A path ends where its thing is not seen, since it may turn up anywhere.
        self._paths = {n: self._paths.get(n, deque()) for n in places}
        return [
            msgspec.structs.replace(
                status,
                ground_position=_in_mm(*places[status.id]),
                ground_velocity=self._velocity(status.id, time, places[status.id]),
            )
            if status.id in places
            else status
            for status in objects
        ]

    def _foot(self, region: Region, runs: Runs, ends: np.ndarray) -> Point | None:
        """The middle of its lower edge, unless the frame's edge or something else cuts that off."""
        (rows, columns), (_, top, _, height) = runs.shape, region.box
        below = top + height
        if below >= rows:
            return None
        band = np.array([below - max(1, round(_FOOT * height)), below]) * columns
        first, last = np.searchsorted(ends, band, "right")
        own = first + np.flatnonzero(runs.ids[first:last] == region.id)
        if not own.size:
            return None
        rights = (ends[own] - 1) % columns
        left, right = (rights + 1 - runs.lengths[own]).min(), rights.max()
        if left == 0 or right == columns - 1:
            return None
        # Masks are not exact, so what hides the foot may begin a little below it.
        row, across = min(below + 1, rows - 1), np.arange(left, right + 1)
        hidden = runs.ids[np.searchsorted(ends, row * columns + across, "right")] > 0
        if self._ignored is not None:
            hidden |= self._ignored[row, across]
        return None if hidden.mean() > 0.5 else ((left + right) / 2, below - 0.5)

    def _velocity(self, thing: int, time: float, place: Point) -> Point | None:
        path = self._paths[thing]
        if path and not 0 < time - path[-1][0] < _LONGEST_GAP:
            path.clear()
        path.append((time, *place))
        while len(path) > 2 and time - path[1][0] >= _WINDOW:
            path.popleft()
        if time - path[0][0] < _SHORTEST:
            return None
        centred = np.array(path) - np.mean(path, axis=0)
        spread, x, y = (centred[:, 0] @ centred).tolist()
        return _in_mm(x / spread, y / spread)


def _in_mm(x: float, y: float) -> Point:
    return round(x, 3), round(y, 3)
