"""Spares the network the frames that flow can bridge."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from streamseg.learned.keyframes import KeyframePicker
from streamseg.nodes.superpixelizer import Superpixels
from streamseg.runtime.node import Node, NodeSettings


class GateSettings(NodeSettings, frozen=True):
    interval_ms: Annotated[
        float, Meta(ge=0, le=1000, description="of video between keyframes; 0 marks every frame")
    ] = 90.0


class EmbeddingGate(Node):
    """Marks the keyframes for an embedding node, whose workers cannot compare frames."""

    Settings = GateSettings
    settings: GateSettings
    inputs = (Superpixels,)
    outputs = (Superpixels,)

    def reset(self) -> None:
        self._picker = KeyframePicker(self.settings.interval_ms / 1000)

    def process(self, superpixels: Superpixels) -> Iterator[Superpixels]:
        is_key = self._picker.is_key(superpixels.lab, superpixels.stamp.media_time)
        yield replace(superpixels, is_key=is_key)
