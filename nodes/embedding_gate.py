"""Spares the network the frames that flow can bridge."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from streamseg.arrays import Floats
from streamseg.nodes.superpixelizer import Superpixels
from streamseg.runtime.node import Node, NodeSettings
from streamseg.vision.motion import calmed, colour_signature, may_be_cut


class GateSettings(NodeSettings, frozen=True):
    interval_ms: Annotated[
        float, Meta(ge=0, le=1000, description="in place of source.key_ms; 0 marks every frame")
    ] = 90.0


class EmbeddingGate(Node):
    """Has keyframes embedded, and all that could start a scene: nothing is carried into those."""

    Settings = GateSettings
    settings: GateSettings
    inputs = (Superpixels,)
    outputs = (Superpixels,)

    def wishes(self) -> dict[str, float]:
        return {"key_ms": self.settings.interval_ms}

    def reset(self) -> None:
        self._signature: Floats | None = None

    def process(self, superpixels: Superpixels) -> Iterator[Superpixels]:
        stamp, earlier = superpixels.stamp, self._signature
        if stamp.repeats is None:
            self._signature = colour_signature(calmed(superpixels.lab))
        is_new = earlier is None or self._signature is None or may_be_cut(self._signature, earlier)
        yield replace(superpixels, is_embedded=stamp.is_key or is_new)
