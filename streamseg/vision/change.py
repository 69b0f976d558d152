"""Tells a picture that has changed from one that is only noisy."""

from functools import cached_property

import cv2
import numpy as np

from streamseg.arrays import Image

# For pixels, then means of 4x4 and of 16x16: the least and the most change of Y that may be noise,
# and the share of the local contrast that is added, since codecs err most at edges.
_LIMITS = ((12, 40, 0.25), (5, 10, 0.15), (2, 3, 0.0))
_SPREAD = 7.5  # mean differences, which is 6 deviations of Gaussian noise
_CHROMA = 1.35  # codecs keep it less exactly
_CELLS = 8, 6  # across and down


class _Level:
    """A picture in YCrCb, at one size."""

    def __init__(self, pixels: Image, limits: tuple[int, int, float]) -> None:
        self.pixels, (*self._limits, self._ringing) = pixels, limits

    @cached_property
    def _slack(self) -> Image:
        contrast = cv2.morphologyEx(self.pixels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        return cv2.convertScaleAbs(contrast, alpha=self._ringing)

    def share_changed(self, later: "_Level") -> float:
        differences, (least, most) = cv2.absdiff(later.pixels, self.pixels), self._limits
        limit = min(max(_SPREAD * cv2.mean(differences)[0], least), most)
        excess = cv2.subtract(differences, self._slack)
        same = cv2.inRange(excess, (0, 0, 0), (limit, _CHROMA * limit, _CHROMA * limit))
        if cv2.countNonZero(same) == same.size:
            return 0.0
        changed = cv2.resize(np.float32(~same), _CELLS, interpolation=cv2.INTER_AREA)
        return cv2.countNonZero(changed) / changed.size


class ChangeDetector:
    """Compares each frame with the last one that differed, so that a slow change adds up."""

    def __init__(self) -> None:
        self._reference: list[_Level] = []

    def measure(self, image: Image) -> float:
        """The share of a coarse grid's cells in which anything has changed, if only a pixel."""
        fine = cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb)
        sizes = fine, (middle := _quartered(fine)), _quartered(middle)
        levels = list(map(_Level, sizes, _LIMITS))
        share = 0.0 if self._reference else 1.0
        for size in (1, 2, 0):
            share = share or self._reference[size].share_changed(levels[size])
        if share:
            self._reference = levels
        return share


def _quartered(image: Image) -> Image:
    for _ in range(2):  # only exact halving is fast
        rows, columns = (side // 2 for side in image.shape[:2])
        if rows and columns:
            even = image[: 2 * rows, : 2 * columns]
            image = cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA)
    return image
