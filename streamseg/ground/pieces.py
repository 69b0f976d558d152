"""Cuts a picture into pieces of one colour."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Bytes, Field, Image, IntMatrix, Ints, Matrix
from streamseg.base.kernels import f32, i32, inline, kernel, u32, u64
from streamseg.ground.outlines import Pieces, describe
from streamseg.ground.parameters import CUTTING

LIGHT, RED, BLUE = range(3)
_OFFSET = 8  # tames the noise of the darkest levels
_LOGS = np.log(np.arange(256, dtype=np.float32) + _OFFSET)
_AXES = np.array([[1 / 3, 1 / 3, 1 / 3], [0, -1, 1], [1, -0.5, -0.5]], np.float32)
_LEVELS, _NO_EDGE = 40, 255  # an edge's level is the first times the root of its step
_LEAST_SLOPE = 3 * 8**2  # squared steps of BGR; less is noise


def roughness(image: Image) -> float:
    """How much the light varies from one spot to the next, as on gravel or a carpet."""
    light = _LOGS.take(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
    return 1.48 * float(np.median(np.abs(cv2.blur(light, (3, 3)) - cv2.blur(light, (11, 11)))))


def cut(image: Image, leans: Field, coarseness: float = 1.0) -> Pieces:
    """Pieces differ by `coarseness` times the usual contrast."""
    # Logarithms make a step the same at dusk as at noon.
    colours = cv2.transform(cv2.LUT(_steepen(image), _LOGS), _AXES)
    contrast, grain = CUTTING.contrast * coarseness, CUTTING.grain * coarseness
    labels = _merge(colours, contrast, grain, CUTTING.least_area)
    rough = describe(labels, colours, leans)
    borders = rough.borders
    owners = _owners_of_rims(rough.colours, rough.areas, borders.pairs, borders.length)
    return rough.merged(owners)


def red_light(colours: np.ndarray) -> np.ndarray:
    """The logarithm of R, in which white and yellow paint are both lighter than the ground."""
    return colours @ np.array([1, 1 / 2, -1 / 3], np.float32)


def grey_level(colours: np.ndarray) -> np.ndarray:
    """From 0 to 255."""
    return np.exp(colours[..., LIGHT]) - _OFFSET


def _steepen(image: Image) -> Image:
    """A pixel on the slope of an edge takes the nearer side's colour, or it would be a piece."""
    planes = np.array(cv2.split(image)).reshape(3, -1)
    for stride in (1, image.shape[1]) * 2:
        planes = _snap(planes, stride)
    return cv2.merge(list(planes.reshape(3, *image.shape[:2])))


@kernel
def _snap(planes: ByteMap, stride: int) -> ByteMap:
    count = max(planes.shape[1] - 2 * stride, 0)
    sides = np.empty(count, np.int8)  # -1 to go back, 1 to go on
    flat, size, snapped = planes.reshape(-1), u64(planes.shape[1]), planes.copy()
    for n in range(u64(count)):
        along, back, ahead = f32(0), f32(0), f32(0)
        for c in range(3):
            at = u64(c) * size + n
            value = f32(flat[at + u64(stride)])
            rise, rest = value - f32(flat[at]), f32(flat[at + u64(2 * stride)]) - value
            along, back, ahead = along + rise * rest, back + rise * rise, ahead + rest * rest
        is_slope = (along > 0) & (back + ahead > f32(_LEAST_SLOPE))
        sides[n] = (-1 if back < ahead else 1) if is_slope else 0
    for c in range(3):
        old, new = planes[c], snapped[c]
        for n in range(u64(count)):
            before, own, after = old[n], old[n + u64(stride)], old[n + u64(2 * stride)]
            new[n + u64(stride)] = before if sides[n] < 0 else after if sides[n] > 0 else own
    return snapped


@kernel
def _root(parents: Ints, node: int) -> int:
    while parents[u32(node)] != node:
        parents[u32(node)] = parents[u32(parents[u32(node)])]
        node = parents[u32(node)]
    return node


@inline
def _numbered(parents: Ints) -> Ints:
    """Each node's tree, counted from 0."""
    labels, count = np.full(len(parents), -1, np.int32), 0
    for node in range(len(parents)):
        root = u32(_root(parents, node))
        if labels[root] < 0:
            labels[root], count = count, count + 1
        labels[node] = labels[root]
    return labels


@kernel
def _edge_levels(colours: Field) -> Bytes:
    """The strength of each edge between pixels. 2n goes right from pixel n, and 2n + 1 down."""
    rows, columns = colours.shape[:2]
    size, flat = rows * columns, colours.reshape(-1)
    levels, steps = np.full(2 * size, _NO_EDGE, np.uint8), np.empty(3 * size, np.float32)
    for way, offset in ((0, 1), (1, columns)):
        for n in range(u64(3 * max(size - offset, 0))):
            steps[n] = abs(flat[n] - flat[n + u64(3 * offset)])
        for n in range(u64(max(size - offset, 0))):
            step = steps[u64(3) * n] + steps[u64(3) * n + u64(1)] + steps[u64(3) * n + u64(2)]
            levels[u64(2) * n + u64(way)] = i32(min(np.sqrt(step) * f32(_LEVELS), f32(254)))
    levels[2 * columns - 2 :: 2 * columns] = _NO_EDGE
    return levels


@kernel
def _faintest_first(levels: Bytes) -> Ints:
    """The edges' numbers, by a counting sort."""
    starts = np.zeros(_NO_EDGE + 2, np.int32)
    for level in levels:
        starts[level + 1] += 1
    starts[:] = np.cumsum(starts)
    order, count = np.empty(len(levels), np.int32), starts[_NO_EDGE]
    for edge in range(len(levels)):
        order[u32(starts[levels[edge]])] = edge
        starts[levels[edge]] += 1
    return order[:count]


@kernel
def _merge(colours: Field, contrast: float, grain: float, least_area: int) -> IntMatrix:
    """Statistical region merging (Nock and Nielsen 2004). Means decide, so a gap is no leak."""
    rows, columns = colours.shape[:2]
    order, parents = (
        _faintest_first(_edge_levels(colours)),
        np.arange(rows * columns).astype(np.int32),
    )
    means, flat = np.empty((rows * columns, 4), np.float32), colours.reshape(-1, 3)
    for n in range(len(means)):  # the colour, then the area
        means[n, 0], means[n, 1], means[n, 2], means[n, 3] = flat[n, 0], flat[n, 1], flat[n, 2], 1
    floor, spread, edges = f32(contrast**2), f32(grain**2), len(order)
    for sweep in range(2):  # the second gives each speck to a neighbour
        kept = 0
        for edge in order[:edges]:
            a = u32(_root(parents, edge >> 1))
            b = u32(_root(parents, (edge >> 1) + (columns if edge & 1 else 1)))
            if a == b:
                continue
            if means[a, 3] < means[b, 3]:
                a, b = b, a
            apart = f32(0)
            for c in range(3):
                apart += (means[a, c] - means[b, c]) ** 2
            if apart < floor + spread / means[b, 3] or (sweep and means[b, 3] < least_area):
                parents[b] = a
                means[a, 3] += means[b, 3]
                share = means[b, 3] / means[a, 3]
                for c in range(3):
                    means[a, c] += share * (means[b, c] - means[a, c])
            else:
                order[kept] = edge
                kept += 1
        edges = kept
    return _numbered(parents).reshape(rows, columns)


@kernel
def _owners_of_rims(colours: Matrix, areas: Ints, pairs: IntMatrix, lengths: Ints) -> Ints:
    """A thin piece whose colour lies between its neighbours' is the blurred edge of the likest."""
    count = len(areas)
    outline, pull, apart = np.zeros(count), np.zeros((count, 3)), np.empty(len(pairs))
    for pair in range(len(pairs)):
        step = colours[pairs[pair, 1]] - colours[pairs[pair, 0]]
        apart[pair] = np.sqrt((step**2).sum()) + 1e-6
        for piece, sign in ((pairs[pair, 0], 1), (pairs[pair, 1], -1)):
            outline[piece] += lengths[pair]
            for c in range(3):
                pull[piece, c] += sign * lengths[pair] * step[c] / apart[pair]
    is_rim = (areas < outline) & (np.sqrt((pull**2).sum(axis=1)) < outline / 2)
    parents = np.arange(count).astype(np.int32)
    for pair in map(int, np.argsort(apart)):
        for rim, other in ((pairs[pair, 0], pairs[pair, 1]), (pairs[pair, 1], pairs[pair, 0])):
            if is_rim[rim] and lengths[pair] > 0.2 * outline[rim]:
                is_rim[rim] = False
                parents[_root(parents, rim)] = _root(parents, other)
    return _numbered(parents)
