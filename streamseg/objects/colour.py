"""Colour cues: histograms of the object and of its surroundings."""

from functools import cache

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Field, LabelMap, Matrix
from streamseg.base.kernels import f32, kernel, u32
from streamseg.objects.crop import Crop
from streamseg.objects.parameters import HISTOGRAMS, MEMORY
from streamseg.vision import palette
from streamseg.vision.averaging import blend
from streamseg.vision.pooling import pool_bins

_STEPS = 16  # a channel
_CELLS = 8  # a side of the crop


def log_odds(counts: np.ndarray, floor: float = HISTOGRAMS.least_share) -> np.ndarray:
    """From the background's and the object's histograms, stacked."""
    return np.log((counts[1] + np.float32(floor)) / (counts[0] + np.float32(floor)))


def bin_shares(labels: np.ndarray, count: int, bins: LabelMap, size: int) -> Matrix:
    """Each label's histogram of `bins`, summing to 1: (count, size)."""
    counts = pool_bins(labels.astype(np.uint16), count, bins, size)
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)


def colour_shares(crop: Crop, mask: ByteMap) -> Matrix:
    """The palette histograms (2, COLOURS) outside and inside the mask."""
    return palette.smooth(bin_shares(mask, 2, crop.colours, palette.COLOURS))


class ColourModel:
    """Smoothed YUV histograms that are updated from frame to frame."""

    def __init__(self, background: float = MEMORY.adaptive, own: float = MEMORY.adaptive) -> None:
        self._seconds = background, own
        self._shares: Matrix | None = None

    def evidence(self, crop: Crop, expected: ByteMap) -> Matrix:
        assert self._shares is not None
        return log_odds(self._shares).take(crop.derived(_fine_bins))

    def learn(self, crop: Crop, mask: ByteMap, seconds: float) -> None:
        shares = _smooth(bin_shares(mask, 2, crop.derived(_fine_bins), _STEPS**3))
        if self._shares is None:
            self._shares = shares
        for side, memory in enumerate(self._seconds):
            self._shares[side] = blend(self._shares[side], shares[side], seconds, memory)


class LocalColourModel:
    """A histogram per patch of the crop: brown may be object here and background there."""

    def __init__(self) -> None:
        self._counts: np.ndarray | None = None

    def evidence(self, crop: Crop, expected: ByteMap) -> Matrix:
        assert self._counts is not None
        odds = log_odds(self._counts, HISTOGRAMS.least_count)
        return _slice_grid(odds, crop.derived(_coarse_bins))

    def learn(self, crop: Crop, mask: ByteMap, seconds: float) -> None:
        cells = _cell_of(crop.shape) + mask * np.uint16(_CELLS**2)
        counts = palette.smooth(
            pool_bins(cells, 2 * _CELLS**2, crop.derived(_coarse_bins), palette.COLOURS)
        )
        spread = palette.spreading(_CELLS, HISTOGRAMS.spread)
        grid = spread @ counts.reshape(2, _CELLS, _CELLS, -1)
        grid = (spread @ grid.reshape(2, _CELLS, -1)).reshape(grid.shape)
        if self._counts is None:
            self._counts = grid
        self._counts = blend(self._counts, grid, seconds, MEMORY.recent)


def _cell_of(shape: tuple[int, int]) -> LabelMap:
    down, across = (np.arange(side, dtype=np.uint16) * _CELLS // side for side in shape)
    return down[:, None] * _CELLS + across


def _fine_bins(crop: Crop) -> LabelMap:
    if crop.is_grey:
        return joint_bins(_STEPS, _STEPS, *crop.derived(_textures))
    light, *chroma = cv2.split(cv2.cvtColor(crop.image, cv2.COLOR_BGR2YUV))
    return joint_bins(_STEPS, _STEPS, light, *(cv2.LUT(each, _companding()) for each in chroma))


def _coarse_bins(crop: Crop) -> LabelMap:
    if crop.is_grey:
        return joint_bins(palette.LIGHT_STEPS, palette.CHROMA_STEPS, *crop.derived(_textures))
    return crop.colours


def _textures(crop: Crop) -> tuple[ByteMap, ByteMap, ByteMap]:
    """In place of three colour channels: brightness, grain, and the brightness round about."""
    blur = HISTOGRAMS.grain_blur
    grain = cv2.GaussianBlur(cv2.log(cv2.magnitude(*crop.slopes) + 2), (0, 0), blur)
    light = cv2.extractChannel(crop.lab, 0)
    levels = cv2.addWeighted(grain, 85, grain, 0, -85, dtype=cv2.CV_8U)  # slopes of 1 to 50
    return light, levels, cv2.GaussianBlur(light, (0, 0), 2 * blur)


@kernel
def joint_bins(
    light_steps: int, steps: int, light: ByteMap, second: ByteMap, third: ByteMap
) -> LabelMap:
    bins = np.empty(light.shape, np.uint16)
    for y in range(light.shape[0]):
        for x in range(light.shape[1]):
            plane = (second[y, x] * steps >> 8) * steps + (third[y, x] * steps >> 8)
            bins[y, x] = (light[y, x] * light_steps >> 8) * steps * steps + plane
    return bins


def _smooth(shares: Matrix) -> Matrix:
    light, chroma = (palette.spreading(_STEPS, HISTOGRAMS.spread / each) for each in (1, 2))
    cube = chroma.T @ (shares.reshape(-1, _STEPS) @ chroma).reshape(-1, _STEPS, _STEPS)
    return (light.T @ cube.reshape(2, _STEPS, -1)).reshape(shares.shape)


@cache
def _companding() -> np.ndarray:
    """A curve for U and V that makes their bins finest near grey."""
    curve = np.arcsinh((np.arange(256) - 128 + 0.5) / HISTOGRAMS.chroma_knee)
    return (128 + HISTOGRAMS.chroma_gain * curve).clip(0, 255).astype(np.uint8)


@kernel
def _slice_grid(odds: Field, colours: LabelMap) -> Matrix:
    """Each pixel's value for its colour, interpolated among the four nearest cells."""
    first = np.empty((2, max(colours.shape)), np.uint32)
    share = np.empty(first.shape, np.float32)
    for axis in range(2):
        side, cells = colours.shape[axis], odds.shape[axis]
        for i in range(side):
            position = min(max((i + 0.5) * cells / side - 0.5, 0.0), cells - 1.001)
            first[axis, i], share[axis, i] = int(position), position - int(position)
    values = np.empty(colours.shape, np.float32)
    for y in range(colours.shape[0]):
        v, w, down = first[0, y], u32(first[0, y] + 1), share[0, y]
        for x in range(colours.shape[1]):
            u, t, right, colour = first[1, x], u32(first[1, x] + 1), share[1, x], colours[y, x]
            upper = odds[v, u, colour] * (f32(1) - right) + odds[v, t, colour] * right
            lower = odds[w, u, colour] * (f32(1) - right) + odds[w, t, colour] * right
            values[y, x] = upper + down * (lower - upper)
    return values
