"""From a full-size frame to the reduced size at which the work happens."""

import cv2
import numpy as np

from streamseg.arrays import Image
from streamseg.base.kernels import f32, kernel, u64

_STEEP = 5  # from this ratio on, boxes of whole pixels are exact enough


def reduced_shape(shape: tuple[int, ...], pixels: int) -> tuple[int, int]:
    """The (rows, columns) of the same proportions with about `pixels` pixels; never larger."""
    scale = min(1.0, (pixels / (shape[0] * shape[1])) ** 0.5)
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def shrink(image: Image, shape: tuple[int, int]) -> Image:
    """Resize to `shape` without aliasing.

    Area averaging is fast only for exact halving, so interpolate to the nearest power-of-two
    multiple of the target and halve from there. From a much larger image, plain boxes are faster.
    """
    if image.shape[0] >= _STEEP * shape[0] and image.shape[1] >= _STEEP * shape[1]:
        return _box_shrink(np.ascontiguousarray(image), *shape)
    factor = 1
    while image.shape[0] * image.shape[1] >= 3 * factor**2 * shape[0] * shape[1]:
        factor *= 2
    if image.shape[:2] != (shape[0] * factor, shape[1] * factor):
        image = cv2.resize(image, (shape[1] * factor, shape[0] * factor))
    while factor > 1:
        factor //= 2
        size = (shape[1] * factor, shape[0] * factor)
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return image


@kernel
def _box_shrink(image: Image, rows: int, columns: int) -> Image:
    height, width = image.shape[:2]
    lines = image.reshape(height, 3 * width)
    small = np.empty((rows, columns, 3), np.uint8)
    edges = np.array([(2 * x * width + columns) // (2 * columns) for x in range(columns + 1)])
    sums = np.empty(3 * width, np.uint16)  # boxes are at most 8192 / sqrt(1024) rows high
    for y in range(rows):
        top, bottom = (
            (2 * y * height + rows) // (2 * rows),
            (2 * (y + 1) * height + rows) // (2 * rows),
        )
        sums[:] = 0
        for line in range(top, bottom):
            values = lines[line]
            for i in range(len(values)):
                sums[i] += values[i]
        for x in range(columns):
            blue = green = red = 0
            for u in range(u64(edges[x]), u64(edges[x + 1])):
                first = u64(3) * u
                blue += sums[first]
                green += sums[first + u64(1)]
                red += sums[first + u64(2)]
            share = f32(1) / f32((bottom - top) * (edges[x + 1] - edges[x]))
            small[y, x, 0] = f32(blue) * share + f32(0.5)
            small[y, x, 1] = f32(green) * share + f32(0.5)
            small[y, x, 2] = f32(red) * share + f32(0.5)
    return small
