"""The contrast-sensitive graph cut. PyMaxflow, which is GPL, is imported here and nowhere else."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Floats, Image, Ints, Matrix
from streamseg.base.kernels import f32, i32, kernel, u64
from streamseg.objects.parameters import FOLLOWING


def graph_cut(odds: Matrix, image: Image, smoothness: float, floor: float) -> ByteMap:
    """The mask that best trades each pixel's log-odds against the length of its outline.

    Neighbours with different labels cost smoothness x (floor + (1 - floor) exp(-mu |dI|^2));
    the paper's floor is one half. Only the pixels that are in doubt enter the graph.
    """
    calm = cv2.blur(odds, (5, 5))
    leaning = (calm > 0).view(np.uint8)
    outline = cv2.morphologyEx(leaning, cv2.MORPH_GRADIENT, None, iterations=2)
    doubtful = outline | (np.abs(calm) < FOLLOWING.decided_odds)
    return cut_within(odds, image, leaning, doubtful, smoothness, floor)


def cut_within(
    odds: Matrix, image: Image, fixed: ByteMap, free: ByteMap, smoothness: float, floor: float
) -> ByteMap:
    """The exact cut over the `free` pixels, with the others labelled as in `fixed`."""
    import maxflow

    pixels, pulls, first, second, bonds = _build(odds, image, fixed, free, smoothness, floor)
    mask = fixed.copy()
    if len(pixels):
        graph = maxflow.GraphFloat(len(pixels), len(bonds))
        nodes = graph.add_grid_nodes(len(pixels))
        graph.add_edges(first, second, bonds, bonds)
        graph.add_grid_tedges(nodes, np.maximum(-pulls, 0), np.maximum(pulls, 0))
        graph.maxflow()
        mask.ravel()[pixels] = graph.get_grid_segments(nodes)
    return mask


@kernel
def _build(
    odds: Matrix, image: Image, fixed: ByteMap, free: ByteMap, smoothness: float, floor: float
) -> tuple[Ints, Floats, Ints, Ints, Floats]:
    """The free pixels, each one's pull towards the object, and the edges among them."""
    rows, columns = odds.shape
    values, is_free, label = image.ravel(), free.ravel(), fixed.ravel()
    total = 0
    for y in range(rows):
        for step, count in ((3, 3 * columns - 3), (3 * columns, 3 * columns * (y + 1 < rows))):
            for i in range(u64(3 * columns * y), u64(3 * columns * y + count)):
                total += (i32(values[i]) - i32(values[i + u64(step)])) ** 2
    mu = f32((2 * odds.size - rows - columns) / (2 * total + 1e-9))  # 1 / (2 x the mean)
    pixels = np.flatnonzero(is_free).astype(np.int32)
    node = np.empty(odds.size, np.int32)
    pulls = np.empty(len(pixels), np.float32)
    for number, pixel in enumerate(pixels):
        node[pixel] = number
    first, second = np.empty(2 * len(pixels), np.int32), np.empty(2 * len(pixels), np.int32)
    bonds = np.empty(2 * len(pixels), np.float32)
    edges = 0
    for number, pixel in enumerate(pixels):
        y, x = divmod(int(pixel), columns)
        pulls[number] = odds[y, x]
        for v, u in ((y, x + 1), (y + 1, x), (y, x - 1), (y - 1, x)):
            other = v * columns + u
            if not (0 <= v < rows and 0 <= u < columns) or (is_free[other] and other < pixel):
                continue
            squared = 0
            for channel in range(3):
                squared += (i32(image[y, x, channel]) - i32(image[v, u, channel])) ** 2
            bond = smoothness * (floor + (1 - floor) * np.exp(-mu * f32(squared)))
            if is_free[other]:
                first[edges], second[edges], bonds[edges] = number, node[other], bond
                edges += 1
            else:
                pulls[number] += bond if label[other] else -bond
    return pixels, pulls, first[:edges], second[:edges], bonds[:edges]
