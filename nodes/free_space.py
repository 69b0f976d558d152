"""Reports where a robot could drive."""

from collections.abc import Iterator
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta

from streamseg.ground.finder import GroundFinder, ground_ends
from streamseg.runtime.messages import Frame, Picture, Segmentation
from streamseg.runtime.node import Node, NodeSettings
from streamseg.vision import runs as run_tools
from streamseg.vision.region_rows import region_row
from streamseg.vision.upsampling import Upsampler

_Share = Annotated[float, Meta(ge=0, le=1)]


class FreeSpaceSettings(NodeSettings, frozen=True):
    patch: Annotated[
        tuple[_Share, _Share, _Share, _Share],
        Meta(description="X, Y, W, H of sure ground, as shares of the frame"),
    ] = (0.35, 0.85, 0.3, 0.13)
    tolerance: Annotated[
        float, Meta(gt=0, le=200, description="how much the ground's colour may change")
    ] = 16.0

    def __post_init__(self) -> None:
        x, y, width, height = self.patch
        if not (width and height and x + width <= 1.001 and y + height <= 1.001):
            raise ValueError("the patch must have an area and lie inside the frame")


class FreeSpace(Node):
    """The ground's mask as id 1, and per column where it ends."""

    Settings = FreeSpaceSettings
    settings: FreeSpaceSettings
    inputs = (Picture, Frame)
    outputs = (Segmentation,)

    def reset(self) -> None:
        self._finder = GroundFinder(self.settings.patch, self.settings.tolerance)

    def process(self, picture: Picture, frame: Frame) -> Iterator[Segmentation]:
        stamp, small = frame.stamp, frame.image
        if stamp.sequence == 0:
            self._upsampler, self._born = Upsampler(small.shape, picture.image.shape), stamp.index
        ground = self._finder.update(cv2.cvtColor(small, cv2.COLOR_BGR2Lab), stamp.media_time)
        everywhere = np.ones_like(ground)
        runs = self._upsampler.enlarge(ground.astype(np.uint16), small, picture.image, everywhere)
        passable = runs
        if picture.ignored:  # the robot's own body is neither ground nor an obstacle
            runs = run_tools.blank(runs, picture.ignored)
            passable = run_tools.blank(runs, picture.ignored, 1)
        row = region_row(
            1, run_tools.measure(runs, 2)[1], cv2.mean(small, ground), (0, 0), self._born
        )
        segmentation = Segmentation(
            stamp, runs, [row] if row.area else [], stamp.sequence == 0, ground=runs
        )
        yield segmentation.with_extras(ground_ends=ground_ends(passable))
