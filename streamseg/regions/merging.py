"""Joins adjacent pieces, the most alike first, until all that remain are distinct."""

from typing import NamedTuple

import numpy as np

from streamseg.arrays import Floats, IntMatrix, Ints, Matrix
from streamseg.base.kernels import f32, inline, kernel, u64
from streamseg.regions.parameters import Merging
from streamseg.vision.palette import COLOURS, TINTS
from streamseg.vision.pooling import number_pairs, pool_rows
from streamseg.vision.texture import TEXTURES

# A piece's row: three histograms, sums over its pixels, then any network's features.
# Joining pieces adds their rows.
TINT, TEXTURE, AREA = COLOURS, COLOURS + TINTS, COLOURS + TINTS + TEXTURES
ACTIVE, RIM, X, Y, SHIFT_X, SHIFT_Y, LAB = range(AREA + 1, AREA + 8)
ROW_SIZE = LAB + 3


class Borders(NamedTuple):
    """The borders between pieces. A pair may be listed more than once."""

    pairs: IntMatrix
    lengths: Floats
    contrasts: Floats


class Grouping(NamedTuple):
    group_of: Ints  # per piece
    rows: Matrix  # per group
    owners: Ints  # per group
    borders: Borders  # between groups, each pair once
    distances: Floats  # per border


def merge(
    rows: Matrix, owners: Ints, borders: Borders, tuned: Merging, threshold: float
) -> Grouping:
    """Join pieces that are nearer than `threshold`, unless they have different owners.

    Owner 0 is nobody: such a piece may join any other, and takes its owner.
    """
    rows, owners = rows.copy(), owners.copy()
    pairs, lengths, sums = _combine(len(rows), borders)
    root, distances = _merge(rows, owners, pairs, lengths, sums, tuned, threshold)
    is_root = root == np.arange(len(root))
    group_of = (is_root.cumsum(dtype=np.int32) - 1)[root]
    left = lengths > 0
    remaining = Borders(group_of[pairs[left]], lengths[left], sums[left] / lengths[left])
    return Grouping(group_of, rows[is_root], owners[is_root], remaining, distances[left])


def unite(groups: Grouping, tuned: Merging) -> Grouping:
    """One group per owner, in the owners' order, whether its parts touch or not."""
    owners, inverse = np.unique(groups.owners, return_inverse=True)
    member_of = inverse.astype(np.int32)
    borders = groups.borders._replace(pairs=member_of[groups.borders.pairs])
    return merge(pool_rows(member_of, len(owners), groups.rows), owners, borders, tuned, 0.0)


def _combine(count: int, borders: Borders) -> tuple[IntMatrix, Floats, Floats]:
    """List each pair once, with its total length and its total of length x contrast."""
    first, second = borders.pairs.T
    outer = np.flatnonzero(first != second)
    ordered = np.column_stack((np.minimum(first, second), np.maximum(first, second)))
    numbers, pairs = number_pairs(ordered[outer], count)
    lengths = np.bincount(numbers, borders.lengths[outer])
    sums = np.bincount(numbers, (borders.lengths * borders.contrasts)[outer])
    return pairs, lengths.astype(np.float32), sums.astype(np.float32)


@kernel
def appearance_distance(first: Matrix, second: Matrix, tuned: Merging) -> Matrix:
    """How unlike each row of `first` looks to each row of `second`, wherever the two lie."""
    table = np.empty((len(first), len(second)), np.float32)
    for i in range(len(first)):
        for j in range(len(second)):
            table[i, j] = _appearance_distance(first[i], second[j], tuned, tuned.embedding_power)
    return table


@kernel
def _distance(
    a: Floats, b: Floats, length: float, contrast: float, frame: float, tuned: Merging
) -> float:
    """How distinct two pieces are, given their border's length and mean contrast."""
    learned = len(a) > ROW_SIZE
    # Under gravity, things side by side are more often one thing than things on top of each other.
    rise = abs(_mean(a, Y) - _mean(b, Y))
    stacked = tuned.height * rise / (rise + abs(_mean(a, X) - _mean(b, X)) + 1)
    # Parallax changes a motion's speed. Only a thing of its own goes the other way.
    first = complex(_mean(a, SHIFT_X), _mean(a, SHIFT_Y))
    second = complex(_mean(b, SHIFT_X), _mean(b, SHIFT_Y))
    slip, speed = abs(first - second), abs(first) + abs(second)
    opposition = (slip / (speed + tuned.slow)) ** 3
    slipping = (0.5 + slip / (0.5 + speed / 3)) ** tuned.slip_power

    smaller, power = min(a[AREA], b[AREA]), tuned.embedding_power
    if learned:
        # A network sees a small piece blurred with its surroundings, so there colour decides.
        power += tuned.embedding_growth * max(
            -3.0, np.log(smaller / (tuned.embedding_area * frame))
        )
    look = _appearance_distance(a, b, tuned, power)

    # A product: a sky's two ends have no edge between them, and a crack has one stone each side.
    total = (contrast / tuned.usual_contrast) ** tuned.contrast_power * (look + stacked)
    total = (total + tuned.opposition * opposition) * slipping
    size = (a[AREA] / frame * b[AREA] / frame / tuned.usual_area**2) ** tuned.size_power
    contact = length / np.sqrt(a[AREA] * b[AREA] / (a[AREA] + b[AREA]))
    width = smaller / length
    return total * size * min(1.0, width / tuned.sliver) / contact**tuned.contact_power


@kernel
def _appearance_distance(a: Floats, b: Floats, tuned: Merging, embedding_power: float) -> float:
    learned = len(a) > ROW_SIZE
    # A codec's faint step can carry a plain surface over the edge of a histogram's bin.
    step = 0.0
    for channel in range(LAB, ROW_SIZE):
        step += (_mean(a, channel) - _mean(b, channel)) ** 2
    clarity = min(1.0, np.sqrt(step) / tuned.faint_step)
    colour, tint = clarity * _hellinger(a, b, 0, TINT), clarity * _hellinger(a, b, TINT, TEXTURE)
    total = tuned.colour * colour + tuned.tint * tint
    total += tuned.least + tuned.texture * _hellinger(a, b, TEXTURE, AREA)
    if not learned:
        return total
    # To a network two bare walls are alike, whatever their paint.
    return total * max(
        _embedding_distance(a, b, tuned) ** embedding_power, tuned.clash * colour**tuned.clash_power
    )


@inline
def _hellinger(a: Floats, b: Floats, start: int, stop: int) -> float:
    """The Hellinger distance between one histogram of two rows."""
    overlap = f32(0)
    for column in range(u64(start), u64(stop)):
        overlap += np.sqrt(a[column] * b[column])
    return np.sqrt(max(0.0, 1 - overlap / np.sqrt(a[AREA] * b[AREA])))


@inline
def _mean(row: Floats, column: int) -> float:
    return row[column] / row[AREA]


@inline
def _embedding_distance(a: Floats, b: Floats, tuned: Merging) -> float:
    product = first = second = f32(1e-6)
    for column in range(u64(ROW_SIZE), u64(len(a))):
        product += a[column] * b[column]
        first += a[column] * a[column]
        second += b[column] * b[column]
    return max(1e-4, 1 - product / np.sqrt(first * second)) / tuned.embedding_scale


@kernel
def _merge(
    rows: Matrix,
    owners: Ints,
    pairs: IntMatrix,
    lengths: Floats,
    sums: Floats,
    tuned: Merging,
    threshold: float,
) -> tuple[Ints, Floats]:
    """Works in place; a border that is gone has length 0. Returns roots and border distances."""
    root = np.arange(len(rows)).astype(np.int32)
    frame = f32(rows[:, AREA].sum())
    distances = np.full(len(pairs), -1, np.float32)  # negative: to be computed
    border_to = np.empty(len(rows), np.int32)
    finished = False
    while True:
        best, nearest = -1, threshold
        for border in range(len(pairs)):
            a, b = pairs[border, 0], pairs[border, 1]
            allowed = owners[a] == owners[b] or owners[a] == 0 or owners[b] == 0
            if lengths[border] > 0 and (allowed or finished):
                if distances[border] < 0:
                    contrast = sums[border] / lengths[border]
                    distances[border] = _distance(
                        rows[a], rows[b], lengths[border], contrast, frame, tuned
                    )
                if distances[border] < nearest:
                    best, nearest = border, distances[border]
        if finished:
            return root, distances
        if best < 0:
            finished = True
            continue
        kept, gone = pairs[best, 0], pairs[best, 1]
        lengths[best] = 0
        owners[kept] = max(owners[kept], owners[gone])
        for column in range(rows.shape[1]):
            rows[kept, column] += rows[gone, column]
        for piece in range(len(root)):
            border_to[piece] = -1
            if root[piece] == gone:
                root[piece] = kept
        for border in range(len(pairs)):
            a, b = root[pairs[border, 0]], root[pairs[border, 1]]
            if lengths[border] > 0 and (a == kept or b == kept):
                pairs[border, 0], pairs[border, 1], distances[border] = a, b, -1
                twin = border_to[a + b - kept]
                if twin < 0:
                    border_to[a + b - kept] = border
                else:
                    lengths[twin] += lengths[border]
                    sums[twin] += sums[border]
                    lengths[border] = 0
