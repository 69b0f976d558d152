"""Describes each superpixel with a frozen network's features."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from streamseg.learned.backbone import Backbone, load_model
from streamseg.learned.pooling import embed_superpixels
from streamseg.nodes.superpixelizer import Superpixels
from streamseg.runtime.messages import Message, Picture
from streamseg.runtime.node import Node, NodeSettings
from streamseg.vision.description import DeepRows


class Embedding(Message, frozen=True):
    rows: DeepRows | None  # None between keyframes


class NetworkSettings(NodeSettings, frozen=True):
    weights_folder: Annotated[
        str, Meta(description="holds model.safetensors, for a machine with no network")
    ] = ""
    model: Annotated[str, Meta(description="an ONNX backbone of your own")] = ""
    provider: Annotated[str, Meta(description="ONNX Runtime's execution provider")] = (
        "CPUExecutionProvider"
    )

    def fetch(self) -> bytes:
        return load_model(self.model, self.weights_folder)

    def backbone(self) -> Backbone:
        return Backbone(self.fetch(), self.provider, self.model)


class Embedder(Node):
    """MobileNetV3's features, pooled over superpixels. Needs the [learned] extra."""

    Settings = NetworkSettings
    settings: NetworkSettings
    inputs = (Picture, Superpixels)
    outputs = (Embedding,)
    stateless = True

    def wishes(self) -> dict[str, bool]:
        return {"all_superpixels": True}  # which carry its features from frame to frame

    def check(self, facts: dict[str, int]) -> None:
        self.settings.fetch()  # a download may take longer than a starting node is given

    def open(self) -> None:
        self._network = self.settings.backbone()

    def process(self, picture: Picture, superpixels: Superpixels) -> Iterator[Embedding]:
        built_in, rows = not self.settings.model, None
        if superpixels.is_embedded and picture.stamp.repeats is None:
            rows = embed_superpixels(self._network, picture.image, superpixels.labels, built_in)
        yield Embedding(picture.stamp, rows)
