"""Describes each frame's superpixels and their motion."""

from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta

from streamseg.arrays import Image, Matrix
from streamseg.nodes.embedding import Embedding
from streamseg.nodes.superpixelizer import Superpixels
from streamseg.runtime.messages import Message
from streamseg.runtime.node import Node, NodeSettings
from streamseg.vision.description import Describer, PixelCues, SuperpixelGraph


class Features(Message, frozen=True):
    """What the clip's solvers need; no pixels."""

    histograms: Matrix
    graph: SuperpixelGraph
    scene_start: bool
    seconds: float  # since the previous frame


class Cues(Message, frozen=True):
    """What the tracker needs."""

    image: Image  # the reduced frame, BGR
    pixels: PixelCues
    graph: SuperpixelGraph


class FeatureSettings(NodeSettings, frozen=True):
    flow: Annotated[bool, Meta(description="follow motion between frames")] = True
    histograms: Annotated[
        Literal["fast", "paper"],
        Meta(description="the paper's have directions over 180 degrees and interpolated colours"),
    ] = "fast"
    embedding: Annotated[bool, Meta(description="also take an embedding node's features")] = False


class FeatureExtractor(Node):
    """Histograms, borders, optical flow and scene cuts."""

    Settings = FeatureSettings
    inputs: tuple[type[Message], ...] = (Superpixels,)
    outputs = (Features, Cues)

    def __init__(self, settings: FeatureSettings) -> None:
        super().__init__(settings)
        if settings.embedding:
            self.inputs += (Embedding,)

    def reset(self) -> None:
        self._describer = Describer(self.settings.flow, self.settings.histograms == "paper")

    def process(
        self, superpixels: Superpixels, embedding: Embedding | None = None
    ) -> Iterator[Message]:
        stamp = superpixels.stamp
        histograms, graph, pixels = self._describer.describe(
            superpixels.image,
            superpixels.lab,
            superpixels.labels,
            stamp.media_time,
            embedding.rows if embedding else None,
            superpixels.greyness,
        )
        yield Features(stamp, histograms, graph, pixels.motion.after_cut, pixels.motion.seconds)
        yield Cues(stamp, superpixels.image, pixels, graph)
