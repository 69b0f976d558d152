"""What the object tracker and the slow models send each other. Places are in full-size pixels."""

import msgspec

from streamseg.arrays import ByteMap, Image
from streamseg.nodes.object_commands import BoxValues, Detection, Point
from streamseg.runtime.messages import Message


class Detections(Message, frozen=True):
    """All that a detector saw in the frame of the stamp. None if it did not look."""

    detections: list[Detection] | None


class Prompt(msgspec.Struct, frozen=True):
    """A request for one object's mask."""

    ticket: int
    box: BoxValues | None = None
    points: list[Point] = []
    not_points: list[Point] = []


class Prompts(Message, frozen=True):
    """Requests about one frame, which may be older than the stamp's. Mostly there are none."""

    prompts: list[Prompt] = []
    image: Image | None = None  # that frame, BGR; it may be smaller than `shape`
    shape: tuple[int, int] = (0, 0)  # rows, columns


class Outline(msgspec.Struct, frozen=True):
    """A mask of any resolution, stretched over a box of the frame."""

    ticket: int
    box: BoxValues
    mask: ByteMap


class Outlines(Message, frozen=True):
    """The answers to the prompts of the same stamp. One that the model is unsure of is left out."""

    outlines: list[Outline] = []
