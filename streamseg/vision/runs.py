"""Work on label images that are held as runs."""

import numpy as np

from streamseg.arrays import Ids
from streamseg.base.kernels import i64, kernel
from streamseg.base.results import Runs


def encode(labels: np.ndarray) -> Runs:
    starts = np.ones(labels.shape, bool)
    np.not_equal(labels[:, 1:], labels[:, :-1], out=starts[:, 1:])
    first = np.flatnonzero(starts)
    lengths = np.diff(first, append=labels.size).astype(np.uint16)
    return Runs(labels.shape, labels.ravel()[first].astype(np.uint16), lengths)


def are_equal(one: Runs | None, other: Runs | None) -> bool:
    if one is None or other is None:
        return one is other
    return np.array_equal(one.lengths, other.lengths) and np.array_equal(one.ids, other.ids)


def blank(runs: Runs, mask: Runs, value: int = 0) -> Runs:
    """Give `value` to every pixel where the mask's id is not 0."""
    own_ends, mask_ends = runs.lengths.cumsum(), mask.lengths.cumsum()
    ends = np.union1d(own_ends, mask_ends)
    hidden = mask.ids[np.searchsorted(mask_ends, ends)] > 0
    ids = np.where(hidden, np.uint16(value), runs.ids[np.searchsorted(own_ends, ends)])
    return Runs(runs.shape, ids, np.diff(ends, prepend=np.uint64(0)).astype(np.uint16))


def measure(runs: Runs, count: int) -> list[tuple[int, tuple[int, int, int, int], float, float]]:
    """For each id below `count`: its area, its box (x, y, width, height), and its centroid."""
    rows = _measure(runs.ids, runs.lengths, runs.shape[1], count).tolist()
    return [
        (area, (left, top, right - left, bottom - top), x2 / 2 / (area or 1), y / (area or 1))
        for area, left, top, right, bottom, x2, y in rows
    ]


@kernel
def _measure(ids: Ids, lengths: Ids, width: int, count: int) -> np.ndarray:
    sums = np.zeros((count, 7), np.int64)
    x = y = 0
    for run in range(len(ids)):
        each, length = ids[run], i64(lengths[run])
        if sums[each, 0] == 0:
            sums[each, 1], sums[each, 2] = x, y
        sums[each, 0] += length
        sums[each, 1] = min(sums[each, 1], x)
        sums[each, 3] = max(sums[each, 3], x + length)
        sums[each, 4] = y + 1
        sums[each, 5] += (2 * x + length - 1) * length
        sums[each, 6] += y * length
        x += length
        if x == width:
            x, y = 0, y + 1
    return sums


def pad(runs: Runs, above: int, below: int) -> Runs:
    """Add rows of id 0."""
    rows, columns = runs.shape
    ids, lengths = np.pad(runs.ids, (above, below)), np.pad(runs.lengths, (above, below))
    lengths[lengths == 0] = columns
    return Runs((above + rows + below, columns), ids, lengths)
