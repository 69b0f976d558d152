"""Describes each frame's superpixels and their motion."""

from collections.abc import Iterator
from typing import Annotated, Literal

import cv2
from msgspec import Meta
from msgspec.structs import replace

from streamseg.arrays import NO_IMAGE, NO_LABELS, NO_MATRIX, Image, Matrix
from streamseg.nodes.embedding import Embedding
from streamseg.nodes.superpixelizer import Superpixels
from streamseg.regions.parameters import COLOUR
from streamseg.runtime.messages import Message
from streamseg.runtime.node import Node, NodeSettings
from streamseg.vision.description import Describer, PixelCues, SuperpixelGraph
from streamseg.vision.superpixels import slic

_OPENING_FRAMES = 6  # of a scene or a new light count as keyframes: its first cut sets the ids
_MISMATCH = COLOUR.propagation.mismatch  # from which the tracker wants superpixels at once


class Features(Message, frozen=True):
    """What the clip's solvers need; no pixels."""

    histograms: Matrix
    graph: SuperpixelGraph | None  # of keyframes
    scene_start: bool
    seconds: float  # since the previous frame


class Cues(Message, frozen=True):
    """What the tracker needs."""

    image: Image  # the reduced frame, BGR
    pixels: PixelCues | None  # None if the frame is a repeat
    graph: SuperpixelGraph | None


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

    def abridge(self, message: Message) -> Message:
        if isinstance(message, Superpixels) and message.stamp.repeats is not None:
            return replace(message, image=NO_IMAGE, lab=NO_IMAGE, labels=NO_LABELS)
        return message

    def reset(self) -> None:
        self._describer = Describer(self.settings.flow, self.settings.histograms == "paper")
        self._unexplained = 0.0

    def process(
        self, superpixels: Superpixels, embedding: Embedding | None = None
    ) -> Iterator[Message]:
        stamp, image, lab, labels = (
            superpixels.stamp,
            superpixels.image,
            superpixels.lab,
            superpixels.labels,
        )
        if stamp.repeats is not None:
            yield Features(stamp, NO_MATRIX, None, False, 0.0)
            yield Cues(stamp, NO_IMAGE, None, None)
            return
        pixels = self._describer.follow(image, lab, stamp.media_time, superpixels.greyness)
        histograms, graph = NO_MATRIX, None
        if not (stamp.is_key or "all_superpixels" in self.context.wishes):
            labels = NO_LABELS  # they were cut for a viewer, which must change no result
        if pixels.motion.after_cut or pixels.motion.is_relit:
            self._began: int = stamp.sequence
        self._unexplained += 255 - cv2.mean(pixels.motion.trust)[0]
        is_due = stamp.sequence - self._began < _OPENING_FRAMES or self._unexplained > _MISMATCH
        if is_due and not labels.size:
            labels = slic(lab, superpixels.count, superpixels.compactness)
        if labels.size:
            self._unexplained = 0.0
            histograms, graph, pixels = self._describer.describe(
                labels, embedding.rows if embedding else None
            )
        yield Features(stamp, histograms, graph, pixels.motion.after_cut, pixels.motion.seconds)
        yield Cues(stamp, image, pixels, graph)
