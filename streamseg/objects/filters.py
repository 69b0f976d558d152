"""Cues that fit a linear filter to features of the crop, and refit it as the video runs."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
import scipy

from streamseg.arrays import ByteMap, Field, Image, Matrix
from streamseg.base.kernels import f32, i32, inline, kernel, needs, u32, u64
from streamseg.objects.crop import Crop
from streamseg.objects.parameters import MEMORY, REGRESSION
from streamseg.vision.averaging import blend
from streamseg.vision.scaling import shrink

needs("scipy.linalg")

_CELL = 5  # pixels of the crop, a side
_STRIDE = 8  # pixels of the network's input, to a cell
_PLAIN = 1 + 9 * 7  # context features before the mixes
_MIXES = np.random.RandomState(0).normal(0, _PLAIN**-0.5, (_PLAIN, REGRESSION.mixes)).T
_MIXES = np.ascontiguousarray(_MIXES * [4, *[1] * (_PLAIN - 1)], np.float32)


class DeepFeatures:
    """A crop's features from all the network's levels, on one grid: (cells, channels)."""

    def __init__(self, network: Callable[[Image], list[Field]]) -> None:
        self._network = network

    def __call__(self, crop: Crop) -> Matrix:
        rows, columns = _cells(crop.shape)
        picture = shrink(crop.frame.crop(crop.window), (_STRIDE * rows, _STRIDE * columns))
        grids = [_on_grid(level, rows, columns) for level in self._network(picture)]
        return np.concatenate([*grids, np.ones((rows * columns, 1), np.float32)], axis=1)


def context_features(crop: Crop) -> Matrix:
    """Without a network: colour and grain in and around each cell, and random mixes of them.

    Seeing a cell's surroundings tells a leg from its shadow, which colour alone cannot.
    """
    planes = _plain_features(_cell_means(crop.lab, crop.grey, *_cells(crop.shape)))
    mixed = np.matmul(_MIXES, planes[:_PLAIN], out=planes[_PLAIN:])
    np.abs(mixed, out=mixed)
    return planes.T


@kernel
def _cell_means(lab: Image, grey: ByteMap, rows: int, columns: int) -> Field:
    """Colour, and grain in four directions: (7, rows, columns). Cells lie as the network's do."""
    height, width = grey.shape
    means, lines = np.empty((7, rows, columns), np.float32), lab.reshape(height, 3 * width)
    colours, slopes = np.empty(3 * width, np.int32), np.empty((4, width), np.int32)
    scales = REGRESSION.light_scale, REGRESSION.chroma_scale, REGRESSION.chroma_scale
    for v in range(rows):
        top, bottom = _span(v, rows, height)
        colours[:], slopes[:] = 0, 0
        for y in range(top, bottom):
            for i in range(3 * width):
                colours[i] += lines[y, i]
            left, right, above, below = grey[y], grey[y, 2:], grey[y - 1, 1:], grey[y + 1, 1:]
            for x in range(width - 2):
                across, down = i32(right[x]) - i32(left[x]), i32(below[x]) - i32(above[x])
                slopes[0, x + 1] += 2 * abs(across)
                slopes[1, x + 1] += 2 * abs(down)
                slopes[2, x + 1] += abs(across + down)
                slopes[3, x + 1] += abs(across - down)
        for u in range(columns):
            first, last = _span(u, columns, width)
            part = 1 / ((bottom - top) * (last - first))
            for channel in range(7):
                total = 0
                for x in range(first, last):
                    total += colours[3 * x + channel] if channel < 3 else slopes[channel - 3, x]
                if channel < 3:
                    means[channel, v, u] = (total * part - 128) / scales[channel]
                else:
                    means[channel, v, u] = np.log(f32(total * part / 2 + 2)) - 2
    return means


@inline
def _span(cell: int, cells: int, side: int) -> tuple[int, int]:
    """A cell's pixels, less the crop's outermost, which have no slope."""
    first = ((2 * cell - 1) * side + 2 * cells) // (2 * cells)
    return max(first, 1), min(((2 * cell + 1) * side + 2 * cells) // (2 * cells), side - 1)


@kernel
def _plain_features(means: Field) -> Matrix:
    """(features, cells): a 1, then a cell's means and eight around it. The mixes are left empty."""
    channels, rows, columns = means.shape
    reach = REGRESSION.reach
    planes = np.empty((_PLAIN + REGRESSION.mixes, rows, columns), np.float32)
    planes[0] = 1
    padded = np.empty((rows + 2 * reach + 2, columns + 2 * reach + 2), np.float32)
    around = np.empty((rows + 2 * reach, columns + 2 * reach), np.float32)
    for channel in range(channels):
        for y in range(padded.shape[0]):
            v = u32(min(max(y - reach - 1, 0), rows - 1))
            for x in range(padded.shape[1]):
                padded[y, x] = means[channel, v, u32(min(max(x - reach - 1, 0), columns - 1))]
        for y in range(around.shape[0]):
            for x in range(around.shape[1]):
                total = f32(0)
                for step in range(3):
                    total += padded[y + step, x] + padded[y + step, x + 1] + padded[y + step, x + 2]
                around[y, x] = total / f32(9)
        for tap in range(9):
            plane, down, right = 1 + tap * channels + channel, tap // 3 * reach, tap % 3 * reach
            for y in range(rows):
                for x in range(columns):
                    own, other = means[channel, y, x], around[u64(y + down), u64(x + right)]
                    planes[plane, y, x] = own + own if tap == 4 else other
    return planes.reshape(len(planes), rows * columns)


class FilterCue:
    """Ridge regression of the mask on the features.

    Its memory is the sum of the frames' normal equations, so it never grows.
    """

    def __init__(self, features: Callable[[Crop], Matrix] = context_features) -> None:
        self._features = features
        self._first: Matrix | None = None
        self._unlearnt = 0.0  # seconds

    def evidence(self, crop: Crop, expected: ByteMap) -> Matrix:
        odds = REGRESSION.gain * (crop.derived(self._features) @ self._filter)
        rows, columns = _cells(crop.shape)
        down, across = _resampling(rows, crop.shape[0]), _resampling(columns, crop.shape[1])
        return down @ odds.reshape(rows, columns) @ across.T

    def learn(self, crop: Crop, mask: ByteMap, seconds: float) -> None:
        self._unlearnt += seconds
        if self._first is not None and self._unlearnt < REGRESSION.refit_seconds:
            return
        seconds, self._unlearnt = self._unlearnt, 0.0
        features, inside = crop.derived(self._features), _cells_inside(mask)
        floor = REGRESSION.least_variance
        share = float(np.clip(inside.mean(), floor, 1 - floor))
        # Without the roots, a small object would weigh as much as all its surroundings.
        weight = inside / share**0.5 + (1 - inside) / (1 - share) ** 0.5
        weight /= weight.sum()
        rooted = features * np.sqrt(weight)[:, None]
        equations = np.vstack((rooted.T @ rooted, (weight * (inside - 0.5)) @ features))
        if self._first is None:
            self._first = self._recent = equations
            # A penalty in proportion to each channel's variance stands in for standardising it.
            variance = features.var(axis=0)
            self._usual, self._scale = features.mean(axis=0), 1 / np.sqrt(variance + floor)
            self._identity = self._describe(features, inside)
            self._penalty = REGRESSION.ridge * (variance + floor * variance.mean()) + 1e-6
        self._recent = blend(self._recent, equations, seconds, MEMORY.recent)
        equations = self._recent + REGRESSION.first_share * (self._first - self._recent)
        seen = self._describe(features, inside)
        self._identity = blend(self._identity, seen, seconds, MEMORY.identity)
        gram = equations[:-1].astype(float)
        gram.flat[:: len(gram) + 1] += self._penalty + 1e-5 * equations.trace()
        factor = scipy.linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
        solution = scipy.linalg.cho_solve(factor, equations[-1], check_finite=False)
        self._filter: Matrix = solution.astype(np.float32)

    def likeness(self, crop: Crop, mask: ByteMap) -> float:
        """The cosine between the object's mean features and those under the mask."""
        seen = self._describe(crop.derived(self._features), _cells_inside(mask))
        return float(seen @ self._identity / (np.linalg.norm(self._identity) + 1e-6))

    def _describe(self, features: Matrix, inside: np.ndarray) -> np.ndarray:
        mean = (inside @ features / (inside.sum() + 1e-6) - self._usual) * self._scale
        return mean / (np.linalg.norm(mean) + 1e-6)


def _cells(shape: tuple[int, ...]) -> tuple[int, int]:
    """A multiple of 4 each way, so that the network's coarsest level divides it."""
    return 4 * round(shape[0] / _CELL / 4), 4 * round(shape[1] / _CELL / 4)


def _cells_inside(mask: ByteMap) -> np.ndarray:
    shares = cv2.blur(mask.astype(np.float32), (_CELL, _CELL))
    return cv2.resize(shares, _cells(mask.shape)[::-1], interpolation=cv2.INTER_NEAREST).ravel()


def _on_grid(level: Field, rows: int, columns: int) -> Matrix:
    if len(level) != rows:
        across = _resampling(level.shape[1], columns) @ level
        level = np.tensordot(_resampling(len(level), rows), across, 1)
    return level.reshape(rows * columns, -1)


@cache
def _resampling(cells: int, wanted: int) -> Matrix:
    step = cells / wanted
    weights = 1 - np.abs(np.arange(wanted)[:, None] * step - np.arange(cells)) / max(1, step)
    weights[:, -1] = weights[:, -1].clip(1e-6)  # the grid may reach past a coarse map's end
    weights = weights.clip(0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
