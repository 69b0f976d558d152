"""Whether the camera is fixed: whether the background model stays in place, for long enough."""

import math

import numpy as np

from streamseg.movers.parameters import STEADINESS
from streamseg.vision.averaging import blend


class Steadiness:
    """Judges one model. `after_motion` says that an earlier one was given up."""

    def __init__(self, after_motion: bool) -> None:
        self.is_fixed = self.has_drifted = self.has_failed = False
        self._wait = STEADINESS.later_seconds if after_motion else STEADINESS.first_seconds
        self._age = self._in_place = self._latest = self._doubted = self._jolted = 0.0
        self._lowest = 1.0
        self._drift = self._shift = self._way = np.zeros((4, 2))
        self._path = np.zeros(4)

    def observe(self, in_place: float, shift: np.ndarray, seconds: float) -> None:
        """Takes a frame's share of windows in place, and the `shift` of its corners."""
        self._age, self._latest = self._age + seconds, in_place
        memory = min(STEADINESS.memory, self._age / 2 + 1e-6)
        self._in_place = blend(self._in_place, in_place, seconds, memory)
        if self._age >= STEADINESS.first_seconds:
            self._lowest = min(self._lowest, self._in_place)
        panned = self._follow(shift, seconds)
        self.has_failed |= panned > STEADINESS.pan
        if self._age < self._wait:
            return
        # Water or a bare road gives few windows in place, but a moving camera at times gives none.
        is_proven = self._age >= STEADINESS.later_seconds and self._lowest > STEADINESS.fixed
        is_proven |= self._in_place > STEADINESS.sure
        self.is_fixed |= is_proven and panned < STEADINESS.pan / 4
        self._doubted = (self._doubted + seconds) * (self._in_place < STEADINESS.moving)
        if self.is_fixed:
            self.has_failed |= self._doubted > min(STEADINESS.doubt_seconds, self._age / 4)
        else:
            self.has_failed |= self._doubted > 0 or self._age > 2 * STEADINESS.later_seconds

    def is_jolted(self, is_sudden: bool, changed: float, seconds: float) -> bool:
        """Whether to pass over a frame: a blur, a flash or a hand on the lens spoils only a few.

        `changed` is the share of the frame that differs, which tells even if the model is plain.
        """
        is_jolted = changed > STEADINESS.flood or (is_sudden and self._latest < STEADINESS.moving)
        self._jolted = (self._jolted + seconds) * is_jolted
        self.has_failed |= self._jolted > STEADINESS.jolt_seconds
        return is_jolted

    def _follow(self, shift: np.ndarray, seconds: float) -> float:
        """How far the view has lately gone one way. A shake comes back, and a knock is one step."""
        step = shift - self._shift * (not self.has_drifted)
        self._drift = blend(self._drift * (not self.has_drifted), shift, seconds, 1.0)
        self.has_drifted = bool(shift.any() and np.abs(self._drift).max() > STEADINESS.drift)
        step, kept = step.clip(-STEADINESS.pan / 4, STEADINESS.pan / 4), math.exp(-seconds)
        self._shift, self._way = shift, kept * self._way + step
        self._path = kept * self._path + np.hypot(*step.T)
        way = np.hypot(*self._way.T)
        return float(np.median(way * (way > STEADINESS.straight * self._path)))
