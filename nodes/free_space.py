"""Reports where a robot could drive."""

from collections.abc import Iterator
from typing import Annotated

import cv2
import msgspec
import numpy as np
from msgspec import Meta

from streamseg.arrays import ByteMap
from streamseg.base.metres import BLOCKED, FREE, UNKNOWN
from streamseg.base.results import Region, Runs
from streamseg.ground.camera import GroundCamera
from streamseg.ground.finder import GroundFinder, ground_ends
from streamseg.ground.parameters import CUTTING
from streamseg.ground.perspective import calibrated, guessed
from streamseg.nodes.calibration import Calibration, CameraSettings
from streamseg.nodes.skipping import Skipper
from streamseg.runtime.messages import Picture, Segmentation
from streamseg.runtime.node import Node, NodeSettings, Share
from streamseg.vision import runs as run_tools
from streamseg.vision.region_rows import region_row
from streamseg.vision.scaling import reduced_shape, shrink
from streamseg.vision.upsampling import Upsampler

_USUAL_TOLERANCE = 16.0


class FreeSpaceSettings(NodeSettings, frozen=True):
    patch: Annotated[
        tuple[Share, Share, Share, Share],
        Meta(description="X, Y, W, H of sure ground, as shares of the frame"),
    ] = (0.35, 0.85, 0.3, 0.13)
    tolerance: Annotated[
        float, Meta(gt=0, le=200, description="how much the ground's colour may change")
    ] = _USUAL_TOLERANCE
    camera: Annotated[CameraSettings | None, Meta(description="taken from ranging")] = None

    def __post_init__(self) -> None:
        x, y, width, height = self.patch
        if not (width and height and x + width <= 1.001 and y + height <= 1.001):
            raise ValueError("the patch must have an area and lie inside the frame")


class FreeSpace(Node):
    """Finds the ground. It is id 1 of the labels, unless they are those of followed things."""

    Settings = FreeSpaceSettings
    settings: FreeSpaceSettings
    inputs = (Picture, Segmentation)
    optional_inputs = (Segmentation,)
    outputs = (Segmentation,)
    adjustable = ("patch",)

    def check(self, facts: dict[str, int]) -> None:
        if Segmentation in self.inputs:
            self.role = "objects"

    def open(self) -> None:
        self._camera: GroundCamera | None = None
        self._calibration = Calibration(self.settings.camera) if self.settings.camera else None

    def adjust(self, settings: FreeSpaceSettings) -> None:
        self.settings = settings
        self.reset()

    def reset(self) -> None:
        self._finder = GroundFinder(self.settings.patch, self.settings.tolerance / _USUAL_TOLERANCE)
        self._skipper = Skipper[None]()
        self._shown: Runs | None = None

    def process(
        self, picture: Picture, things: Segmentation | None = None
    ) -> Iterator[Segmentation]:
        stamp, shown = picture.stamp, things.runs if things else None
        may_skip = run_tools.are_equal(shown, self._shown)
        if self._skipper.due(stamp, None, may_skip):
            self._shown, self._found = shown, self._find(picture, things)
        ground, ends, own = self._found
        labels = things or Segmentation(stamp, *own, stamp.sequence == 0)
        yield msgspec.structs.replace(labels, ground=ground).with_extras(ground_ends=ends)

    def _find(
        self, picture: Picture, things: Segmentation | None
    ) -> tuple[Runs, list[int], tuple[Runs, list[Region]]]:
        """The ground's states, where it ends, and itself as labels with their table."""
        stamp, image, ignored = picture.stamp, picture.image, picture.ignored
        small = shrink(image, reduced_shape(image.shape, CUTTING.pixels))
        if stamp.sequence == 0:
            self._upsampler, self._born = Upsampler(small.shape, image.shape), stamp.index
        if stamp.sequence == 0 or not run_tools.are_equal(ignored, self._ignored_runs):
            self._ignored_runs: Runs | None = ignored
            self._ignored = _reduced(ignored, small.shape) if ignored else None
        followed = _reduced(things.runs, small.shape) if things and things.regions else None
        camera = (
            self._calibration.camera(image.shape, picture.intrinsics) if self._calibration else None
        )
        if stamp.sequence == 0 or camera is not self._camera:
            self._camera = camera
            self._perspective = calibrated(small.shape, camera) if camera else guessed(small.shape)
        states = self._finder.update(
            small, stamp.media_time, self._perspective, self._ignored, followed
        )
        ground = self._upsampler.enlarge(
            states.astype(np.uint16), small, image, np.ones_like(states)
        )
        if things:
            ground = run_tools.blank(ground, things.runs, BLOCKED)
        passable = ground
        if ignored:  # the robot's own body is neither ground nor an obstacle
            passable = run_tools.blank(ground, ignored, FREE)
            ground = run_tools.blank(ground, ignored, UNKNOWN)
        runs, colour = _only_free(ground), cv2.mean(small, (states == FREE).view(np.uint8))
        row = region_row(1, run_tools.measure(runs, 2)[1], colour, (0, 0), self._born)
        return ground, ground_ends(_only_free(passable).decode()), (runs, [row] if row.area else [])


def _reduced(runs: Runs, shape: tuple[int, ...]) -> ByteMap:
    mask = (runs.decode() > 0).view(np.uint8)
    return cv2.resize(mask, shape[1::-1], interpolation=cv2.INTER_NEAREST)


def _only_free(ground: Runs) -> Runs:
    return Runs(ground.shape, (ground.ids == FREE).astype(np.uint16), ground.lengths)
