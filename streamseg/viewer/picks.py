"""Turns a click or a box on the page's picture into a command, and the answer into a layer."""

from typing import Annotated, Any

import cv2
import msgspec
import numpy as np

from streamseg.arrays import LabelMap
from streamseg.base.errors import StreamsegError
from streamseg.base.results import Region, Runs
from streamseg.objects.masks import fit_point
from streamseg.objects.trail import Patch
from streamseg.sources.frames import check_size
from streamseg.viewer.rendering import layer
from streamseg.vision import runs as run_tools


class _Labels(msgspec.Struct):
    """A layer, as the page got it."""

    ids: bytes
    lengths: bytes

    def decode(self, shape: tuple[int, int]) -> LabelMap:
        runs = Runs(shape, *(np.frombuffer(each, "<u2") for each in (self.ids, self.lengths)))
        if runs.lengths.sum() != shape[0] * shape[1]:
            raise StreamsegError("the labels do not fit the frame")
        return runs.decode()


class Pick(msgspec.Struct):
    """The page sends back what it showed, so that it may stay paused for as long as it likes."""

    index: int
    time: float
    width: Annotated[int, msgspec.Meta(ge=1)]
    height: Annotated[int, msgspec.Meta(ge=1)]
    jpeg: bytes
    regions: _Labels | None = None
    objects: _Labels | None = None
    id: Annotated[int, msgspec.Meta(ge=1, le=65535)] | None = None  # to correct
    box: list[float] | None = None
    point: list[float] | None = None
    not_point: list[float] | None = None

    def command(self) -> dict[str, Any]:
        """A new object begins as the part of a region that was clicked, if there is one."""
        check_size(self.width, self.height, "the picture")
        shape, point, mask = (self.height, self.width), self.point, None
        if self.id and self.objects:
            mask = self.objects.decode(shape) == self.id
        elif point and self.regions and not self.id:
            labels, (x, y) = self.regions.decode(shape), fit_point(point, shape)
            if labels[y, x]:
                parts = cv2.connectedComponents((labels == labels[y, x]).view(np.uint8))[1]
                mask, point = parts == parts[y, x], None
        png = None
        if mask is not None and mask.any():
            png = cv2.imencode(".png", mask.view(np.uint8))[1].tobytes()
        own = {
            key: getattr(self, key) for key in ("index", "time", "jpeg", "id", "box", "not_point")
        }
        return own | {"command": "pick", "shape": shape, "point": point, "mask_png": png}

    def outcome(self, answer: dict[str, Any]) -> dict[str, Any]:
        """The objects of the picture, now that one has a new mask."""
        shape, picked, (box, mask) = (self.height, self.width), answer["id"], answer["patch"]
        labels = self.objects.decode(shape) if self.objects else np.zeros(shape, np.uint16)
        labels[labels == picked] = 0
        labels[Patch(np.array(box), np.array(mask, np.uint8)).on_frame(shape) > 0] = picked
        runs = run_tools.encode(labels)
        area, bounds, *centroid = run_tools.measure(runs, int(labels.max(initial=picked)) + 1)[
            picked
        ]
        row = Region(
            picked, bounds, area, (centroid[0], centroid[1]), (0, 0), (0, 0, 0), self.index
        )
        return layer("object", runs, [row])
