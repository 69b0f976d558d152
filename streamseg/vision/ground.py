"""The ground in front of a robot, judged by appearance alone."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Image
from streamseg.results import Runs
from streamseg.vision.barrier import barrier_distance

Patch = tuple[float, float, float, float]  # x, y, width, height, as shares of the frame

_MEMORY_SECONDS = 2.0  # so that something that steps into the patch is not ground at once
_CHANGED_GROUND = 30.0  # the Lab distance from the remembered colour at which the patch is blocked
_GRAIN_GAIN = 2.0  # rough ground needs more tolerance, in proportion to the patch's own variation
_MARKING_WIDTH = 0.03  # of the frame's width
_MARKING_LIGHTER = 4


class GroundFinder:
    """Ground is what can be reached from the patch without crossing a change in colour."""

    def __init__(self, patch: Patch, tolerance: float) -> None:
        self._patch, self._tolerance = patch, tolerance
        self._colour: np.ndarray | None = None

    def update(self, lab: Image, time: float) -> ByteMap:
        rows, columns = lab.shape[:2]
        x, y, width, height = self._patch
        top, left = min(int(y * rows), rows - 1), min(int(x * columns), columns - 1)
        place = np.s_[top : top + 1 + int(height * rows), left : left + 1 + int(width * columns)]
        sample = cv2.GaussianBlur(lab[place], (3, 3), 0).astype(np.float32)
        usual = np.median(sample[::2, ::2], axis=(0, 1))
        if self._colour is None:
            self._colour, self._time = usual, time
        self._colour += (1 - np.exp((self._time - time) / _MEMORY_SECONDS)) * (usual - self._colour)
        self._time = time

        axes = np.array([0.5, 1.5, 1.5], np.float32)
        blocked = np.abs(usual - self._colour) @ axes > _CHANGED_GROUND
        spread = np.abs(sample - usual) @ axes
        grain = float(np.median(spread))
        seeds = np.zeros((rows, columns), np.uint8)
        # Only the patch's typical pixels are trusted: it may hold a marking or a foot.
        seeds[place] = np.abs(sample - self._colour) @ axes < 10 if blocked else spread <= grain
        barrier = barrier_distance(lab, seeds)
        ground = (barrier < self._tolerance + _GRAIN_GAIN * (0 if blocked else grain)).view(
            np.uint8
        )
        return cv2.medianBlur(_with_markings(ground, lab), 5)


def _with_markings(ground: ByteMap, lab: Image) -> ByteMap:
    """Narrow gaps that are lighter than the ground beside them are paint; dark ones may be legs."""
    width = int(_MARKING_WIDTH * ground.shape[1]) | 1
    square = np.ones((width, width), np.uint8)
    lighter = cv2.morphologyEx(cv2.extractChannel(lab, 0), cv2.MORPH_TOPHAT, square)
    paint = cv2.dilate((lighter > _MARKING_LIGHTER).view(np.uint8), None)
    return ground | (cv2.morphologyEx(ground, cv2.MORPH_CLOSE, square) & paint)


def ground_ends(ground: Runs) -> list[int]:
    """Per column, the top row of the ground that runs unbroken up from the frame's bottom.

    It is the frame's height where the bottom pixel is not ground.
    """
    blocked = cv2.transpose((ground.decode()[::-1] == 0).view(np.uint8))
    free = np.where(blocked.any(axis=1), blocked.argmax(axis=1), ground.shape[0])
    return (ground.shape[0] - free).tolist()
