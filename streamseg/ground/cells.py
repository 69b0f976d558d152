"""Lays a scan's beams over square cells."""

import math

import numpy as np

from streamseg.arrays import ByteMap, Floats, IntMatrix, Matrix
from streamseg.base.kernels import kernel
from streamseg.base.metres import BLOCKED, FREE, UNKNOWN, Grid


class Cells:
    """A grid around beams at the angles `beams`, whose views begin at the ranges `starts`."""

    def __init__(
        self,
        beams: np.ndarray,
        increment: float,
        starts: np.ndarray,
        range_max: float,
        resolution: float,
    ) -> None:
        widest = min(np.abs(beams).max() + increment, math.pi / 2)
        ahead, aside = (math.ceil(range_max * n / resolution) for n in (1, math.sin(widest)))
        self._resolution, self._origin = resolution, (0.0, -aside * resolution)
        self._shape = 2 * aside, ahead
        y, x = np.mgrid[-aside : aside + 1, : ahead + 1] * resolution
        # Cells lie on one side of each axis, so their corners are their extremes.
        ranges = _extremes(np.hypot(x, y))
        places = _extremes((np.arctan2(y, x) - beams[0]) / increment).round()
        firsts, lasts = places.T
        index = np.flatnonzero((lasts >= 0) & (firsts < len(beams)) & (ranges[:, 0] < range_max))
        self._cells = np.column_stack([index, places[index]]).astype(np.int32)
        self._ranges = ranges[index].astype(np.float32)
        self._starts, self._range_max = starts.astype(np.float32), range_max

    def fill(self, clear: np.ndarray, hits: np.ndarray) -> Grid:
        """Each beam is free up to `clear`, and meets an obstacle at `hits`."""
        cells = np.full(self._shape, UNKNOWN, np.uint8)
        beams = np.minimum(clear, self._range_max).astype(np.float32), hits.astype(np.float32)
        _fill(cells, self._cells, self._ranges, self._starts, *beams)
        return Grid(self._resolution, self._origin, cells)


def _extremes(corners: np.ndarray) -> np.ndarray:
    """(cells, 2): the least and the greatest of each cell's four corners."""
    four = np.stack([corners[1:, 1:], corners[1:, :-1], corners[:-1, 1:], corners[:-1, :-1]])
    return np.column_stack([four.min(axis=0).ravel(), four.max(axis=0).ravel()])


@kernel
def _fill(
    grid: ByteMap, cells: IntMatrix, ranges: Matrix, starts: Floats, clear: Floats, hits: Floats
) -> None:
    """A cell is blocked if any beam ends in it, and free only if all of it is seen to be."""
    flat = grid.reshape(-1)
    for n in range(len(cells)):
        first, last, near, far = cells[n, 1], cells[n, 2], ranges[n, 0], ranges[n, 1]
        is_free, is_blocked = first >= 0 and last < len(starts), False
        for beam in range(max(first, 0), min(last + 1, len(starts))):
            is_free &= (starts[beam] <= near) & (far <= clear[beam])
            is_blocked |= (near <= hits[beam]) & (hits[beam] < far)
        flat[cells[n, 0]] = BLOCKED if is_blocked else FREE if is_free else UNKNOWN
