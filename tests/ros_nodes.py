"""A node whose scan, grid and things are known, and which shows the intrinsics that it got."""

import math

import msgspec
import numpy as np

from streamseg.base.metres import BLOCKED, FREE, UNKNOWN, Grid, Scan
from streamseg.base.results import ObjectStatus, Region, Runs
from streamseg.runtime.messages import Picture, Segmentation
from streamseg.runtime.node import Node

# 0.4 m up, level, and looking ahead.
SCAN = Scan(-0.5, 0.5, 0.25, 8.0, [1.5, math.inf, math.nan], [], 0.4, (-0.5, 0.5, -0.5, 0.5))
GRID = Grid(0.5, (0.0, -0.5), np.array([[FREE, FREE, BLOCKED], [FREE, UNKNOWN, UNKNOWN]], np.uint8))
THING = ObjectStatus(7, "tracked", 1.0, None, "cat", 0.5, 3, True, (2.0, 1.0), (0.5, 0.0))
GRAPH = """
[nodes.source]
[nodes.known]
type = "ros_nodes:Known"
inputs = ["source"]
[nodes.sink]
inputs = ["source", "known"]
"""


class Known(Node):
    inputs, outputs = (Picture,), (Segmentation,)

    def process(self, picture):
        rows, columns = shape = picture.image.shape[:2]
        runs = Runs(shape, np.full(rows, 7, np.uint16), np.full(rows, columns, np.uint16))
        region = Region(7, (10, 20, 30, 40), 1200, (25.0, 40.0), (0.0, 0.0), (0, 0, 0), 0)
        lens = picture.intrinsics and msgspec.to_builtins(picture.intrinsics)
        extras = {"lens": lens, "pixel": picture.image[0, 0].tolist()}
        yield Segmentation(
            picture.stamp, runs, [region], False, [THING], extras, scan=SCAN, grid=GRID
        )
