"""Cuts each frame into superpixels."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from streamseg.arrays import NO_LABELS, Image, LabelMap
from streamseg.runtime.messages import Frame, Message
from streamseg.runtime.node import Node, NodeSettings
from streamseg.vision.lighting import to_lab
from streamseg.vision.superpixels import slic


class Superpixels(Message, frozen=True):
    image: Image  # the reduced frame, BGR
    lab: Image
    labels: LabelMap  # empty between keyframes, unless someone wants them all
    greyness: float  # 0 in colour, 1 from a night camera
    count: int  # these two are for whoever turns out to need the labels
    compactness: float
    is_embedded: bool = True  # an embedding node runs its network on this frame


class SuperpixelSettings(NodeSettings, frozen=True):
    count: Annotated[int, Meta(ge=4, le=10_000, description="superpixels a frame, roughly")] = 300
    compactness: Annotated[
        float, Meta(ge=0.1, le=1000, description="higher is squarer, lower hugs colour more")
    ] = 8.0


class Superpixelizer(Node):
    """SLIC on the reduced frame, if it is a keyframe."""

    Settings = SuperpixelSettings
    settings: SuperpixelSettings
    inputs = (Frame,)
    outputs = (Superpixels,)
    stateless = True

    def check(self, facts: dict[str, int]) -> None:
        facts["superpixels"] = self.settings.count

    def reset(self) -> None:
        self._last: Superpixels | None = None

    def process(self, frame: Frame) -> Iterator[Superpixels]:
        stamp, cutting = frame.stamp, (self.settings.count, self.settings.compactness)
        is_watched = self.context.is_watched(Superpixels)
        if is_watched or not (self._last and stamp.is_like(self._last.stamp)):
            lab, greyness = to_lab(frame.image)
            is_cut = stamp.is_key or is_watched or "all_superpixels" in self.context.wishes
            labels = slic(lab, *cutting) if is_cut else NO_LABELS
            self._last = Superpixels(stamp, frame.image, lab, labels, greyness, *cutting)
        yield replace(self._last, stamp=stamp)
