"""A camera above flat ground: which point of the ground each pixel shows."""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
import scipy

from streamseg.base.errors import StreamsegError
from streamseg.base.kernels import needs
from streamseg.ground.lens import Lens

needs("scipy.spatial.transform")

# Ground is too far where a pixel spans more of its range than this. Half a pixel is then 3%.
COARSEST = 0.06
_KNOTS = 160  # along the longer side: rays are exact there, and interpolated between
_OPTICAL = scipy.spatial.transform.Rotation.from_matrix(
    [[0, 0, 1], [-1, 0, 0], [0, -1, 0]]
)  # in REP 103's body axes


class Mount(NamedTuple):
    height: float  # metres
    pitch: float  # degrees, down
    roll: float = 0.0  # degrees, right side down
    rotate: int = 0  # degrees clockwise, from the lens's frame to the upright picture


class GroundCamera:
    """Pixels are those of the upright picture. The ground's origin is under the camera."""

    def __init__(self, lens: Lens, mount: Mount) -> None:
        self._lens, self.height = lens, mount.height
        self.size = lens.size[::-1] if mount.rotate % 180 else lens.size
        body = scipy.spatial.transform.Rotation.from_euler(
            "xy", (mount.roll, mount.pitch), degrees=True
        )
        turn = scipy.spatial.transform.Rotation.from_euler("z", mount.rotate, degrees=True)
        self.orientation = body * _OPTICAL * turn
        self._turn = turn.as_matrix()[:2, :2].round()
        self._centres = (np.array(lens.size) - 1) / 2, (np.array(self.size) - 1) / 2
        knots = np.mgrid[0:1:17j, 0:1:17j].reshape(2, -1).T * (np.array(self.size) - 1)
        if np.isnan(self.locate(knots)).all():
            raise StreamsegError(
                f"at a pitch of {mount.pitch:g} degrees the camera sees no ground that it can "
                "measure; the pitch is positive when it looks down"
            )

    def locate(self, pixels: np.ndarray) -> np.ndarray:
        """(n, 2) pixels as x, y on the ground; NaN above the horizon, or where it is too far."""
        squares = pixels[:, None] + [(0, 0), (1, 0), (0, 1)]
        x, y = self._land(self.rays(squares.reshape(-1, 2)).reshape(-1, 3, 3))
        ranges = np.hypot(x, y)
        spans = np.abs(ranges[:, 1:] - ranges[:, :1]).max(axis=1)
        is_sharp = self.is_sharp(ranges[:, 0], spans)
        return np.where(is_sharp[:, None], np.column_stack([x[:, 0], y[:, 0]]), np.nan)

    def is_sharp(self, ranges: np.ndarray, spans: np.ndarray) -> np.ndarray:
        """Whether pixels that span so much ground measure their ranges well enough."""
        return spans <= COARSEST * np.hypot(ranges, self.height)

    def pixels(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """(n, 2) pixels of points on the ground. They mean nothing for points out of view."""
        return self.project(np.column_stack([x, y, np.full_like(x, -self.height)]))

    def project(self, rays: np.ndarray) -> np.ndarray:
        """The inverse of `rays`."""
        seen = self._lens.pixels(self.orientation.apply(rays, inverse=True))
        return (seen - self._centres[0]) @ self._turn.T + self._centres[1]

    @cached_property
    def horizon(self) -> float:
        """Its row in the middle column, as a share of the height. It may be above the frame."""
        width, height = self.size
        rows = np.linspace(0, height - 1, 33)
        dips = -self.rays(np.column_stack([np.full_like(rows, width / 2), rows]))[:, 2]
        rows, dips = rows[np.isfinite(dips)], dips[np.isfinite(dips)]
        if dips[0] <= 0:
            return float(np.interp(0, np.maximum.accumulate(dips), rows)) / height
        rise = max(dips[1] - dips[0], 1e-3)
        return float(rows[0] - dips[0] / rise * (rows[1] - rows[0])) / height

    def polar_maps(self) -> tuple[np.ndarray, np.ndarray]:
        """The range and the angle to the left of each pixel's centre; NaN above the horizon."""
        width, height = self.size
        step = -(-max(self.size) // _KNOTS)
        # With a knot beyond each edge, and each where `resize` takes it to be.
        across, down = ((np.arange(-1, n // step + 2) + 0.5) * step - 0.5 for n in self.size)
        knots = np.dstack(np.meshgrid(across, down))
        rays = self.rays(knots.reshape(-1, 2)).reshape(len(down), -1, 3).astype(np.float32)
        rays = cv2.resize(rays, None, fx=step, fy=step)[step : step + height, step : step + width]
        x, y = self._land(rays)
        return np.hypot(x, y), np.arctan2(y, x)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """Through (n, 2) pixels, in the ground's axes."""
        delivered = (pixels - self._centres[1]) @ self._turn + self._centres[0]
        return self.orientation.apply(self._lens.rays(delivered))

    def _land(self, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        reach = -self.height / np.where(rays[..., 2] < -1e-6, rays[..., 2], np.nan)
        return rays[..., 0] * reach, rays[..., 1] * reach
