"""Gathers frames into overlapping clips."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from streamseg.arrays import IntMatrix, Matrix
from streamseg.base.errors import StreamsegError
from streamseg.base.results import Stamp
from streamseg.nodes.features import Features
from streamseg.regions.clip_graph import spatial_pairs
from streamseg.runtime.messages import ClipMessage, Message
from streamseg.runtime.node import Node, NodeSettings
from streamseg.vision.description import SuperpixelGraph

# A live source gets credit for every frame that may wait, and under overload each of those adds to
# the latency. So the wait is turned into frames at this rate; a faster camera fills a clip sooner.
_FASTEST_FPS = 60
_LEAST_HELD = 2  # however short the wait: this credit also keeps the other nodes busy
MOST_DENSE_SUPERPIXELS = 4000  # a clip; an n x n matrix of them takes 64 MB

Wait = Annotated[float, Meta(ge=0, description="for a clip to fill; {live = N} exempts files")]


class Observations(ClipMessage, frozen=True):
    histograms: Matrix  # X transposed
    neighbours: IntMatrix


class Clip(ClipMessage, frozen=True):
    stamps: list[Stamp]
    graphs: list[SuperpixelGraph]


class LiveOnly(Struct, frozen=True, forbid_unknown_fields=True):
    """A limit that does not apply to files."""

    live: Wait


class ClipSettings(NodeSettings, frozen=True):
    length: Annotated[int, Meta(ge=1, le=16, description="frames a clip")] = 6
    overlap: Annotated[int, Meta(ge=0, description="frames shared with the previous clip")] = 1
    max_wait_ms: Wait | LiveOnly = LiveOnly(45.0)

    def __post_init__(self) -> None:
        if self.overlap >= self.length:
            raise ValueError(f"overlap ({self.overlap}) must be less than length ({self.length})")


class ClipBuffer(Node):
    """Overlapping clips, none of which spans a scene cut."""

    Settings = ClipSettings
    settings: ClipSettings
    inputs = (Features,)
    outputs = (Observations, Clip)

    def frames_held(self, live: bool) -> int:
        most, limit = self.settings.length - 1, self._limit_ms(live)
        if not live or limit is None:
            return most
        return int(min(most, max(_LEAST_HELD, limit * _FASTEST_FPS / 1000)))

    def _limit_ms(self, live: bool) -> float | None:
        limit = self.settings.max_wait_ms
        return (limit.live if live else None) if isinstance(limit, LiveOnly) else limit

    def check(self, facts: dict[str, int]) -> None:
        facts["clip_superpixels"] = self.settings.length * facts.get("superpixels", 0)

    def reset(self) -> None:
        self._frames: list[Features] = []
        self._new = self._number = 0

    def process(self, features: Features) -> Iterator[Message]:
        if features.scene_start:
            yield from self.flush()
            self._frames = []
        self._frames.append(features)
        self._new += 1
        too_many = self._new > self.frames_held(self.context.live)
        if too_many or len(self._frames) == self.settings.length or self._is_urgent(features):
            yield from self.flush()

    def _is_urgent(self, latest: Features) -> bool:
        """Whether waiting for one more frame would keep the oldest waiting too long."""
        limit = self._limit_ms(self.context.live)
        if limit is None:
            return False
        waited = latest.stamp.media_time - self._frames[-self._new].stamp.media_time
        return latest.scene_start or 1000 * (waited + latest.seconds) > limit

    def flush(self) -> Iterator[Message]:
        if not self._new:
            return
        frames = self._frames
        head = frames[-1].stamp, self._number, self._new
        graphs = [frame.graph for frame in frames]
        histograms = np.concatenate([frame.histograms for frame in frames])
        yield Observations(*head, histograms, spatial_pairs(graphs))
        yield Clip(*head, [frame.stamp for frame in frames], graphs)
        self._frames = frames[max(0, len(frames) - self.settings.overlap) :]
        self._new, self._number = 0, self._number + 1


def check_dense(facts: dict[str, int], setting: str) -> None:
    """Refuse a clip too large for a method that compares all pairs of superpixels."""
    size = facts.get("clip_superpixels", 0)
    if size > MOST_DENSE_SUPERPIXELS:
        raise StreamsegError(
            f"{setting} needs memory for all pairs of a clip's superpixels: count x length is "
            f"{size}, and the limit is {MOST_DENSE_SUPERPIXELS}"
        )
