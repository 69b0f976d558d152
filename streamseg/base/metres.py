"""The camera's geometry, and what is measured with it. Axes follow REP 103."""

import math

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
    ranges: list[float]  # REP 117: +inf is free to `range_max`, and NaN is unknown
    # The beams that are blocked where their view begins, so the obstacle may be nearer than their
    # range. REP 117 would give them -inf, but a costmap drops that, and the obstacle with it.
    too_close: list[int] = []
    camera_height: float = 0.0  # the camera is this far above the scan's origin
    # x, y, z, w: its optical frame (x right and y down, before `source.rotate`) in the scan's
    camera_orientation: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 1.0)

    @property
    def angles(self) -> list[float]:
        return [self.angle_min + n * self.angle_increment for n in range(len(self.ranges))]

    def record(self) -> dict[str, object]:
        """For JSON, which has neither infinity nor NaN."""
        ranges = [r if math.isfinite(r) else "inf" if r > 0 else None for r in self.ranges]
        return msgspec.structs.asdict(self) | {"ranges": ranges}


class Grid(msgspec.Struct, frozen=True):
    """Square cells on the ground, in the scan's frame."""

    resolution: float  # metres
    origin: tuple[float, float]  # x, y of the outer corner of cell (0, 0)
    cells: ByteMap  # (y, x) of BLOCKED, FREE or UNKNOWN
