"""Marks what moves."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from streamseg.arrays import ByteMap, Image
from streamseg.movers.finder import PARK_SECONDS, MoverFinder
from streamseg.nodes.skipping import Skipper
from streamseg.runtime.messages import Frame, Message
from streamseg.runtime.node import Node, NodeSettings


class MoverMask(Message, frozen=True):
    image: Image  # the reduced frame, BGR
    mask: ByteMap
    is_fixed: bool  # the camera is, so that the mask also holds things that have stopped
    restless: ByteMap  # 1 on leaves and water


class MoverSettings(NodeSettings, frozen=True):
    park_seconds: Annotated[
        float, Meta(ge=1, le=86_400, description="at rest, before a thing joins the background")
    ] = PARK_SECONDS
    flow: Annotated[bool, Meta(description="whether to look for movers while the camera moves")] = (
        True
    )


class MoverNode(Node):
    """What differs from a fixed camera's background, or moves against a moving one's motion."""

    Settings = MoverSettings
    settings: MoverSettings
    inputs = (Frame,)
    outputs = (MoverMask,)

    def open(self) -> None:
        # It outlasts an epoch, or whoever stands still at a reconnection would become background.
        self._finder = MoverFinder(self.settings.park_seconds, self.settings.flow)

    def reset(self) -> None:
        self._skipper = Skipper[Frame]()

    def process(self, frame: Frame) -> Iterator[MoverMask]:
        for each in self._skipper.due(frame.stamp, frame):
            self._movers = self._finder.update(each.image, each.stamp.media_time)
        movers = self._movers
        yield MoverMask(frame.stamp, frame.image, movers.mask, movers.is_fixed, movers.restless)
