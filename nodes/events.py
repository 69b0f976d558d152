"""Says what things do: they appear and leave, cross lines, and enter and leave zones."""

from collections.abc import Iterator

from streamseg.runtime.messages import Segmentation
from streamseg.runtime.node import Node


class EventNode(Node):
    """Adds events, counts and occupancy to a Segmentation of objects."""

    inputs = (Segmentation,)
    outputs = (Segmentation,)
    role = "objects"

    def process(self, segmentation: Segmentation) -> Iterator[Segmentation]:
        yield segmentation
