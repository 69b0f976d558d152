"""Turns the ground's mask into ranges, as a laser on the ground under the camera would see them.

Whatever stands upright keeps its foot's angle all the way up, and only seems further away. So a
beam's range is that of its nearest blocked pixel.
"""

import math

import numpy as np

from streamseg.arrays import Floats, Ids
from streamseg.base.errors import StreamsegError
from streamseg.base.kernels import i64, kernel
from streamseg.base.metres import BLOCKED, FREE, Grid, Scan
from streamseg.base.results import Runs
from streamseg.ground.camera import GroundCamera
from streamseg.ground.cells import Cells

_STEP = 1.02  # from one range to the next, where a beam is searched for its view
_DARK_FOOT = (
    1.15  # unknown ground that ends at an obstacle within this factor is taken for its foot
)
_BODY = 1.5  # times the usual blind zone: an ignored part that hides more is not the robot's body


class Scanner:
    """The tables for one camera and ignore mask. `increment` is in radians, the rest in metres."""

    def __init__(
        self,
        camera: GroundCamera,
        ignored: Runs | None,
        range_max: float,
        increment: float,
        resolution: float,
    ) -> None:
        ranges, angles = camera.polar_maps()
        depths = _spans(ranges)
        usable = camera.is_sharp(ranges, depths) & (ranges - depths < range_max * _STEP)
        usable &= np.abs(angles) <= math.pi / 2
        too_near = StreamsegError(
            f"the camera sees no ground ahead within ranging.range_max, {range_max:g} m"
        )
        if not usable.any():
            raise too_near
        first, last = (round(edge(angles[usable]) / increment) for edge in (np.min, np.max))
        beams = np.arange(first, last + 1) * increment
        # A border lies between two pixels' centres, so an obstacle begins at its pixel's near edge.
        nears = np.where(usable, np.maximum(ranges - depths / 2, 0), np.inf)
        places = np.where(usable, angles / increment - first, 0)
        reach = np.where(usable, np.nan_to_num(_spans(angles)) / increment / 2, 0)
        own = places.round().clip(0, len(beams) - 1)
        # Under the camera a pixel is wider than a beam, and counts for all whose middles it covers.
        self._firsts = np.ceil(places - reach).clip(0, own).astype(np.uint16).ravel()
        self._lasts = np.floor(places + reach).clip(own, len(beams) - 1).astype(np.uint16).ravel()

        steps = math.ceil(math.log(100 * range_max / camera.height, _STEP))
        samples = range_max / _STEP ** np.arange(max(steps, 1), -1, -1)
        pixels, in_view = _look_up(camera, beams, samples, ranges, usable)
        self._starts, self._ends = _stretches(in_view, samples)
        # A steep camera's view ends before `range_max`, and so would every beam, as unknown.
        seen = self._ends[self._ends > 0]
        if not seen.size:
            raise too_near
        quarter = len(seen) // 4
        range_max = float(seen[quarter : len(seen) - quarter].min())
        self._is_trusted = np.ones(len(beams), bool)
        self._ignored_from = np.full(len(beams), np.inf)
        if ignored:
            hidden = ignored.decode() > 0
            self._ignore(hidden.ravel()[pixels], in_view, samples, beams)
            far_off = hidden & (nears > 1.1 * self._starts[own.astype(int)])
            np.minimum.at(self._ignored_from, own[far_off].astype(int), nears[far_off])
            nears[hidden] = np.inf
        self._nears = np.where(nears < range_max - 0.002, nears, np.inf).astype(np.float32).ravel()
        self._cells = Cells(beams, increment, self._starts, range_max, resolution)
        nearest = min(float(self._nears.min()), range_max)
        x, y, z, w = camera.orientation.as_quat().tolist()
        self._range_max = range_max
        self._extent = first * increment, increment, _in_mm(nearest), _in_mm(range_max)
        self._pose = camera.height, (x, y, z, w)

    def measure(self, ground: Runs) -> tuple[Scan, Grid]:
        """`ground` says of each pixel whether it is BLOCKED, FREE or UNKNOWN."""
        blocked, unknown = _nearest(
            ground.ids, ground.lengths, self._nears, self._firsts, self._lasts, len(self._starts)
        ).astype(float)
        blocked[np.isinf(self._starts)] = np.inf
        stops = np.min([blocked, unknown, self._ignored_from], axis=0)
        clear = np.minimum(stops, self._ends)
        # A range says that all before it is free, so none is given across unknown ground.
        is_hit = (blocked <= clear * _DARK_FOOT) & self._is_trusted
        is_free = (clear >= self._range_max) & self._is_trusted
        hits = np.floor(stops * 1000) / 1000
        ranges = np.where(is_hit, hits, np.where(is_free, np.inf, np.nan))
        too_close = np.flatnonzero(is_hit & (hits <= self._starts))
        scan = Scan(*self._extent, ranges.tolist(), too_close.tolist(), *self._pose)
        return scan, self._cells.fill(clear, np.where(is_hit, hits, blocked))

    def _ignore(
        self, hidden: np.ndarray, in_view: np.ndarray, samples: np.ndarray, beams: np.ndarray
    ) -> None:
        """The robot's own body only lengthens the blind zone, or no beam would ever be free."""
        unmasked = self._starts
        self._starts, self._ends = _stretches(in_view & ~hidden, samples)
        ahead = self._starts * np.cos(beams)
        if np.isfinite(ahead).any():
            usual = np.percentile(ahead[np.isfinite(ahead)], 40)
            self._is_trusted = (self._starts == unmasked) | (ahead <= _BODY * usual)


def _in_mm(metres: float) -> float:
    return math.floor(metres * 1000) / 1000


def _spans(values: np.ndarray) -> np.ndarray:
    """How much they change across each pixel."""
    down, across = np.gradient(values)
    return np.maximum(np.abs(down), np.abs(across))


def _look_up(
    camera: GroundCamera,
    beams: np.ndarray,
    samples: np.ndarray,
    ranges: np.ndarray,
    usable: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each beam at each sample's range: the index of its pixel, and whether it is in view."""
    x, y = np.outer(np.cos(beams), samples), np.outer(np.sin(beams), samples)
    pixels = np.nan_to_num(camera.pixels(x.ravel(), y.ravel())).round()
    inside = ((pixels >= 0) & (pixels < camera.size)).all(axis=1)
    index = (
        (np.where(inside[:, None], pixels, 0) @ (1, camera.size[0])).astype(int).reshape(x.shape)
    )
    # The pixel must show that very point, and not be one that the lens's model folds it onto.
    agrees = np.abs(ranges.ravel()[index] - samples) < 0.1 * np.hypot(samples, camera.height)
    return index, _longest(inside.reshape(x.shape) & usable.ravel()[index] & agrees)


def _longest(marks: np.ndarray) -> np.ndarray:
    """Only each row's longest run. Where a lens's model gives out, it leaves scraps of view."""
    runs = np.cumsum(~marks, axis=1)
    longest = [np.bincount(numbers, row).argmax() for numbers, row in zip(runs, marks, strict=True)]
    return marks & (runs == np.array(longest)[:, None])


def _stretches(in_view: np.ndarray, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each beam's first unbroken view starts and ends; infinity and 0 if it has none."""
    has_begun = np.logical_or.accumulate(in_view, axis=1)
    unbroken = np.logical_and.accumulate(in_view | ~has_begun, axis=1)
    starts, ends = samples[in_view.argmax(axis=1)], samples[unbroken.sum(axis=1) - 1]
    return np.where(has_begun[:, -1], starts, np.inf), np.where(has_begun[:, -1], ends, 0)


@kernel
def _nearest(
    ids: Ids, lengths: Ids, nears: Floats, firsts: Ids, lasts: Ids, beams: int
) -> np.ndarray:
    """The ranges of each beam's nearest blocked pixel, and of its nearest unknown one."""
    found = np.full((2, beams), np.inf, np.float32)
    end = 0
    for run in range(len(ids)):
        start, end = end, end + i64(lengths[run])
        if ids[run] == FREE:
            continue
        row = found[0 if ids[run] == BLOCKED else 1]
        for pixel in range(start, end):
            if nears[pixel] < np.inf:
                for beam in range(i64(firsts[pixel]), i64(lasts[pixel]) + 1):
                    row[beam] = min(row[beam], nears[pixel])
    return found
