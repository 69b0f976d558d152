"""Says what things do: they appear and leave, cross lines, and enter and exit zones."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from streamseg.base.results import Counts
from streamseg.events.counter import MOST_THINGS, RECENT_EVENTS, EventCounter, Tally
from streamseg.events.layout import Layout
from streamseg.runtime.messages import Segmentation
from streamseg.runtime.node import Node, NodeSettings, Report

# With the longest names, and every thing in every zone.
_TALLY_BYTES = (32 << 10) + 1100 * (MOST_THINGS + RECENT_EVENTS)
_REPORTED_EVENTS = 8


class EventSettings(NodeSettings, frozen=True):
    lines: Annotated[dict[str, Any], Meta(description="by name: X1, Y1, X2, Y2")] = {}
    zones: Annotated[dict[str, Any], Meta(description="by name: X, Y of each corner")] = {}

    def layout(self) -> Layout:
        return Layout.read(self.lines, self.zones)


class EventNode(Node):
    """Adds events, counts and occupancy to a Segmentation of objects."""

    Settings = EventSettings
    settings: EventSettings
    inputs = (Segmentation,)
    outputs = (Segmentation,)
    role = "objects"
    adjustable = ("lines", "zones")

    def __init__(self, settings: EventSettings) -> None:
        super().__init__(settings)
        settings.layout()

    def check(self, facts: dict[str, int]) -> None:
        facts["events"] = 1
        if "height" in facts:
            self.settings.layout().check((facts["height"], facts["width"]))

    def open(self) -> None:
        # Two copies take turns, so a kill in the middle of a write leaves the other whole.
        durable = self.context.durable_counters
        self._copies = durable("tally", 2 * _TALLY_BYTES, np.uint8).reshape(2, -1)
        self._newest = durable("newest", 1)  # twice its size, plus which copy it is
        size, copy = divmod(int(self._newest[0]), 2)
        saved = self._copies[copy, :size].tobytes()
        tally = msgspec.msgpack.decode(saved, type=Tally) if saved else None
        self._counter, self._is_blind = EventCounter(self.settings.layout(), tally), False

    def adjust(self, settings: EventSettings) -> None:
        self._counter.rearrange(settings.layout())
        self.settings = settings

    def reset(self) -> None:
        self._counter.interrupt()

    def process(self, segmentation: Segmentation) -> Iterator[Segmentation]:
        stamp, counter = segmentation.stamp, self._counter
        # A camera's own clock says nothing of how long it was away.
        time = stamp.monotonic_time if self.context.live else stamp.media_time
        shown = segmentation.runs.shape, segmentation.objects, segmentation.regions
        self._is_blind = segmentation.is_blind
        earlier = counter.tally.recent if stamp.sequence == 0 else []
        events = counter.update(stamp, time, *shown)
        saved, copy = msgspec.msgpack.encode(counter.tally), 1 - int(self._newest[0]) % 2
        self._copies[copy, : len(saved)] = np.frombuffer(saved, np.uint8)
        self._newest[0] = 2 * len(saved) + copy
        yield msgspec.structs.replace(
            segmentation, events=events, counts=self._counts(), earlier_events=earlier
        )

    def report(self) -> Report:
        return Report(counts=self._counts(), events=self._counter.tally.recent[-_REPORTED_EVENTS:])

    def _counts(self) -> Counts:
        return msgspec.structs.replace(self._counter.counts(), blind=self._is_blind)
