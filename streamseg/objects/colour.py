"""Colour cues: histograms of the object and of its surroundings."""

from functools import cache

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Field, Floats, Ids, LabelMap, Matrix
from streamseg.base.kernels import f32, kernel, u32, u64
from streamseg.objects.crop import Crop, between_cells
from streamseg.objects.parameters import HISTOGRAMS, MEMORY
from streamseg.vision import palette
from streamseg.vision.averaging import learning_rate
from streamseg.vision.pooling import pool_bins

_STEPS = 16  # a channel
_CELLS = 8  # a side of the crop
_FADED = np.float32(1e-12)  # less is forgotten, since denormal numbers are slow
_SPREADS = (
    palette.spreading(palette.LIGHT_STEPS, palette.LIGHT_SPREAD),
    palette.spreading(palette.CHROMA_STEPS, palette.CHROMA_SPREAD),
)
_AMONG_CELLS = np.kron(*[palette.spreading(_CELLS, HISTOGRAMS.spread).T] * 2)


def log_odds(counts: np.ndarray, floor: float = HISTOGRAMS.least_share) -> np.ndarray:
    """From the background's and the object's histograms, stacked."""
    return np.log((counts[1] + np.float32(floor)) / (counts[0] + np.float32(floor)))


def bin_shares(labels: np.ndarray, count: int, bins: LabelMap, size: int) -> Matrix:
    """Each label's histogram of `bins`, summing to 1: (count, size)."""
    counts = pool_bins(labels.astype(np.uint16), count, bins, size)
    return counts / counts.sum(axis=1, keepdims=True).clip(1)


def colour_shares(crop: Crop, mask: ByteMap) -> Matrix:
    """The palette histograms (2, COLOURS) outside and inside the mask."""
    return palette.smooth(_side_shares(mask, crop.colours, palette.COLOURS))


class ColourModel:
    """Smoothed YUV histograms that are updated from frame to frame."""

    def __init__(self, background: float = MEMORY.adaptive, own: float = MEMORY.adaptive) -> None:
        self._seconds = background, own
        self._shares: Matrix | None = None

    def evidence(self, crop: Crop, expected: ByteMap) -> Matrix:
        assert self._shares is not None
        return log_odds(self._shares).take(crop.derived(_fine_bins))

    def learn(self, crop: Crop, mask: ByteMap, seconds: float) -> None:
        shares = crop.measured(_fine_shares, mask)
        if self._shares is None:
            self._shares = shares.copy()
        for side, memory in enumerate(self._seconds):
            _blend_into(self._shares[side], shares[side], learning_rate(seconds, memory))


class LocalColourModel:
    """A histogram per patch of the crop: brown may be object here and background there.

    It keeps plain counts, and smooths only those of the colours that a crop shows.
    """

    def __init__(self) -> None:
        self._counts: Matrix | None = None  # by colour, then by side and cell

    def evidence(self, crop: Crop, expected: ByteMap) -> Matrix:
        assert self._counts is not None
        colours = crop.derived(_coarse_bins)
        rows, counts = _shown_counts(self._counts, colours, *_SPREADS)
        smooth = (counts.reshape(-1, _CELLS**2) @ _AMONG_CELLS).reshape(2, -1, _CELLS, _CELLS)
        return _slice_grid(log_odds(smooth, HISTOGRAMS.least_count), rows, colours)

    def learn(self, crop: Crop, mask: ByteMap, seconds: float) -> None:
        rate = learning_rate(seconds, MEMORY.recent)
        if self._counts is None:
            self._counts, rate = np.zeros((palette.COLOURS, 2 * _CELLS**2), np.float32), 1.0
        _count_cells(self._counts, crop.derived(_coarse_bins), mask, rate)


def _fine_shares(crop: Crop, mask: ByteMap) -> Matrix:
    return _smooth(_side_shares(mask, crop.derived(_fine_bins), _STEPS**3))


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
def _side_shares(mask: ByteMap, bins: LabelMap, size: int) -> Matrix:
    counts = np.zeros((2, size), np.int32)
    for y in range(bins.shape[0]):
        for x in range(bins.shape[1]):
            counts[mask[y, x], bins[y, x]] += 1
    shares = np.empty((2, size), np.float32)
    for side in range(2):
        part = f32(1 / max(counts[side].sum(), 1))
        for each in range(size):
            shares[side, each] = part * f32(counts[side, each])
    return shares


@kernel
def _blend_into(old: Floats, new: Floats, rate: float) -> None:
    for i in range(len(old)):
        value = old[i] + f32(rate) * (new[i] - old[i])
        old[i] = value if value > _FADED else f32(0)


@kernel
def _count_cells(counts: Matrix, colours: LabelMap, mask: ByteMap, rate: float) -> None:
    flat, (rows, columns) = counts.ravel(), colours.shape
    for i in range(len(flat)):
        flat[i] = flat[i] * f32(1 - rate) if flat[i] > _FADED else f32(0)
    for y in range(rows):
        first = y * _CELLS // rows * _CELLS
        for cell in range(_CELLS):
            for x in range(u32(cell * columns // _CELLS), u32((cell + 1) * columns // _CELLS)):
                counts[colours[y, x], u32(mask[y, x] * _CELLS**2 + first + cell)] += f32(rate)


@kernel
def _shown_counts(
    counts: Matrix, colours: LabelMap, light: Matrix, chroma: Matrix
) -> tuple[Ids, Field]:
    """Each colour's row, and for those that show, `palette.smooth`'s counts (side, row, cell)."""
    rows = np.zeros(palette.COLOURS, np.uint16)
    for each in colours.ravel():
        rows[each] = 1
    shown, steps = np.flatnonzero(rows), len(chroma)
    smooth = np.zeros((2, len(shown), _CELLS**2), np.float32)
    for row in range(len(shown)):
        colour = int(shown[row])
        rows[colour] = row
        level, green, blue = colour // steps**2, colour // steps % steps, colour % steps
        for k in range(max(level - 1, 0), min(level + 2, len(light))):
            for a in range(max(green - 1, 0), min(green + 2, steps)):
                for b in range(max(blue - 1, 0), min(blue + 2, steps)):
                    share = light[k, level] * chroma[a, green] * chroma[b, blue]
                    other = u32((k * steps + a) * steps + b)
                    for side in range(2):
                        for cell in range(_CELLS**2):
                            smooth[side, row, cell] += (
                                share * counts[other, side * _CELLS**2 + cell]
                            )
    return rows, smooth


@kernel
def _slice_grid(odds: Field, rows: Ids, colours: LabelMap) -> Matrix:
    """Each pixel's value for its colour, interpolated among the four nearest cells."""
    above, downs = between_cells(colours.shape[0], _CELLS)
    before, rights = between_cells(colours.shape[1], _CELLS)
    values, flat = np.empty(colours.shape, np.float32), odds.ravel()
    for y in range(colours.shape[0]):
        for x in range(colours.shape[1]):
            at = u64((rows[colours[y, x]] * _CELLS + above[y]) * _CELLS + before[x])
            below, right = at + u64(_CELLS), rights[x]
            upper = flat[at] + right * (flat[at + u64(1)] - flat[at])
            lower = flat[below] + right * (flat[below + u64(1)] - flat[below])
            values[y, x] = upper + downs[y] * (lower - upper)
    return values
