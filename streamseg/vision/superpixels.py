"""SLIC superpixels (Achanta et al. 2010)."""

import cv2
import numpy as np

from streamseg.arrays import Field, Image, IntMatrix, LabelMap
from streamseg.base.kernels import f32, i32, inline, kernel, u32, u64

LIGHTNESS_WEIGHT = 0.5  # OpenCV's 8-bit L runs to 255, while a and b keep their usual scale
SMOOTHING = 0.8
_ROW_STEPS = (3, 3, 2, 1)  # early iterations only move the centres, so they skip rows
_LANES = 16  # windows are whole multiples of this, so the inner loop has no scalar tail


def slic(lab: Image, count: int, compactness: float) -> LabelMap:
    """About `count` connected superpixels of an 8-bit Lab image, numbered from 0 without gaps."""
    rows, columns = lab.shape[:2]
    step = max(3.0, (rows * columns / count) ** 0.5)
    down = min(count, max(1, round(rows / step)))
    across = min(count, max(1, round(columns / step)))
    planes = _planes(cv2.GaussianBlur(lab, (3, 3), SMOOTHING))  # or grain shatters the clusters
    clusters = _cluster(planes, columns, down, across, compactness)
    return _connect(clusters, planes, columns, rows * columns // (4 * down * across))


@kernel
def _planes(lab: Image) -> Field:
    """Planar rows, padded on the right, so that the distance loop vectorises."""
    rows, columns = lab.shape[:2]
    planes = np.zeros((3, rows, columns + _LANES), np.float32)
    lines = lab.reshape(rows, 3 * columns)  # a constant stride, which the compiler can vectorise
    for y in range(rows):
        line, light, green, blue = lines[y], planes[0, y], planes[1, y], planes[2, y]
        for x in range(columns):
            light[x] = line[3 * x] * f32(LIGHTNESS_WEIGHT)
            green[x], blue[x] = line[3 * x + 1], line[3 * x + 2]
    return planes


@kernel
def _cluster(planes: Field, columns: int, down: int, across: int, compactness: float) -> IntMatrix:
    rows = planes.shape[1]
    height, width = rows / down, columns / across
    spatial = f32(compactness**2 / (height * width))
    clusters = np.empty(planes.shape[1:], np.int32)
    column_of = (np.arange(columns) / width).astype(np.int32)
    for y in range(rows):
        first = y * down // rows * across
        for x in range(columns):
            clusters[y, x] = first + column_of[x]
    centres = np.zeros((down * across, 5), np.float32)
    nearest = np.empty(planes.shape[1:], np.float32)
    sampled = 2
    for row_step in _ROW_STEPS:
        _move_centres(planes, clusters, columns, sampled, centres)
        sampled = row_step
        nearest[:] = 1e30
        for k in range(len(centres)):
            light, green, blue = centres[k, 0], centres[k, 1], centres[k, 2]
            cy, cx = centres[k, 3], centres[k, 4]
            left = max(0, int(cx - width))
            span = (min(columns, int(cx + width) + 2) - left + _LANES - 1) // _LANES * _LANES
            top = (max(0, int(cy - height)) + row_step - 1) // row_step * row_step
            start, offset = u64(left), f32(left) - cx
            for y in range(top, min(rows, int(cy + height) + 2), row_step):
                dy = f32(y) - cy
                for i in range(span):
                    at = start + u64(i)  # unsigned: no wrap-around check in the loop
                    dl = planes[0, y, at] - light
                    da = planes[1, y, at] - green
                    db = planes[2, y, at] - blue
                    dx = f32(i32(i)) + offset
                    distance = dl * dl + da * da + db * db + spatial * (dx * dx + dy * dy)
                    if distance < nearest[y, at]:
                        nearest[y, at] = distance
                        clusters[y, at] = k
    return clusters


@inline
def _move_centres(
    planes: Field, clusters: IntMatrix, columns: int, row_step: int, centres: np.ndarray
) -> None:
    sums = np.zeros((len(centres), 6), np.float32)
    for y in range(0, planes.shape[1], row_step):
        for x in range(y // row_step % 2 if columns > 1 else 0, columns, 2):
            k = u32(clusters[y, x])
            for channel in range(3):
                sums[k, channel] += planes[channel, y, x]
            sums[k, 3] += f32(y)
            sums[k, 4] += f32(x)
            sums[k, 5] += f32(1)
    for k in range(len(centres)):
        if sums[k, 5] > 0:
            for channel in range(5):
                centres[k, channel] = sums[k, channel] / sums[k, 5]


@inline
def _root(parent: np.ndarray, run: int) -> int:
    while parent[run] != run:
        parent[run] = parent[parent[run]]
        run = parent[run]
    return run


@kernel
def _connect(clusters: IntMatrix, planes: Field, columns: int, smallest: int) -> LabelMap:
    """Number the connected pieces; one under `smallest` pixels joins its most alike neighbour."""
    rows = clusters.shape[0]
    run_at = np.empty((rows, columns), np.int32)
    parent = np.empty(rows * columns, np.int32)
    sums = np.empty((rows * columns, 4), np.float32)
    touching = np.empty((2 * rows * columns, 2), np.int32)
    runs = contacts = 0
    for y in range(rows):
        x = 0
        while x < columns:
            cluster, start, above = clusters[y, x], x, -1
            parent[runs] = runs
            if x > 0:
                touching[contacts, 0], touching[contacts, 1] = runs - 1, runs
                contacts += 1
            light = green = blue = f32(0)
            while x < columns and clusters[y, x] == cluster:
                run_at[y, x] = runs
                light += planes[0, y, x]
                green += planes[1, y, x]
                blue += planes[2, y, x]
                if y > 0 and run_at[y - 1, x] != above:
                    above = run_at[y - 1, x]
                    if clusters[y - 1, x] == cluster:
                        a, b = _root(parent, above), _root(parent, runs)
                        parent[max(a, b)] = min(a, b)
                    else:
                        touching[contacts, 0], touching[contacts, 1] = above, runs
                        contacts += 1
                x += 1
            sums[runs, 0], sums[runs, 1], sums[runs, 2] = light, green, blue
            sums[runs, 3] = x - start
            runs += 1
    for run in range(runs):
        parent[run] = parent[parent[run]]
        if parent[run] != run:
            for channel in range(4):
                sums[parent[run], channel] += sums[run, channel]

    number = np.full(runs, -1, np.int32)
    count, largest = 0, sums[:runs, 3].max()
    for run in range(runs):
        if parent[run] == run and sums[run, 3] >= min(smallest, largest):
            number[run] = count
            count += 1
    _adopt_scraps(touching[:contacts], parent, sums, number)
    labels = np.empty((rows, columns), np.uint16)
    of_run = number[parent[:runs]].astype(np.uint16)
    for y in range(rows):
        for x in range(columns):
            labels[y, x] = of_run[u32(run_at[y, x])]
    return labels


@inline
def _adopt_scraps(
    touching: np.ndarray, piece_of: np.ndarray, sums: np.ndarray, number: np.ndarray
) -> None:
    """Give unnumbered pieces a neighbour's number, ring by ring, so each stays connected."""
    gap = np.full(len(number), 1e30, np.float32)
    choice = number.copy()
    pending = len(touching)
    while pending:
        waiting = 0
        for contact in range(pending):
            scrap, host = piece_of[touching[contact, 0]], piece_of[touching[contact, 1]]
            if number[scrap] >= 0:
                scrap, host = host, scrap
            if number[scrap] >= 0:
                continue
            if number[host] < 0:
                touching[waiting, 0], touching[waiting, 1] = scrap, host
                waiting += 1
                continue
            distance = f32(0)
            for channel in range(3):
                step = sums[scrap, channel] / sums[scrap, 3] - sums[host, channel] / sums[host, 3]
                distance += step * step
            if distance < gap[scrap]:
                gap[scrap], choice[scrap] = distance, number[host]
        for piece in range(len(number)):
            number[piece] = choice[piece]
        pending = waiting
