"""Gives regions their lasting ids and their full-size outlines."""

from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta

from streamseg.arrays import NO_IMAGE
from streamseg.base.results import Region, Runs
from streamseg.nodes.features import Cues
from streamseg.nodes.ncut import Parts
from streamseg.regions.identity import ID_COUNT, IdPool
from streamseg.regions.overlap import OverlapMatcher, StreamingCut
from streamseg.regions.table import slot_velocities, tabulate
from streamseg.regions.track_store import TrackStore
from streamseg.regions.tracking import RegionTracker
from streamseg.runtime.messages import Message, Picture, Segmentation
from streamseg.runtime.node import Node, NodeSettings
from streamseg.vision.runs import blank
from streamseg.vision.upsampling import Upsampler, to_grey

_MOST_COLOUR_PIXELS = 1280 * 960


class TrackerSettings(NodeSettings, frozen=True):
    method: Annotated[
        Literal["models", "overlap"],
        Meta(description="follow regions by flow and colour, or only match clips on their overlap"),
    ] = "models"
    memory_seconds: Annotated[
        float, Meta(ge=0, le=60, description="how long a hidden region can get its id back")
    ] = 3.0


class RegionTrackerNode(Node):
    """Merges parts into regions, follows them, and enlarges them to the full frame."""

    Settings = TrackerSettings
    settings: TrackerSettings
    inputs = (Picture, Cues, Parts)
    outputs = (Segmentation,)

    def wishes(self) -> dict[str, bool]:
        is_paper = self.settings.method == "overlap"
        return {"all_superpixels": True, "all_parts": True} if is_paper else {}

    def abridge(self, message: Message) -> Message:
        """Video holds its fine detail in grey, and a large frame costs more to send than to use."""
        if isinstance(message, Picture) and message.stamp.repeats is not None:
            return Picture(message.stamp, NO_IMAGE)
        if isinstance(message, Picture) and message.image[..., 0].size > _MOST_COLOUR_PIXELS:
            return Picture(message.stamp, to_grey(message.image), message.ignored)
        return message

    def open(self) -> None:
        pool = IdPool(self.context.durable_counters("ids", ID_COUNT))
        self._store = TrackStore(pool, self.settings.memory_seconds)
        method = RegionTracker if self.settings.method == "models" else OverlapMatcher
        self._labeller = method(self._store)
        self._streaming = StreamingCut()

    def process(self, picture: Picture, cues: Cues, parts: Parts) -> Iterator[Segmentation]:
        if cues.pixels is None:
            yield Segmentation(cues.stamp, *self._found, False)
            return
        pixels, motion = cues.pixels, cues.pixels.motion
        if motion.after_cut:  # as is the first frame of every epoch
            self._upsampler = Upsampler(cues.image.shape, picture.image.shape)
        cut = parts.cut and self._streaming.constrain(parts.cut, parts.relaxed)
        if cut and parts.is_late and isinstance(self._labeller, RegionTracker):
            self._labeller.revise_last(cut)
            cut = None
        slots = self._labeller.update(pixels, cues.graph, cut, cues.stamp.index)
        full = self._upsampler.enlarge(slots, cues.image, picture.image, motion.active)
        if picture.ignored:
            full = blank(full, picture.ignored)
        count = max(self._store.tracks) + 1
        velocity = slot_velocities(slots, count, pixels.flow, motion.seconds)
        self._found: tuple[Runs, list[Region]] = tabulate(
            slots, full, cues.image, velocity, self._store
        )
        yield Segmentation(cues.stamp, *self._found, motion.after_cut)
