"""Measures the ground, and the things that stand on it, in metres."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from streamseg.base.errors import StreamsegError
from streamseg.base.metres import Intrinsics
from streamseg.base.paths import user_path
from streamseg.base.results import STALE_MS, Runs, Stamp
from streamseg.ground.camera import GroundCamera, Mount
from streamseg.ground.footing import Footing
from streamseg.ground.lens import Lens, pinhole, read_calibration
from streamseg.ground.scanner import Scanner
from streamseg.runtime.messages import Message, Picture, Segmentation
from streamseg.runtime.node import Node, NodeSettings

_INFO_SECONDS = 5.0  # CameraInfo has a topic of its own, and may come after the first frames
_MOST_CELLS = 1000  # along `range_max`
_NO_LENS = "ranging needs the lens: set ranging.calibration or ranging.fov"
_NO_INFO = f"{_NO_LENS}, since no calibrated CameraInfo came with the frames"


class RangingSettings(NodeSettings, frozen=True):
    height: (
        Annotated[float, Meta(ge=0.01, le=1000, description="of the camera, in metres")] | None
    ) = None
    pitch: Annotated[float, Meta(ge=-90, le=90, description="degrees below the horizon")] | None = (
        None
    )
    roll: Annotated[float, Meta(ge=-45, le=45, description="degrees, right side down")] = 0.0
    calibration: Annotated[str, Meta(description="a ROS camera calibration file")] = ""
    fov: (
        Annotated[float, Meta(ge=5, le=170, description="degrees across the unrotated frame")]
        | None
    ) = None
    range_max: Annotated[float, Meta(ge=0.1, le=1000, description="of the scan, in metres")] = 10.0
    beam: Annotated[float, Meta(ge=0.1, le=10, description="degrees between beams")] = 0.5
    resolution: Annotated[float, Meta(ge=0.001, le=10, description="of the grid, in metres")] = 0.05
    rotate: Annotated[Literal[0, 90, 180, 270], Meta(description="taken from the source")] = 0

    def __post_init__(self) -> None:
        if self.height is None:
            raise ValueError("set ranging.height, the camera's height above the ground in metres")
        if self.pitch is None:
            raise ValueError("set ranging.pitch, in degrees below the horizon; 0 is level")
        if self.calibration and self.fov:
            raise ValueError("set ranging.calibration or ranging.fov, not both")
        if self.range_max > _MOST_CELLS * self.resolution:
            least = self.range_max / _MOST_CELLS
            raise ValueError(f"the grid would be too large; set ranging.resolution to {least:g}")


class Ranging(Node):
    """Adds a scan and a grid of the ground, and each object's position and velocity on it."""

    Settings = RangingSettings
    settings: RangingSettings
    inputs = (Segmentation, Picture)
    outputs = (Segmentation,)

    def files_read(self) -> list[Path]:
        return [user_path(self.settings.calibration)] if self.settings.calibration else []

    def check(self, facts: dict[str, int]) -> None:
        self.open()
        if self._intrinsics or (self.settings.fov and "height" in facts):
            self._camera_for((facts["height"], facts["width"]) if "height" in facts else None)

    def abridge(self, message: Message) -> Message:
        if isinstance(message, Picture):
            return msgspec.structs.replace(message, image=message.image[:0])
        return message

    def open(self) -> None:
        self._intrinsics = next(map(read_calibration, self.files_read()), None)
        self._fitted_to: tuple[tuple[int, int], Intrinsics | None] | None = None
        self._waiting_since: float | None = None

    def reset(self) -> None:
        if self._fitted_to:
            self._footing.forget()

    def process(self, segmentation: Segmentation, picture: Picture) -> Iterator[Segmentation]:
        stamp, shape = segmentation.stamp, segmentation.runs.shape
        if not (self.settings.calibration or self.settings.fov):
            self._intrinsics = picture.intrinsics
            if not self._intrinsics:
                self._wait_for_info(stamp)
                yield segmentation
                return
            self._waiting_since = None
        if self._fitted_to != (shape, self._intrinsics):
            self._camera, self._fitted_to = self._camera_for(shape), (shape, self._intrinsics)
            self._footing = Footing(self._camera, picture.ignored)
            self._scanner: Scanner | None = None
        measured = self._measured(segmentation, picture.ignored)
        yield segmentation if self.context.live and stamp.age_ms() > STALE_MS else measured

    def flush(self) -> list[Message]:
        if self._fitted_to is None and not self.context.live:
            raise StreamsegError(_NO_INFO)
        return []

    def _measured(self, found: Segmentation, ignored: Runs | None) -> Segmentation:
        settings, objects, scan, grid = self.settings, found.objects, None, None
        if found.ground:
            self._scanner = self._scanner or Scanner(
                self._camera,
                ignored,
                settings.range_max,
                math.radians(settings.beam),
                settings.resolution,
            )
            scan, grid = self._scanner.measure(found.ground)
        if objects:
            objects = self._footing.place(
                found.stamp.media_time, found.runs, found.regions, objects
            )
        return msgspec.structs.replace(found, objects=objects, scan=scan, grid=grid)

    def _wait_for_info(self, stamp: Stamp) -> None:
        if stamp.header is None:  # not from ROS
            raise StreamsegError(_NO_LENS)
        now = stamp.monotonic_time if self.context.live else stamp.media_time
        if self._waiting_since is None:
            self._waiting_since = now
        if now - self._waiting_since > _INFO_SECONDS:
            raise StreamsegError(_NO_INFO)

    def _camera_for(self, shape: tuple[int, int] | None) -> GroundCamera:
        """`shape` is that of the rotated frame, where it is known."""
        settings, intrinsics = self.settings, self._intrinsics
        origin = settings.calibration or "the CameraInfo"
        size = shape and (shape if settings.rotate % 180 else shape[::-1])
        if settings.fov and size:
            intrinsics = pinhole(*size, settings.fov)
        assert intrinsics and settings.height and settings.pitch is not None
        lens = Lens(intrinsics, origin)
        if size and size != lens.size:
            raise StreamsegError(
                f"{origin} is for {intrinsics.width}x{intrinsics.height}, "
                f"but the camera's frames are {size[0]}x{size[1]}"
            )
        mount = Mount(settings.height, settings.pitch, settings.roll, settings.rotate)
        return GroundCamera(lens, mount)


class ObjectRanging(Ranging):
    """Ranging where the labels are followed objects, so that the viewer shows them as such."""

    role = "objects"
