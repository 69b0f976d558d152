"""Cuts each frame into superpixels."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from streamseg.arrays import Image, LabelMap
from streamseg.runtime.messages import Frame, Message
from streamseg.runtime.node import Node, NodeSettings
from streamseg.vision.lighting import to_lab
from streamseg.vision.superpixels import slic


class Superpixels(Message, frozen=True):
    image: Image  # the reduced frame, BGR
    lab: Image
    labels: LabelMap
    greyness: float  # 0 in colour, 1 from a night camera
    is_key: bool = True  # an embedding node runs its network on this frame


class SuperpixelSettings(NodeSettings, frozen=True):
    count: Annotated[int, Meta(ge=4, le=10_000, description="superpixels a frame, roughly")] = 300
    compactness: Annotated[
        float, Meta(ge=0.1, le=1000, description="higher is squarer, lower hugs colour more")
    ] = 8.0


class Superpixelizer(Node):
    """SLIC on the reduced frame."""

    Settings = SuperpixelSettings
    settings: SuperpixelSettings
    inputs = (Frame,)
    outputs = (Superpixels,)
    stateless = True

    def check(self, facts: dict[str, int]) -> None:
        facts["superpixels"] = self.settings.count

    def process(self, frame: Frame) -> Iterator[Superpixels]:
        lab, greyness = to_lab(frame.image)
        labels = slic(lab, self.settings.count, self.settings.compactness)
        yield Superpixels(frame.stamp, frame.image, lab, labels, greyness)
