"""Describes each frame's superpixels and their motion."""

from collections.abc import Iterator

from streamseg.arrays import Matrix
from streamseg.nodes.superpixelizer import Superpixels
from streamseg.runtime.messages import Frame, Message
from streamseg.runtime.node import Node
from streamseg.vision.description import Describer, PixelCues, SuperpixelGraph


class Features(Message, frozen=True):
    """What the clip's solvers need; no pixels."""

    histograms: Matrix
    graph: SuperpixelGraph
    scene_start: bool
    seconds: float  # since the previous frame


class Cues(Message, frozen=True):
    """What the tracker needs."""

    pixels: PixelCues
    graph: SuperpixelGraph


class FeatureExtractor(Node):
    """Histograms, borders, optical flow and scene cuts."""

    inputs = (Frame, Superpixels)
    outputs = (Features, Cues)

    def reset(self) -> None:
        self._describer = Describer()

    def process(self, frame: Frame, superpixels: Superpixels) -> Iterator[Message]:
        stamp = frame.stamp
        histograms, graph, pixels = self._describer.describe(
            frame.image, superpixels.lab, superpixels.labels, stamp.media_time
        )
        yield Features(stamp, histograms, graph, pixels.motion.fresh, pixels.motion.seconds)
        yield Cues(stamp, pixels, graph)
