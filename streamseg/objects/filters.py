"""Cues that fit a linear filter to features of the crop, and refit it as the video runs."""

import itertools
from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
from scipy import linalg

from streamseg.arrays import ByteMap, Field, Image, Matrix
from streamseg.learned.backbone import spread
from streamseg.objects.crop import Crop
from streamseg.objects.parameters import MEMORY, REGRESSION
from streamseg.vision.averaging import blend
from streamseg.vision.scaling import shrink

_CELL = 5  # pixels of the crop, a side
_STRIDE = 8  # pixels of the network's input, to a cell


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
    rows, columns = _cells(crop.shape)
    size, reach = (columns, rows), REGRESSION.reach
    across, down = crop.slopes
    slopes = [np.abs(each) for each in (across, down, (across + down) / 2, (across - down) / 2)]
    grain = np.log(cv2.resize(cv2.merge(slopes), size, interpolation=cv2.INTER_AREA) + 2) - 2
    colour = cv2.resize(crop.lab, size, interpolation=cv2.INTER_AREA) - np.float32(128)
    scales = REGRESSION.light_scale, REGRESSION.chroma_scale, REGRESSION.chroma_scale
    own = np.concatenate((colour / np.array(scales, np.float32), grain), axis=2)
    around = cv2.blur(cv2.copyMakeBorder(own, *[reach] * 4, cv2.BORDER_REPLICATE), (3, 3))
    offsets = itertools.product((0, reach, 2 * reach), repeat=2)
    taps = [around[y : y + rows, x : x + columns] for y, x in offsets]
    taps[4] = 2 * own
    plain = np.concatenate(taps, axis=2).reshape(rows * columns, -1)
    mixes = _random_mixes(plain.shape[1] + 1)
    mixed = np.abs(plain @ mixes[1:] + 4 * mixes[0])
    return np.concatenate((plain, mixed, np.ones((rows * columns, 1), np.float32)), axis=1)


@cache
def _random_mixes(inputs: int) -> Matrix:
    mixes = np.random.RandomState(0).standard_normal((inputs, REGRESSION.mixes))
    return (mixes / np.sqrt(inputs)).astype(np.float32)


class FilterCue:
    """Ridge regression of the mask on the features.

    Its memory is the sum of the frames' normal equations, so it never grows.
    """

    def __init__(self, features: Callable[[Crop], Matrix] = context_features) -> None:
        self._features = features
        self._first: Matrix | None = None

    def evidence(self, crop: Crop, expected: ByteMap) -> Matrix:
        odds = REGRESSION.gain * (crop.derived(self._features) @ self._filter)
        rows, columns = _cells(crop.shape)
        return spread(odds.reshape(rows, columns), (_STRIDE * rows, _STRIDE * columns), crop.shape)

    def learn(self, crop: Crop, mask: ByteMap, seconds: float) -> None:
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
            self._penalty = np.diag(REGRESSION.ridge * (variance + floor * variance.mean()) + 1e-6)
        self._recent = blend(self._recent, equations, seconds, MEMORY.recent)
        equations = self._recent + REGRESSION.first_share * (self._first - self._recent)
        seen = self._describe(features, inside)
        self._identity = blend(self._identity, seen, seconds, MEMORY.identity)
        damping = 1e-5 * equations.trace() * np.eye(len(self._penalty))
        gram = equations[:-1].astype(float) + self._penalty + damping
        solution = linalg.cho_solve(linalg.cho_factor(gram), equations[-1], check_finite=False)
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
