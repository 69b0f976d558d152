"""The ground in front of a robot, judged by appearance alone."""

from typing import NamedTuple

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Image
from streamseg.base.results import Runs
from streamseg.vision.averaging import blend
from streamseg.vision.barrier import barrier_distance

Patch = tuple[float, float, float, float]  # x, y, width, height, as shares of the frame


class Ground(NamedTuple):
    light: float = 0.4  # the weight of L in a distance; light changes more than hue
    chroma: float = 1.5  # that of a and b
    clear_obstacle: float = 1.3  # times the tolerance
    memory_seconds: float = 0.2
    jump: float = 25.0  # a sudden change of the patch's colour beyond this is something in it
    blocked_seconds: float = 30.0  # after which the new colour is taken for the ground's
    marking_width: float = 0.03  # of the frame's width
    marking_lighter: float = 12.0  # in L


GROUND = Ground()
_AXES = np.array([GROUND.light, GROUND.chroma, GROUND.chroma], np.float32)


class GroundFinder:
    """Ground is what can be reached from the patch without crossing a change in colour."""

    def __init__(self, patch: Patch, tolerance: float) -> None:
        self._patch, self._tolerance = patch, tolerance
        self._colour: np.ndarray | None = None
        self._grain = self._time = 0.0
        self._doubt, self._seen_at = np.zeros((), np.float32), -np.inf

    def update(self, lab: Image, time: float) -> ByteMap:
        seeds = self._seeds(lab, time)
        barrier = barrier_distance(lab, seeds, _AXES)
        # Rough ground needs more tolerance, by as much as the patch itself varies.
        excess = np.minimum(barrier / (self._tolerance + self._grain), GROUND.clear_obstacle)
        # A faint kerb shows only in some frames, so doubt lingers. A clear obstacle counts at once.
        self._doubt = blend(self._doubt, excess, time - self._seen_at, GROUND.memory_seconds)
        self._seen_at = time
        ground = (cv2.blur(self._doubt, (5, 5)) < 1) & (excess < GROUND.clear_obstacle)
        return cv2.medianBlur(_with_markings(ground.view(np.uint8), lab), 3)

    def _seeds(self, lab: Image, time: float) -> ByteMap:
        """The patch's typical pixels; the others may be a marking or a foot."""
        rows, columns = lab.shape[:2]
        x, y, width, height = self._patch
        top, left = min(int(y * rows), rows - 1), min(int(x * columns), columns - 1)
        place = np.s_[top : top + 1 + int(height * rows), left : left + 1 + int(width * columns)]
        sample = cv2.GaussianBlur(lab[place], (3, 3), 0).astype(np.float32)
        usual = np.median(sample[::2, ::2], axis=(0, 1))
        if self._colour is None or time - self._time > GROUND.blocked_seconds:
            self._colour, self._time = usual, time - GROUND.blocked_seconds
        if np.abs(usual - self._colour) @ _AXES > GROUND.jump:
            typical = np.abs(sample - self._colour) @ _AXES <= self._grain + 2
        else:
            spread, seconds, self._time = np.abs(sample - usual) @ _AXES, time - self._time, time
            self._colour = blend(self._colour, usual, seconds, GROUND.memory_seconds)
            grain = float(np.median(spread))
            self._grain = blend(self._grain, grain, seconds, GROUND.memory_seconds)
            typical = spread <= 2 * self._grain + 1
        seeds = np.zeros((rows, columns), np.uint8)
        seeds[place] = typical
        return seeds


def _with_markings(ground: ByteMap, lab: Image) -> ByteMap:
    """Narrow gaps that are lighter than the ground beside them are paint; dark ones may be legs."""
    width = int(GROUND.marking_width * ground.shape[1]) | 1
    square = np.ones((width, width), np.uint8)
    lighter = cv2.morphologyEx(cv2.extractChannel(lab, 0), cv2.MORPH_TOPHAT, square)
    paint = cv2.dilate((lighter > GROUND.marking_lighter).view(np.uint8), None)
    return ground | (cv2.morphologyEx(ground, cv2.MORPH_CLOSE, square) & paint)


def ground_ends(ground: Runs) -> list[int]:
    """Per column, the top row of the ground that runs unbroken up from the frame's bottom.

    It is the frame's height where the bottom pixel is not ground.
    """
    blocked = cv2.transpose((ground.decode()[::-1] == 0).view(np.uint8))
    free = np.where(blocked.any(axis=1), blocked.argmax(axis=1), ground.shape[0])
    return (ground.shape[0] - free).tolist()
