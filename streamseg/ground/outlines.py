"""Measures the pieces of a picture, and the borders between them."""

from typing import NamedTuple

import numpy as np

from streamseg.arrays import Field, Floats, IntMatrix, Ints, Matrix
from streamseg.base.kernels import kernel, u32

_RISE, _LONG_RISE = 8, 16  # rows over which a border is followed
_WHISKER = 4  # pixels; a floor's joint that runs ahead is this thin, and may be part of a shadow
_NARROW = 0.1  # a range of leans


class Borders(NamedTuple):
    """One row for each pair of pieces that touch."""

    pairs: IntMatrix
    length: Ints
    step: Matrix  # the size of the mean change in each axis of colour across it
    rows: Ints  # in which the two lie side by side
    upright: Ints  # of those rows, the ones that an upright edge could have drawn
    plumb: Ints  # of those, the ones where it stays upright for longer, and within a few degrees


class Pieces(NamedTuple):
    labels: IntMatrix
    colours: Matrix  # (pieces, 3)
    areas: Ints
    tops: Ints
    bottoms: Ints
    middles: Floats  # the centroid's row
    borders: Borders
    pixels: Field  # the colours that were cut
    leans: Field

    def merged(self, owners: np.ndarray) -> "Pieces":
        """`owners` gives each piece's new number."""
        return describe(owners.take(self.labels), self.pixels, self.leans)

    def around(self, first: np.ndarray, second: np.ndarray | None = None) -> np.ndarray:
        """Each piece's sum of a value of its borders, which may differ for a pair's second."""
        values = np.column_stack((first, first if second is None else second))
        return np.bincount(self.borders.pairs.ravel(), values.ravel(), len(self.areas))

    def share_in(self, where: np.ndarray | tuple[slice, slice]) -> np.ndarray:
        """Of each piece's area."""
        return np.bincount(self.labels[where].ravel(), minlength=len(self.areas)) / self.areas


def describe(labels: IntMatrix, colours: Field, leans: Field) -> Pieces:
    """`labels` are connected, and numbered from 0 without a gap. `leans` are a `Perspective`'s."""
    count = int(labels.max()) + 1
    borders = Borders(*_borders(labels, colours, leans, count))
    return Pieces(labels, *_measure(labels, colours, count), borders, colours, leans)


@kernel
def _measure(
    labels: IntMatrix, colours: Field, count: int
) -> tuple[Matrix, Ints, Ints, Ints, Floats]:
    rows, columns = labels.shape
    sums, row_sums, areas = np.zeros((count, 3)), np.zeros(count), np.zeros(count, np.int32)
    tops, bottoms = np.zeros(count, np.int32), np.zeros(count, np.int32)
    for y in range(rows):
        start, first, second, third = 0, 0.0, 0.0, 0.0
        for x in range(columns):
            first += colours[y, x, 0]
            second += colours[y, x, 1]
            third += colours[y, x, 2]
            piece = u32(labels[y, x])
            if x + 1 < columns and labels[y, u32(x + 1)] == piece:
                continue
            if not areas[piece]:
                tops[piece] = y
            bottoms[piece] = y
            areas[piece] += x + 1 - start
            row_sums[piece] += y * (x + 1 - start)
            for c, total in enumerate((first, second, third)):
                sums[piece, c] += total
            start, first, second, third = x + 1, 0.0, 0.0, 0.0
    means = (sums / areas.reshape(-1, 1)).astype(np.float32)
    return means, areas, tops, bottoms, (row_sums / areas).astype(np.float32)


@kernel
def _is_upright(labels: IntMatrix, y: int, x: int, least: float, most: float, reach: int) -> bool:
    """Whether the border right of (x, y) goes on, up or down, with a lean between those two."""
    rows, columns = labels.shape
    left, right = labels[y, x], labels[y, x + 1]
    for rise, first, last in ((reach, least, most), (-reach, most, least)):
        if 0 <= y - rise < rows:
            start, stop = x + round(first * rise) - 1, x + round(last * rise) + 2
            for u in range(max(start, 0), min(stop, columns - 1)):
                if labels[y - rise, u] == left and labels[y - rise, u + 1] == right:
                    return True
    return False


@kernel
def _borders(
    labels: IntMatrix, colours: Field, leans: Field, count: int
) -> tuple[IntMatrix, Ints, Matrix, Ints, Ints, Ints]:
    rows, columns = labels.shape
    most = 3 * count  # the pieces' graph is planar
    pairs, step = np.empty((most, 2), np.int32), np.zeros((most, 3), np.float32)
    length, beside, upright, plumb = np.zeros((4, most), np.int32)
    newest, earlier = np.full(count, -1, np.int32), np.empty(most, np.int32)  # linked lists
    found = 0
    for y in range(rows):
        below = u32(min(y + 1, rows - 1))
        for x in range(columns):
            here, right = labels[y, x], labels[y, u32(min(x + 1, columns - 1))]
            if here == right and here == labels[below, x]:
                continue
            for down in range(2):
                there = labels[below, x] if down else right
                if here == there:
                    continue
                first, second = min(here, there), max(here, there)
                pair = newest[second]
                while pair >= 0 and pairs[pair, 0] != first:
                    pair = earlier[pair]
                if pair < 0:
                    pair, found = found, found + 1
                    pairs[pair, 0], pairs[pair, 1] = first, second
                    earlier[pair], newest[second] = newest[second], pair
                length[pair] += 1
                # A pixel further on each side, since a lens spreads an edge.
                v0, u0 = max(y - down, 0), max(x - 1 + down, 0)
                v1, u1 = min(y + 2 * down, rows - 1), min(x + 2 - 2 * down, columns - 1)
                for c in range(3):
                    change = colours[v1, u1, c] - colours[v0, u0, c]
                    step[pair, c] += change if here == first else -change
                if not down:
                    beside[pair] += 1
                    low, high = leans[y, x, 0], leans[y, x, 1]
                    if _is_upright(labels, y, x, low, high, _RISE):
                        upright[pair] += 1
                        plumb[pair] += (
                            high - low < _NARROW
                            and labels[y, max(x - _WHISKER, 0)] == here
                            and labels[y, min(x + 1 + _WHISKER, columns - 1)] == there
                            and _is_upright(labels, y, x, low, high, _LONG_RISE)
                        )
    means = (np.abs(step[:found]) / length[:found, None]).astype(np.float32)
    return pairs[:found], length[:found], means, beside[:found], upright[:found], plumb[:found]
