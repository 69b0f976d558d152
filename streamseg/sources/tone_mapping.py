"""From 16-bit pictures of any range to 8-bit BGR: a camera's automatic gain control."""

from bisect import bisect_left
from collections.abc import Callable

import cv2
import numpy as np

from streamseg.arrays import Image
from streamseg.base.kernels import kernel

_Words = np.ndarray[tuple[int], np.dtype[np.uint16]]
_Bytes = np.ndarray[tuple[int], np.dtype[np.uint8]]
_Seen = Callable[[tuple[int, ...]], np.ndarray]

_VALUES = np.arange(1 << 16, dtype=np.float32)
_HIGH_BYTE = (_VALUES // 256).astype(np.uint8)
_SAMPLES = 8000
_QUANTILES = 257

_WIDE = 1 << 14  # a picture that spans more is ready for display, and keeps its high byte
_HOLD_FRAMES = 90  # narrow frames before a wide stream is stretched, so that a fade stays a fade
_ONLY_NOISE = 4.25  # deviations that the samples of a flat frame may occupy
_RATE = 1 / 32  # of the way to the curve that suits the frame

# In grey levels of the output.
_ROOM = 240  # the rest is for the specks and the drift that the samples miss
_LEAST_SPAN = 192  # of a coarsely quantised picture, for as long as
_LARGEST_STEP = 8  # one step of its values stays this small
_NARROW_GAP, _WIDE_GAP = 12, 96  # between neighbouring quantiles, as the room allows
_CLEAR_CONTRAST = 24


class _Statistics:
    """One frame's statistics, on a grid whose median filter removes stuck pixels and clusters."""

    def __init__(self, deep: np.ndarray, seen: _Seen | None):
        stride = max(2, round((deep.shape[0] * deep.shape[1] / _SAMPLES) ** 0.5))
        grid = np.ascontiguousarray(deep[::stride, ::stride])
        kept = seen(grid.shape) if seen else np.ones(grid.shape[:2], bool)
        # Sensors have noise in whole rows or whole columns too.
        self.noise = max(_ripple(grid, kept), _ripple(grid.swapaxes(0, 1), kept.T))
        self.samples = cv2.medianBlur(grid, 3)[kept].astype(np.int32)
        ordered = np.sort(self.samples, axis=None)
        self.quantiles = ordered[np.linspace(0, len(ordered) - 1, _QUANTILES).astype(int)]
        self.gaps = np.diff(self.quantiles)
        steps = np.diff(ordered)
        self.step = float(np.median(steps[steps > 0])) if steps.any() else 1.0

        self.is_eight_bit = not (ordered % 257).any() or not (ordered % 256).any()
        channels = np.ascontiguousarray(self.samples.reshape(len(self.samples), -1).T)
        self.is_flat = np.ptp(channels, axis=1).max() <= 5 * self.noise
        # A grey picture may be thermal, where a hot thing lies far from a narrow scene.
        is_grey = np.ptp(channels, axis=0).max() < _WIDE // 16
        self.extent = int((np.minimum(self.gaps, _WIDE // 3) if is_grey else self.gaps).sum())


class ToneMapper:
    """For one stream. Stretches a narrow range by a curve that changes slowly."""

    def __init__(self) -> None:
        self._curve: np.ndarray | None = None  # the output for every value, while stretching
        self._previous: _Statistics | None = None
        self._gain = 0.0
        self._wide_for = 0

    def apply(self, picture: np.ndarray, seen: _Seen | None = None) -> Image:
        """`seen` says which cells count, in a grid of a given shape over the picture."""
        if picture.dtype == np.uint8:
            return picture
        table = self._table(_Statistics(picture, seen))
        values = np.require(picture, requirements=["C", "W"]).ravel()
        image: np.ndarray = _look_up(values, table).reshape(picture.shape)
        if table is not _HIGH_BYTE:  # stuck pixels have ended up black or white
            cv2.copyTo(cv2.medianBlur(image, 5), ((image == 0) | (image == 255)).view("u1"), image)
        return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)

    def _table(self, stats: _Statistics) -> np.ndarray:
        if stats.is_eight_bit or self._is_wide(stats):
            return _HIGH_BYTE
        if self._curve is None and stats.is_flat:
            return _HIGH_BYTE
        target, self._gain = _fit_curve(stats, self._gain)
        curve = target if self._curve is None else self._curve
        if self._previous and (shift := _level_shift(self._previous, stats)):
            curve = curve if curve is target else _shifted(curve, shift)
        shown, wanted = curve[stats.quantiles], target[stats.quantiles]
        clipped = np.mean((shown < 1) | (shown > 254))
        contrast = _spread(wanted)
        if contrast > _CLEAR_CONTRAST and (clipped > 0.6 or _spread(shown) < contrast / 4):
            curve = target  # another scene altogether
        # A closed shutter says little about the scene that will return.
        self._curve = curve + (target - curve) * (_RATE / 8 if stats.is_flat else _RATE)
        self._previous = self._previous if stats.is_flat else stats
        return (self._curve + 0.5).astype(np.uint8)

    def _is_wide(self, stats: _Statistics) -> bool:
        if self._wide_for:
            self._wide_for = _HOLD_FRAMES if stats.extent > _WIDE // 2 else self._wide_for - 1
        elif stats.extent > _WIDE:
            # A stretched scene stays so while it fills half the picture, whatever else enters.
            half = _QUANTILES // 2
            narrowest_half = (stats.quantiles[half:] - stats.quantiles[:-half]).min()
            if self._curve is None or narrowest_half > _WIDE // 8:
                self._curve = self._previous = None
                self._wide_for, self._gain = _HOLD_FRAMES, 0
        return self._wide_for > 0


def _ripple(grid: np.ndarray, kept: np.ndarray) -> float:
    """About the deviation of the noise, from the differences between rows, without the edges."""
    ripples = np.abs(np.diff(grid.astype(np.int32), axis=0))[kept[1:] & kept[:-1]]
    ripples = np.sort(ripples, axis=None)[: ripples.size * 9 // 10]
    return float(ripples.mean()) if ripples.size else 0.0


def _fit_curve(stats: _Statistics, earlier_gain: float) -> tuple[np.ndarray, float]:
    """A straight line, except that ranges with few pixels are squeezed: plateau equalisation."""
    values, gaps = stats.quantiles, stats.gaps
    highest = _highest_gain(stats, earlier_gain)
    gains = highest * 0.99 ** np.arange(1000)
    gain = float(_first_to_fit(gains, lambda gain: np.minimum(gain * gaps, _NARROW_GAP)))
    caps = np.arange(_WIDE_GAP, _NARROW_GAP - 1, -1)
    cap = _first_to_fit(caps, lambda cap: np.minimum(gain * gaps, cap))
    levels = np.append(0, np.minimum(gain * gaps, cap).cumsum())
    spare = 255 - levels[-1]
    # Zero stays black where that fits, as it does for a 12-bit camera in daylight.
    levels += gain * values[0] if gain * values[0] <= spare else spare / 2
    knots = np.r_[values[0] - 255 / gain, values, values[-1] + 255 / gain]
    curve = np.interp(_VALUES, knots, np.r_[levels[0] - 255, levels, levels[-1] + 255])
    return curve.astype(np.float32).clip(0, 255), gain


def _highest_gain(stats: _Statistics, earlier_gain: float) -> float:
    """More would only show the sensor's noise or the steps between its values."""
    span, rises = max(1, stats.gaps.sum()), stats.gaps[stats.gaps > 0]
    gain = max(1 / stats.step, _LEAST_SPAN / span, earlier_gain)
    gain = min(gain, _LARGEST_STEP / min(stats.step, 75))  # a step of 10-bit video
    if stats.noise and len(rises):
        # Fine texture passes for noise, so more is let through the more the picture holds besides.
        occupied = np.minimum(rises, np.quantile(rises, 0.8, method="lower")).sum()
        gain = min(gain, max(1, occupied / stats.noise / _ONLY_NOISE) ** 6 / stats.noise)
    return float(gain)


def _first_to_fit(choices: np.ndarray, widths: Callable[[float], np.ndarray]) -> float:
    index = bisect_left(choices, True, key=lambda choice: widths(choice).sum() <= _ROOM)
    return choices[min(index, len(choices) - 1)]


def _level_shift(before: _Statistics, now: _Statistics) -> int:
    """By how much all values have moved together, as after a flat-field correction."""
    if before.samples.shape != now.samples.shape:
        return 0
    moves = now.quantiles - before.quantiles
    shift = np.median(moves)
    if abs(shift) <= 4 * np.median(np.abs(moves - shift)):
        return 0
    # A thing that enters can move the histogram too, but it leaves most pixels as they were.
    return round(shift) if np.median(now.samples - before.samples) / shift > 0.5 else 0


def _shifted(curve: np.ndarray, shift: int) -> np.ndarray:
    padded = np.pad(curve, (max(shift, 0), max(-shift, 0)), "edge")
    return padded[: len(curve)] if shift > 0 else padded[-len(curve) :]


def _spread(levels: np.ndarray) -> float:
    return float(levels[-_QUANTILES // 10] - levels[_QUANTILES // 10])


@kernel
def _look_up(values: _Words, table: _Bytes) -> _Bytes:
    found = np.empty(len(values), np.uint8)
    for i in range(len(values)):
        found[i] = table[values[i]]
    return found
