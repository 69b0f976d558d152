"""The minimum barrier distance (Zhang et al. 2015): how enclosed by edges each pixel is."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Floats, Image, Matrix
from streamseg.base.kernels import kernel

_AXES = np.array([0.5, 1.5, 1.5], np.float32)  # the weights of L, a and b


def barrier_distance(lab: Image, seeds: ByteMap, axes: Floats = _AXES) -> Matrix:
    """For each pixel, the least range of colours on any path to a seed."""
    calm = cv2.GaussianBlur(lab, (3, 3), 0)
    return _barrier(calm, seeds, axes)


@kernel
def _barrier(lab: Image, seeds: ByteMap, gains: Floats) -> Matrix:
    rows, columns = seeds.shape
    highest, lowest = lab.copy(), lab.copy()
    distance = np.empty((rows, columns), np.float32)
    for y in range(rows):
        for x in range(columns):
            distance[y, x] = 0 if seeds[y, x] else 1000
    for down, right in ((1, 1), (-1, -1), (1, -1), (-1, 1)):
        for row in range(rows):
            for column in range(columns):
                y = row if down > 0 else rows - 1 - row
                x = column if right > 0 else columns - 1 - column
                for v, u in ((y - down, x), (y, x - right)):
                    if 0 <= v < rows and 0 <= u < columns and distance[v, u] < distance[y, x]:
                        total = 0.0
                        for c in range(3):
                            high = np.float32(max(highest[v, u, c], lab[y, x, c]))
                            total += gains[c] * (high - min(lowest[v, u, c], lab[y, x, c]))
                        if total < distance[y, x]:
                            distance[y, x] = total
                            for c in range(3):
                                highest[y, x, c] = max(highest[v, u, c], lab[y, x, c])
                                lowest[y, x, c] = min(lowest[v, u, c], lab[y, x, c])
    return distance
