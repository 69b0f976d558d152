"""Sums, histograms and contacts of the pieces of a label map."""

import numpy as np

from streamseg.arrays import ByteMap, Field, Floats, Image, IntMatrix, Ints, LabelMap, Matrix
from streamseg.base.kernels import f32, i64, kernel, u32, u64

LIGHT_WEIGHT = 0.4  # 8-bit L runs to 255; this brings it to the scale of a and b


@kernel
def pool_colour(labels: LabelMap, count: int, image: Image) -> tuple[Floats, Matrix]:
    """Each piece's area (count,) and mean colour (count, 3)."""
    sums = np.zeros((count, 2), np.int64)  # two 32-bit sums in each, which halves the stores
    flat, values = labels.ravel(), image.ravel()
    for at in range(len(flat)):
        first = u64(3 * at)
        sums[flat[at], 0] += i64(values[first]) | i64(values[first + u64(1)]) << 32
        sums[flat[at], 1] += i64(values[first + u64(2)]) | 1 << 32
    area = np.empty(count, np.float32)
    colour = np.empty((count, 3), np.float32)
    for piece in range(count):
        area[piece] = sums[piece, 1] >> 32
        for channel in range(3):
            total = sums[piece, channel // 2] >> 32 * (channel % 2) & 0xFFFFFFFF
            colour[piece, channel] = total / max(1, area[piece])
    return area, colour


@kernel
def pool_vectors(labels: LabelMap, count: int, field: Field) -> Matrix:
    """Each piece's sum of a two-channel field, (count, 2)."""
    sums = np.zeros(count, np.complex64)  # both channels in one store
    flat, vectors = labels.ravel(), field.ravel().view(np.complex64)
    for at in range(len(flat)):
        sums[flat[at]] += vectors[at]
    return sums.view(np.float32).reshape(count, 2)


@kernel
def pool_bins(labels: LabelMap, count: int, bins: LabelMap, size: int) -> Matrix:
    """Each piece's pixel counts in `size` bins, (count, size)."""
    counts = np.zeros((count, size), np.float32)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            counts[labels[y, x], bins[y, x]] += f32(1)
    return counts


@kernel
def pool_rows(groups: Ints, count: int, rows: Matrix) -> Matrix:
    """The sum of the rows in each group, (count, columns)."""
    sums = np.zeros((count, rows.shape[1]), np.float32)
    for row in range(len(groups)):
        for column in range(rows.shape[1]):
            sums[groups[row], column] += rows[row, column]
    return sums


@kernel
def blend_rows(links: IntMatrix, weights: Floats, count: int, rows: Matrix) -> Matrix:
    """(count, columns): each link (i, j) adds row j, times the link's weight, to row i."""
    sums = np.zeros((count, rows.shape[1]), np.float32)
    for link in range(len(links)):
        total, row, weight = sums[links[link, 0]], rows[links[link, 1]], weights[link]
        for column in range(len(row)):
            total[column] += weight * row[column]
    return sums


@kernel
def number_pairs(pairs: IntMatrix, count: int) -> tuple[Ints, IntMatrix]:
    """Each pair's number, and the distinct pairs. A pair's first member is below `count`."""
    latest = np.full(count, -1, np.int32)  # pairs with one first member form a linked list
    earlier = np.empty(len(pairs), np.int32)
    numbers = np.empty(len(pairs), np.int32)
    distinct = np.empty_like(pairs)
    used = 0
    for pair in range(len(pairs)):
        first, second = u32(pairs[pair, 0]), pairs[pair, 1]
        number = latest[first]
        while number >= 0 and distinct[number, 1] != second:
            number = earlier[number]
        if number < 0:
            distinct[used, 0], distinct[used, 1], earlier[used] = first, second, latest[first]
            latest[first] = number = used
            used += 1
        numbers[pair] = number
    return numbers, distinct[:used].copy()


@kernel
def borders(labels: LabelMap, count: int, strength: ByteMap) -> tuple[IntMatrix, Floats, Floats]:
    """Touching pairs (m, 2), each border's length, and its mean `strength` scaled to 0..1."""
    rows, columns = labels.shape
    flat, power = labels.ravel(), strength.ravel()
    where = np.empty(2 * labels.size + 1, np.uint32)
    found = u64(0)
    # Borders are too irregular for the branch predictor: always write, and advance on a hit.
    for y in range(rows):
        for at in range(u64(y * columns), u64((y + 1) * columns - 1)):
            where[found] = at
            found += u64(flat[at] != flat[at + u64(1)])
    sideways = found
    for at in range(u64(labels.size - columns)):
        where[found] = at
        found += u64(flat[at] != flat[at + u64(columns)])
    contacts, powers = np.empty((i64(found), 2), np.int32), np.empty(found, np.uint8)
    for contact in range(found):
        a = where[contact]
        b = u32(a + (1 if contact < sideways else columns))
        contacts[contact, 0], contacts[contact, 1] = min(flat[a], flat[b]), max(flat[a], flat[b])
        powers[contact] = max(power[a], power[b])
    numbers, pairs = number_pairs(contacts, count)
    lengths, means = np.zeros(len(pairs), np.float32), np.zeros(len(pairs), np.float32)
    for contact in range(found):
        lengths[u32(numbers[contact])] += f32(1)
        means[u32(numbers[contact])] += f32(powers[contact])
    for pair in range(len(pairs)):
        means[pair] /= 255 * lengths[pair]
    return pairs, lengths, means


@kernel
def intersect(
    first: LabelMap, count: int, second: LabelMap, weight: ByteMap
) -> tuple[LabelMap, IntMatrix, Floats]:
    """Cut one label map by another.

    Returns the map of the pieces, each piece's two labels (m, 2), and its summed `weight` / 255.
    """
    a, b, weights = first.ravel(), second.ravel(), weight.ravel()
    run_at = np.empty(first.size, np.uint32)
    runs = np.empty((first.size, 2), np.int32)
    weight_to = np.zeros(first.size + 1, np.int32)  # the running total at each run's end
    run, total, previous = u64(0), 0, i64(a[0]) << 16 | b[0]
    for at in range(first.size):
        key = i64(a[at]) << 16 | b[at]
        run += u64(key != previous)
        total += weights[at]
        run_at[at], runs[run, 0], runs[run, 1], previous = run, a[at], b[at], key
        weight_to[run + u64(1)] = total
    numbers, pairs = number_pairs(runs[: i64(run) + 1], count)
    if len(pairs) > 65535:
        raise ValueError("the frame falls into more pieces than a label map can number")
    sums = np.zeros(len(pairs), np.float32)
    for each in range(len(numbers)):
        sums[numbers[each]] += (weight_to[each + 1] - weight_to[each]) / 255
    pieces = np.empty(first.size, np.uint16)
    for at in range(first.size):
        pieces[at] = numbers[run_at[at]]
    return pieces.reshape(first.shape), pairs, sums


@kernel
def look_up(table: Ints, labels: LabelMap) -> LabelMap:
    """`table[labels]`, without NumPy's detour through 64-bit indices."""
    renamed = np.empty(labels.shape, np.uint16)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            renamed[y, x] = table[labels[y, x]]
    return renamed


@kernel
def pair_distances(points: Matrix, pairs: IntMatrix) -> Floats:
    """The distance between the two points of each pair."""
    gaps = np.empty(len(pairs), np.float32)
    for pair in range(len(pairs)):
        total = f32(0)
        for axis in range(points.shape[1]):
            step = points[pairs[pair, 0], axis] - points[pairs[pair, 1], axis]
            total += step * step
        gaps[pair] = np.sqrt(total)
    return gaps


def colour_distances(colour: Matrix, pairs: IntMatrix) -> Floats:
    """The Lab distance of each pair."""
    return pair_distances(colour * np.array([LIGHT_WEIGHT, 1, 1], np.float32), pairs)


def unit_rows(rows: np.ndarray) -> Matrix:
    """Each row scaled to length 1; a row of zeros stays."""
    return (rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)).astype(np.float32)
