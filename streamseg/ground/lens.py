"""Where a lens sends each ray. Pixel centres are at whole numbers, as in OpenCV and ROS."""

import math
from pathlib import Path

import cv2
import msgspec
import numpy as np

from streamseg.base.errors import StreamsegError, failing_to
from streamseg.base.metres import Intrinsics

_COEFFICIENTS = {"plumb_bob": (4, 5), "rational_polynomial": (8,), "equidistant": (4,)}
_LARGEST_FILE = 1 << 16
_UNTIL_EXACT = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-4)
_STILL = np.zeros(3)


class _Matrix(msgspec.Struct):
    data: tuple[float, ...]


class _CalibrationFile(msgspec.Struct):
    image_width: int
    image_height: int
    camera_matrix: _Matrix
    distortion_coefficients: _Matrix
    distortion_model: str = "plumb_bob"


def read_calibration(path: Path) -> Intrinsics:
    """From the YAML that ROS's camera_calibration writes."""
    with failing_to(f"read {path}"), path.open("rb") as file:
        text = file.read(_LARGEST_FILE)
    try:
        found = msgspec.yaml.decode(text, type=_CalibrationFile, strict=False)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        reason = " ".join(str(error).replace("`", "").split())
        raise StreamsegError(f"{path} is not a ROS calibration file: {reason:.160}") from None
    size, d = (found.image_width, found.image_height), found.distortion_coefficients.data
    return Intrinsics(*size, found.camera_matrix.data, found.distortion_model, d)


def pinhole(width: int, height: int, fov: float) -> Intrinsics:
    """A lens without distortion that sees `fov` degrees across its width."""
    focal = width / 2 / math.tan(math.radians(fov) / 2)
    return Intrinsics(
        width, height, (focal, 0, (width - 1) / 2, 0, focal, (height - 1) / 2, 0, 0, 1)
    )


class Lens:
    """Rays are (n, 3), with x right, y down and z ahead. Pixels are (n, 2), x first."""

    def __init__(self, intrinsics: Intrinsics, origin: object) -> None:
        """Refuses what no camera can have; `origin` says where it came from."""
        self.size = width, height = intrinsics.width, intrinsics.height
        k, model, d = intrinsics.k, intrinsics.distortion_model, intrinsics.d
        if not any(k):
            raise StreamsegError(f"{origin} is of an uncalibrated camera: its matrix is all zeros")
        if len(k) != 9 or not all(map(math.isfinite, k + d)) or min(k[0], k[4]) < 1:
            raise StreamsegError(
                f"{origin} needs a 3x3 camera matrix, with focal lengths in pixels"
            )
        if not (0 < k[2] < width and 0 < k[5] < height):
            raise StreamsegError(
                f"{origin} puts the centre of its {width}x{height} picture at {k[2]:g}, {k[5]:g}"
            )
        self._is_fisheye = model == "equidistant"
        if any(d) and model not in _COEFFICIENTS:
            raise StreamsegError(
                f"{origin} has the distortion model {model!r:.40}, not {', '.join(_COEFFICIENTS)}"
            )
        if any(d) and len(d) not in _COEFFICIENTS[model]:
            needed = _COEFFICIENTS[model][-1]
            raise StreamsegError(f"{origin} has {len(d)} coefficients, but {model} has {needed}")
        self._k, self._d = np.reshape(k, (3, 3)).astype(float), np.array(d if any(d) else [0.0] * 4)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """Unit vectors. NaN where the model has no answer, as in the corners of a wide lens."""
        points = pixels.reshape(-1, 1, 2).astype(float), self._k, self._d
        if self._is_fisheye:
            flat = cv2.fisheye.undistortPoints(*points)
        else:
            undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # OpenCV 4, 5
            flat = undistort(*points, R=None, P=None, criteria=_UNTIL_EXACT)
        rays = np.column_stack([flat.reshape(-1, 2), np.ones(len(flat))])
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        rays[~(np.abs(self.pixels(rays) - pixels).max(axis=1) < 0.1)] = np.nan
        return rays

    def pixels(self, rays: np.ndarray) -> np.ndarray:
        """Far outside the view, a distortion's polynomial may fold a ray back into the picture."""
        project = cv2.fisheye.projectPoints if self._is_fisheye else cv2.projectPoints
        return project(rays.reshape(-1, 1, 3), _STILL, _STILL, self._k, self._d)[0].reshape(-1, 2)
