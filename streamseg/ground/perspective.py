"""How upright things and the horizon appear in a picture."""

from typing import NamedTuple

import cv2
import numpy as np

from streamseg.arrays import Field
from streamseg.ground.camera import GroundCamera

_MOST_LEAN = 0.55  # at the frame's side, for a wide lens that is pitched 30 degrees down
_KNOTS = 32


class Perspective(NamedTuple):
    leans: Field  # at each pixel, the least and most columns that an upright edge moves a row up
    horizon: float | None = None  # its row, which may be above the frame


def guessed(shape: tuple[int, ...]) -> Perspective:
    """At any pitch, uprights are vertical or part outwards as they rise. Lanes lean inwards."""
    outwards = np.linspace(-_MOST_LEAN, _MOST_LEAN, shape[1], dtype=np.float32)
    return Perspective(
        np.tile(np.dstack([outwards.clip(max=0), outwards.clip(0)]), (shape[0], 1, 1))
    )


def calibrated(shape: tuple[int, ...], camera: GroundCamera) -> Perspective:
    """For the camera's picture, reduced to `shape`."""
    across, down = ((np.arange(_KNOTS) + 0.5) / _KNOTS * side for side in camera.size)
    knots = np.dstack(np.meshgrid(across, down)).reshape(-1, 2)
    rays = camera.rays(knots)
    right, lower = (camera.project(np.add(rays, (0, 0, 0.01))) - camera.project(rays)).T
    leans = np.nan_to_num(right / np.maximum(-lower, 1e-6)).clip(-2, 2).astype(np.float32)
    leans = cv2.resize(leans.reshape(_KNOTS, _KNOTS), shape[1::-1])
    return Perspective(np.dstack([leans, leans]), camera.horizon * shape[0])
