"""A network's feature maps, averaged over superpixels."""

from collections.abc import Callable

import cv2
import numpy as np

from streamseg.arrays import Field, Image, Ints, LabelMap, Matrix
from streamseg.base.kernels import f32, kernel, u64
from streamseg.vision.description import DeepRows
from streamseg.vision.pooling import unit_rows
from streamseg.vision.scaling import shrink

_ZOOM = 1.75  # the network sees this multiple of the reduced frame, or a cell would span too much
_SIDES = 32, 2048
_COMMON_PART = 0.25  # without it, any two halves of a frame would point in opposite directions


def embed_superpixels(
    network: Callable[[Image], list[Field]], picture: Image, superpixels: LabelMap, built_in: bool
) -> DeepRows:
    """Merging is tuned to the built-in network's cosines, so another's are brought to that scale.

    Raw, a ResNet's features all point nearly one way, and every scene would be one region.
    """
    rows, columns = np.clip(np.multiply(superpixels.shape, _ZOOM), *_SIDES).astype(int).tolist()
    enlarges = rows > picture.shape[0]
    image = cv2.resize(picture, (columns, rows)) if enlarges else shrink(picture, (rows, columns))
    levels = [pool_level(level, superpixels, image.shape) for level in network(image)]
    standard = [(level - level.mean(axis=0)) / (level.std(axis=0) + 0.01) for level in levels]
    detail = np.concatenate([unit_rows(level) for level in standard], axis=1)
    embedding = levels[-1]
    if not built_in:
        common = _COMMON_PART * embedding.shape[1] ** 0.5
        embedding = np.pad(standard[-1], ((0, 0), (0, 1)), constant_values=common)
    return DeepRows(unit_rows(detail), unit_rows(embedding))


def pool_level(level: Field, superpixels: LabelMap, seen: tuple[int, ...]) -> Matrix:
    """Per superpixel, the mean of its pixels' nearest cells. The network saw a shape of `seen`."""
    rows, columns = (_cell_starts(superpixels.shape[a], seen[a], level.shape[a]) for a in (0, 1))
    return _mean_cells(level, superpixels, int(superpixels.max()) + 1, rows, columns)


def _cell_starts(size: int, seen: int, cells: int) -> Ints:
    """Where each cell's pixels begin along an axis. Cell i sits on seen pixel i x stride."""
    stride = 2 ** round(np.log2(seen / cells))
    position = (np.arange(size) + 0.5) * seen / size - 0.5
    nearest = (position / stride).round().clip(0, cells - 1)
    return np.searchsorted(nearest, np.arange(cells + 1)).astype(np.int32)


@kernel
def _mean_cells(
    level: Field, superpixels: LabelMap, count: int, row_starts: Ints, column_starts: Ints
) -> Matrix:
    sums, areas = np.zeros((count, level.shape[2]), np.float32), np.zeros((count, 1), np.float32)
    covered, present = np.zeros(count, np.int32), np.empty(count + 1, np.uint16)
    for v in range(level.shape[0]):
        for u in range(level.shape[1]):
            # Count first, so that a cell's features are added once for each superpixel in it.
            found = u64(0)
            for y in range(u64(row_starts[v]), u64(row_starts[v + 1])):
                for x in range(u64(column_starts[u]), u64(column_starts[u + 1])):
                    superpixel = present[found] = superpixels[y, x]
                    found += u64(covered[superpixel] == 0)
                    covered[superpixel] += 1
            for each in range(found):
                superpixel = present[each]
                pixels, covered[superpixel] = f32(covered[superpixel]), 0
                areas[superpixel, 0] += pixels
                for channel in range(level.shape[2]):
                    sums[superpixel, channel] += pixels * level[v, u, channel]
    sums /= np.maximum(areas, f32(1))
    return sums
