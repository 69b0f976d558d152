"""Measures the ground, and the things that stand on it, in metres."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from streamseg.base.errors import StreamsegError
from streamseg.base.results import STALE_MS, Runs, Stamp
from streamseg.ground.camera import GroundCamera
from streamseg.ground.footing import Footing
from streamseg.ground.scanner import Scanner
from streamseg.nodes.calibration import Calibration, CameraSettings
from streamseg.runtime.messages import Message, Picture, Segmentation
from streamseg.runtime.node import Node
from streamseg.vision.runs import are_equal

_INFO_SECONDS = 5.0  # CameraInfo has a topic of its own, and may come after the first frames
_MOST_CELLS = 1000  # along `range_max`
_NO_LENS = "ranging needs the lens: set ranging.calibration or ranging.fov"
_NO_INFO = f"{_NO_LENS}, since no calibrated CameraInfo came with the frames"


class RangingSettings(CameraSettings, frozen=True):
    range_max: Annotated[float, Meta(ge=0.1, le=1000, description="of the scan, in metres")] = 10.0
    beam: Annotated[float, Meta(ge=0.1, le=10, description="degrees between beams")] = 0.5
    resolution: Annotated[float, Meta(ge=0.001, le=10, description="of the grid, in metres")] = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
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
        return Calibration.files(self.settings)

    def check(self, facts: dict[str, int]) -> None:
        self.open()
        self._calibration.camera(
            (facts["height"], facts["width"]) if "height" in facts else None, None
        )

    def abridge(self, message: Message) -> Message:
        if isinstance(message, Picture):
            return msgspec.structs.replace(message, image=message.image[:0])
        return message

    def open(self) -> None:
        self._calibration = Calibration(self.settings)
        self._camera: GroundCamera | None = None
        self._ignored: Runs | None = None
        self._waiting_since: float | None = None

    def reset(self) -> None:
        if self._camera:
            self._footing.forget()

    def process(self, segmentation: Segmentation, picture: Picture) -> Iterator[Segmentation]:
        stamp = segmentation.stamp
        camera = self._calibration.camera(segmentation.runs.shape, picture.intrinsics)
        if not camera:
            self._wait_for_info(stamp)
            yield segmentation
            return
        self._waiting_since = None
        if camera is not self._camera or not are_equal(picture.ignored, self._ignored):
            self._ignored = picture.ignored
            self._camera, self._footing = camera, Footing(camera, picture.ignored)
            self._scanner: Scanner | None = None
        measured = self._measured(segmentation, camera, picture.ignored)
        yield segmentation if self.context.live and stamp.age_ms() > STALE_MS else measured

    def flush(self) -> list[Message]:
        if self._camera is None and not self.context.live:
            raise StreamsegError(_NO_INFO)
        return []

    def _measured(
        self, found: Segmentation, camera: GroundCamera, ignored: Runs | None
    ) -> Segmentation:
        settings, objects, scan, grid = self.settings, found.objects, None, None
        if found.ground:
            self._scanner = self._scanner or Scanner(
                camera,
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


class ObjectRanging(Ranging):
    """Ranging where the labels are followed objects, so that the viewer shows them as such."""

    role = "objects"
