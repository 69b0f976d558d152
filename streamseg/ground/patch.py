"""The patch of sure ground, and the colour that the ground has had there."""

import numpy as np

from streamseg.ground.growth import is_relit
from streamseg.ground.outlines import Pieces
from streamseg.ground.parameters import GROWTH, LIGHT_LEVELS
from streamseg.vision.averaging import blend

Patch = tuple[float, float, float, float]  # x, y, width, height, as shares of the frame
_EITHER_WAY = GROWTH._replace(lightest=GROWTH.darkest)  # out of the shade as well as into it


class GroundSample:
    def __init__(self, patch: Patch) -> None:
        self._patch = patch
        self._colour: np.ndarray | None = None
        self._seen_at = 0.0

    def place(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        (rows, columns), (x, y, width, height) = shape[:2], self._patch
        top, left = min(int(y * rows), rows - 1), min(int(x * columns), columns - 1)
        return np.s_[top : top + 1 + int(height * rows), left : left + 1 + int(width * columns)]

    def learn(self, pieces: Pieces, main: int, lies_flat: bool, time: float) -> np.ndarray:
        """The ground's colour, now that `main` is the patch's main piece."""
        colour, seconds = pieces.colours[main], time - self._seen_at
        if self._colour is None:
            self._colour = colour
        elif np.abs(colour - self._colour).sum() < LIGHT_LEVELS.jump:
            self._colour = blend(self._colour, colour, seconds, LIGHT_LEVELS.memory_seconds)
        elif lies_flat and (
            is_relit(colour - self._colour, _EITHER_WAY)
            or (seconds > LIGHT_LEVELS.blocked_seconds and self._lies_across(pieces, colour))
        ):
            self._colour = colour
        else:
            return self._colour  # something stands in the patch
        self._seen_at = time
        return self._colour

    def _lies_across(self, pieces: Pieces, colour: np.ndarray) -> bool:
        row = pieces.labels[self.place(pieces.labels.shape)[0].start]
        is_like = np.abs(pieces.colours[row] - colour).sum(axis=1) < LIGHT_LEVELS.jump
        return bool(is_like.mean() > LIGHT_LEVELS.across)
