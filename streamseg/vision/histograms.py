"""The regions paper's four histograms per superpixel (its section 3A)."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Image, LabelMap, Matrix
from streamseg.base.kernels import f32, i32, inline, kernel, u32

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


def paper_histograms(
    labels: LabelMap, count: int, image: Image, grey: ByteMap, before: ByteMap
) -> Matrix:
    """The same, but directions span 180 degrees, and a colour votes for its two nearest bins.

    With one bin a vote, a smooth sky changes its histogram wherever it crosses a bin's edge.
    """
    hsv = cv2.cvtColor(image, cv2.COLOR_BGR2HSV_FULL)
    change = cv2.subtract(grey, before, dtype=cv2.CV_32F)
    rows = _count(labels, count, image, hsv, grey, *_unsigned(grey), *_unsigned(change))
    _share_colours(labels, image, hsv, rows)
    return rows


def gradient(values: np.ndarray) -> Gradient:
    return _polar(*_sobel(values))


def _unsigned(values: np.ndarray) -> Gradient:
    """With bins over 180 degrees: squaring dx + i dy doubles its angle."""
    dx, dy = _sobel(values)
    squares, directions = _polar(dx * dx - dy * dy, 2 * dx * dy)
    return np.sqrt(squares), directions


def _sobel(values: np.ndarray) -> tuple[Matrix, Matrix]:
    return cv2.Sobel(values, cv2.CV_32F, 1, 0), cv2.Sobel(values, cv2.CV_32F, 0, 1)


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
    _normalise(rows)
    return rows


@kernel
def _share_colours(labels: LabelMap, image: Image, hsv: Image, rows: Matrix) -> None:
    """Count the two colour histograms anew, by linear interpolation between the bins' centres."""
    rows[:, : BLOCKS[2]] = 0
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            piece = labels[y, x]
            for channel in range(3):
                low, share = _between(image[y, x, channel], 32)
                rows[piece, 8 * channel + max(low, 0)] += 1 - share
                rows[piece, 8 * channel + min(low + 1, 7)] += share
            hue, turn = _between(hsv[y, x, 0], 16)
            low, share = _between(hsv[y, x, 1], 64)
            for step in range(2):
                start, vote = BLOCKS[1] + ((hue + step) & 15) * 4, turn if step else 1 - turn
                rows[piece, start + max(low, 0)] += vote * (1 - share)
                rows[piece, start + min(low + 1, 3)] += vote * share
    _normalise(rows)


@inline
def _between(value: int, width: int) -> tuple[int, float]:
    """The bin whose centre lies below the value, from -1, and the next bin's share of the vote."""
    place = (value + 0.5) / width + 0.5
    return int(place) - 1, place - int(place)


@inline
def _normalise(rows: Matrix) -> None:
    for piece in range(len(rows)):
        for block in range(4):
            energy = f32(1e-12)
            for column in range(BLOCKS[block], BLOCKS[block + 1]):
                energy += rows[piece, column] * rows[piece, column]
            scale = f32(1) / np.sqrt(energy)
            for column in range(BLOCKS[block], BLOCKS[block + 1]):
                rows[piece, column] *= scale
