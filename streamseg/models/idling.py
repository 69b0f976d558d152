"""Spares a detector the frames of a fixed camera in which nothing happens."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap

_LOOKS = 4  # at each new scene: the tracker believes in a still thing only after so many
_LEAST_CHANGE = 12  # pixels of the movers' mask, less those that only flicker at its edges


class Idling:
    def __init__(self, longest_pause: float) -> None:
        self._longest_pause = longest_pause
        self._scene: ByteMap | None = None
        self._since, self._looks = 0.0, 0

    def should_look(self, movers: ByteMap, is_fixed: bool, time: float) -> bool:
        """A scene is compared with its first mask, so that a slow change adds up."""
        if not is_fixed or abs(time - self._since) >= self._longest_pause or self._is_new(movers):
            self._scene, self._since, self._looks = movers.copy(), time, 0
        self._looks += 1
        return self._looks <= _LOOKS

    def _is_new(self, movers: ByteMap) -> bool:
        if self._scene is None or self._scene.shape != movers.shape:
            return True
        changed = (movers != self._scene).view(np.uint8)
        solid = cv2.morphologyEx(changed, cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
        return cv2.countNonZero(solid) >= _LEAST_CHANGE
