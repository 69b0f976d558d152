"""Gathers frames into overlapping clips."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from streamseg.arrays import NO_MATRIX, IntMatrix, Matrix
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
_LONGEST_SECONDS = 0.5  # between clips, however slow the camera
_LIVE_KEYS = 3  # new ones a clip at most
# A live scene's first cut is a poor one, of one frame. For this long, every keyframe revises it.
_YOUNG_SECONDS = 0.5
MOST_DENSE_SUPERPIXELS = 4000  # a clip; an n x n matrix of them takes 64 MB

Wait = Annotated[float, Meta(ge=0, description="for a clip to fill; {live = N} exempts files")]


class Observations(ClipMessage, frozen=True):
    histograms: Matrix  # X transposed
    neighbours: IntMatrix


class Clip(ClipMessage, frozen=True):
    """Without graphs, it only passes its frames on."""

    stamps: list[Stamp]  # of the new frames
    places: list[int | None]  # of each one's graph
    graphs: list[SuperpixelGraph]
    is_late: bool  # it ended with the frame before its one new frame


class LiveOnly(Struct, frozen=True, forbid_unknown_fields=True):
    """A limit that does not apply to files."""

    live: Wait


class ClipSettings(NodeSettings, frozen=True):
    length: Annotated[
        int, Meta(ge=1, le=16, description="frames a clip; it ends on a keyframe")
    ] = 6
    overlap: Annotated[int, Meta(ge=0, description="keyframes shared with the previous clip")] = 1
    max_wait_ms: Wait | LiveOnly = LiveOnly(0.0)

    def __post_init__(self) -> None:
        if self.overlap >= self.length:
            raise ValueError(f"overlap ({self.overlap}) must be less than length ({self.length})")


class ClipBuffer(Node):
    """Overlapping clips of keyframes, none of which spans a scene cut.

    The tracker needs only the cut of a clip's last frame, so the others may pass at once. They
    need their clip only at a scene's start, or if a node wishes for "all_parts".
    """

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
        self._keys: list[Features] = []  # of the coming clip
        self._held: list[Features] = []
        self._numbers = [0, 0]  # of those that only pass frames on, and of real clips
        self._count, self._closed_at, self._began_at = 0, 0.0, 0.0
        self._is_first, self._is_owed = True, False

    def process(self, features: Features) -> Iterator[Message]:
        if features.scene_start:
            yield from self.flush()
            self._keys, self._count, self._is_first, self._is_owed = [], 0, True, False
            self._began_at = features.stamp.media_time
        self._held.append(features)
        if self._is_owed:
            yield from self._close(True)
        self._count += 1
        self._keys += [features] if features.graph else []
        if not (self._is_first or "all_parts" in self.context.wishes):
            yield from self._pass_on(features)
        elif self._is_full or self._holds_most or self._is_urgent():
            yield from self.flush()

    @property
    def _is_full(self) -> bool:
        return self._count >= self.settings.length

    @property
    def _holds_most(self) -> bool:
        return len(self._held) > self.frames_held(self.context.live)

    def _pass_on(self, features: Features) -> Iterator[Message]:
        stamp, live = features.stamp, self.context.live
        # Links that flow has carried further than a clip's length join what does not belong.
        oldest = stamp.sequence - self.settings.length
        self._keys = [key for key in self._keys if key.stamp.sequence >= oldest]
        is_due = features.graph is not None and self._is_due(stamp)
        # A keyframe is slow enough, so live its clip goes with the next frame, if one is worked on.
        is_put_off = is_due and (not self._held or (live and stamp.has_changed))
        # A file's frames travel more cheaply together.
        may_wait = not live and self._limit_ms(live) is None and not self._holds_most
        if self._held and (is_due or not may_wait):
            yield from self._close(is_due and not is_put_off)
        self._is_owed = is_put_off

    def _is_due(self, stamp: Stamp) -> bool:
        is_late = stamp.media_time - self._closed_at >= _LONGEST_SECONDS
        counts_keys = self.context.live and "all_superpixels" not in self.context.wishes
        has_enough = counts_keys and len(self._keys) - self.settings.overlap >= _LIVE_KEYS
        is_young = self.context.live and stamp.media_time - self._began_at < _YOUNG_SECONDS
        return self._is_full or is_late or has_enough or is_young

    def _is_urgent(self) -> bool:
        """Whether waiting for one more frame would keep the oldest waiting too long."""
        limit, latest = self._limit_ms(self.context.live), self._held[-1]
        if limit is None:
            return False
        waited = latest.stamp.media_time - self._held[0].stamp.media_time
        return latest.scene_start or 1000 * (waited + latest.seconds) >= limit

    def flush(self) -> Iterator[Message]:
        if self._held:
            yield from self._close(any(frame.graph for frame in self._held))

    def _close(self, is_clip: bool) -> Iterator[Message]:
        held, keys, self._held = self._held, self._keys if is_clip else [], []
        head = held[-1].stamp, self._numbers[is_clip], len(held)
        self._numbers[is_clip] += 1
        graphs = [key.graph for key in keys if key.graph]
        places = {key.stamp.sequence: place for place, key in enumerate(keys)}
        histograms, pairs = NO_MATRIX, np.zeros((0, 2), np.int32)
        if is_clip:
            histograms, pairs = np.concatenate([k.histograms for k in keys]), spatial_pairs(graphs)
            self._keys = keys[max(0, len(keys) - self.settings.overlap) :]
            self._count = len(self._keys)
            self._is_first, self._closed_at = False, held[-1].stamp.media_time
        yield Observations(*head, histograms, pairs)
        stamps = [frame.stamp for frame in held]
        yield Clip(*head, stamps, [places.get(s.sequence) for s in stamps], graphs, self._is_owed)
        self._is_owed = False


def check_dense(facts: dict[str, int], setting: str) -> None:
    """Refuse a clip too large for a method that compares all pairs of superpixels."""
    size = facts.get("clip_superpixels", 0)
    if size > MOST_DENSE_SUPERPIXELS:
        raise StreamsegError(
            f"{setting} needs memory for all pairs of a clip's superpixels: count x length is "
            f"{size}, and the limit is {MOST_DENSE_SUPERPIXELS}"
        )
