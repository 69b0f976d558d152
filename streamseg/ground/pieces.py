"""Cuts a picture into pieces of one colour."""

import cv2
import numpy as np

from streamseg.arrays import Field, Image, IntMatrix, Ints, Matrix
from streamseg.base.kernels import f32, i32, inline, kernel, u32, u64
from streamseg.ground.outlines import Pieces, describe
from streamseg.ground.parameters import CUTTING

LIGHT, RED, BLUE = range(3)
_OFFSET = 8  # tames the noise of the darkest levels
_LOGS = np.log(np.arange(256, dtype=np.float32) + _OFFSET)
_AXES = np.array([[1 / 3, 1 / 3, 1 / 3], [0, -1, 1], [1, -0.5, -0.5]], np.float32)
_LEAST_SLOPE = 3 * 8**2  # squared steps of BGR; less is noise


def roughness(image: Image) -> float:
    """How much the light varies from one spot to the next, as on gravel or a carpet."""
    light = _LOGS.take(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
    return 1.48 * float(np.median(np.abs(cv2.blur(light, (3, 3)) - cv2.blur(light, (11, 11)))))


def cut(image: Image, coarseness: float = 1.0) -> Pieces:
    """Pieces differ by `coarseness` times the usual contrast."""
    # Logarithms make a step the same at dusk as at noon.
    colours = cv2.transform(cv2.LUT(_steepen(image), _LOGS), _AXES)
    contrast, grain = CUTTING.contrast * coarseness, CUTTING.grain * coarseness
    labels = _merge(colours, contrast, grain, CUTTING.least_area)
    rough = describe(labels, colours)
    borders = rough.borders
    owners = _owners_of_rims(rough.colours, rough.areas, borders.pairs, borders.length)
    return describe(owners.take(labels), colours)


def red_light(colours: np.ndarray) -> np.ndarray:
    """The logarithm of R, in which white and yellow paint are both lighter than the ground."""
    return colours @ np.array([1, 1 / 2, -1 / 3], np.float32)


def grey_level(colours: np.ndarray) -> np.ndarray:
    """From 0 to 255."""
    return np.exp(colours[..., LIGHT]) - _OFFSET


@kernel
def _steepen(image: Image) -> Image:
    """A pixel on the slope of an edge takes the nearer side's colour, or it would be a piece."""
    rows, columns = image.shape[:2]
    before, after = image.copy().reshape(-1), image.copy().reshape(-1)
    for stride in (3, 3 * columns, 3, 3 * columns):
        for n in range(u64(stride // 3), u64(rows * columns - stride // 3)):
            at, along, back, ahead = u64(3) * n, i32(0), i32(0), i32(0)
            for c in range(3):
                value = i32(before[at + u64(c)])
                rise = value - i32(before[at + u64(c) - u64(stride)])
                rest = i32(before[at + u64(c) + u64(stride)]) - value
                along, back, ahead = along + rise * rest, back + rise * rise, ahead + rest * rest
            source = at
            if along > 0 and back + ahead > _LEAST_SLOPE:
                source = at - u64(stride) if back < ahead else at + u64(stride)
            for c in range(3):
                after[at + u64(c)] = before[source + u64(c)]
        before, after = after, before
    return before.reshape(image.shape)


@inline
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
def _faintest_first(colours: Field) -> Ints:
    """The edges between pixels, by a counting sort. 2n goes right from pixel n, and 2n + 1 down."""
    rows, columns = colours.shape[:2]
    size = rows * columns
    flat = colours.reshape(size * 3)
    levels = np.full(2 * size, 255, np.uint8)  # 255 leaves the frame
    for way, offset in ((0, 1), (1, columns)):
        for n in range(size - offset):
            step = f32(0)
            for c in range(3):
                step += abs(flat[u32(3 * n + c)] - flat[u32(3 * (n + offset) + c)])
            levels[u32(2 * n + way)] = min(i32(np.sqrt(step) * f32(40)), 254)
    levels[2 * columns - 2 :: 2 * columns] = 255
    starts = np.zeros(257, np.int32)
    for level in levels:
        starts[level + 1] += 1
    starts = np.cumsum(starts)
    order, inside = np.empty(2 * size, np.int32), starts[255]
    for edge in range(2 * size):
        order[u32(starts[levels[edge]])] = edge
        starts[levels[edge]] += 1
    return order[:inside]


@kernel
def _merge(colours: Field, contrast: float, grain: float, least_area: int) -> IntMatrix:
    """Statistical region merging (Nock and Nielsen 2004). Means decide, so a gap is no leak."""
    rows, columns = colours.shape[:2]
    order = _faintest_first(colours)
    parents = np.arange(rows * columns).astype(np.int32)
    means = np.ones((rows * columns, 4), np.float32)  # the colour, then the area
    means[:, :3] = colours.reshape(-1, 3)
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
    for pair in np.argsort(apart):
        for rim, other in ((pairs[pair, 0], pairs[pair, 1]), (pairs[pair, 1], pairs[pair, 0])):
            if is_rim[rim] and lengths[pair] > 0.2 * outline[rim]:
                is_rim[rim] = False
                parents[_root(parents, rim)] = _root(parents, other)
    return _numbered(parents)
