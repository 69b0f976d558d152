"""Whether the camera is fixed: whether the background model stays in place, for long enough."""

import numpy as np

from streamseg.movers.parameters import STEADINESS
from streamseg.vision.averaging import blend


class Steadiness:
    """Judges one model. `after_motion` says that an earlier one was given up."""

    def __init__(self, after_motion: bool) -> None:
        self.is_fixed = self.has_drifted = self.has_failed = False
        self._wait = STEADINESS.later_seconds if after_motion else STEADINESS.first_seconds
        self._age = self._in_place = self._latest = self._doubted = self._jolted = 0.0
        self._drift = np.zeros((4, 2))

    def observe(self, in_place: float, shift: np.ndarray, seconds: float) -> None:
        """Takes a frame's share of windows in place, and the `shift` of its corners."""
        self._age, self._latest = self._age + seconds, in_place
        self._in_place = blend(
            self._in_place, in_place, seconds, min(STEADINESS.memory, self._age / 2 + 1e-6)
        )
        self._drift = blend(self._drift * (not self.has_drifted), shift, seconds, 1.0)
        self.has_drifted = bool(shift.any() and np.abs(self._drift).max() > STEADINESS.drift)
        if self._age >= self._wait:
            self.is_fixed |= self._in_place > STEADINESS.fixed
            self._doubted = (self._doubted + seconds) * (self._in_place < STEADINESS.moving)
            self.has_failed |= self._doubted > STEADINESS.doubt_seconds * self.is_fixed

    def is_jolted(self, is_sudden: bool, seconds: float) -> bool:
        """Whether to pass over a frame: a blur, a flash or a hand on the lens spoils only a few."""
        is_jolted = is_sudden and self._latest < STEADINESS.moving
        self._jolted = (self._jolted + seconds) * is_jolted
        self.has_failed |= self._jolted > STEADINESS.jolt_seconds
        return is_jolted
