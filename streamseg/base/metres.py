"""The camera's geometry, and what is measured with it. Axes follow REP 103."""

import msgspec

from streamseg.arrays import ByteMap

BLOCKED, FREE, UNKNOWN = 0, 1, 2  # what a pixel or a cell is, to a robot


class Intrinsics(msgspec.Struct, frozen=True):
    """A lens as ROS's CameraInfo gives it, for the frame as it was delivered."""

    width: int
    height: int
    k: tuple[float, ...]  # the 3x3 camera matrix, row by row
    distortion_model: str = "plumb_bob"
    d: tuple[float, ...] = ()


class Scan(msgspec.Struct, frozen=True):
    """Ranges on the ground from the point under the camera: x ahead, angles to the left."""

    angle_min: float  # radians
    angle_increment: float
    range_min: float  # metres
    range_max: float
    ranges: list[float]  # REP 117: -inf is too close, +inf is free to `range_max`, NaN is unknown


class Grid(msgspec.Struct, frozen=True):
    """Square cells on the ground, in the scan's frame."""

    resolution: float  # metres
    origin: tuple[float, float]  # x, y of the outer corner of cell (0, 0)
    cells: ByteMap  # (y, x) of BLOCKED, FREE or UNKNOWN
