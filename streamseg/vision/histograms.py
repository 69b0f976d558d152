"""The regions paper's four histograms per superpixel (its section 3A)."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Image, LabelMap, Matrix
from streamseg.base.kernels import f32, i32, kernel, u32

# Where each histogram starts: RGB 3 x 8, hue 16 x saturation 4, gradient 32, change 32.
BLOCKS = (0, 24, 88, 120, 152)
_DIRECTIONS = 32
_TANGENTS = np.tan(np.arange(1, _DIRECTIONS // 4) * 2 * np.pi / _DIRECTIONS).astype(np.float32)

Gradient = tuple[Matrix, ByteMap]  # each pixel's length, and its direction's bin


def histograms(
    labels: LabelMap, count: int, image: Image, grey: ByteMap, slopes: Gradient, before: ByteMap
) -> Matrix:
    """One row of 152 values per superpixel: four histograms, each of unit length or all zero.

    `slopes` is the gradient of `grey`, and `before` is the previous frame in grey.
    """
    hsv = cv2.cvtColor(image, cv2.COLOR_BGR2HSV_FULL)
    change = cv2.subtract(grey, before, dtype=cv2.CV_32F)
    return _count(labels, count, image, hsv, grey, *slopes, *gradient(change))


def gradient(values: np.ndarray) -> Gradient:
    return _polar(cv2.Sobel(values, cv2.CV_32F, 1, 0), cv2.Sobel(values, cv2.CV_32F, 0, 1))


@kernel
def _polar(dx: Matrix, dy: Matrix) -> Gradient:
    """Each vector's length and direction bin, by comparisons that vectorise; atan2 does not."""
    lengths, directions = np.empty_like(dx), np.empty(dx.shape, np.uint8)
    for y in range(dx.shape[0]):
        for x in range(dx.shape[1]):
            run, rise = abs(dx[y, x]), abs(dy[y, x])
            lengths[y, x] = np.sqrt(run * run + rise * rise)
            direction = i32(0)
            for tangent in range(len(_TANGENTS)):
                direction += i32(rise > run * _TANGENTS[tangent])
            direction = _DIRECTIONS // 2 - 1 - direction if dx[y, x] < 0 else direction
            directions[y, x] = _DIRECTIONS - 1 - direction if dy[y, x] < 0 else direction
    return lengths, directions


@kernel
def _count(
    labels: LabelMap,
    count: int,
    image: Image,
    hsv: Image,
    grey: ByteMap,
    slope: Matrix,
    slope_direction: ByteMap,
    change: Matrix,
    change_direction: ByteMap,
) -> Matrix:
    rows = np.zeros((count, BLOCKS[4]), np.float32)
    one = f32(1)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            piece = labels[y, x]
            for channel in range(3):
                rows[piece, u32(8 * channel + (image[y, x, channel] >> 5))] += one
            rows[piece, u32(BLOCKS[1] + (hsv[y, x, 0] >> 4) * 4 + (hsv[y, x, 1] >> 6))] += one
            relative_slope = slope[y, x] / (f32(grey[y, x]) + one)
            rows[piece, u32(BLOCKS[2] + slope_direction[y, x])] += relative_slope
            rows[piece, u32(BLOCKS[3] + change_direction[y, x])] += change[y, x]
    for piece in range(count):
        for block in range(4):
            energy = f32(1e-12)
            for column in range(BLOCKS[block], BLOCKS[block + 1]):
                energy += rows[piece, column] * rows[piece, column]
            scale = one / np.sqrt(energy)
            for column in range(BLOCKS[block], BLOCKS[block + 1]):
                rows[piece, column] *= scale
    return rows
