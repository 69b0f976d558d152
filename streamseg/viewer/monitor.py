"""The viewer's side of the graph: gathers the sampled messages about each frame."""

import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from streamseg.base.results import STALE_MS
from streamseg.runtime.graph import Vertex
from streamseg.runtime.messages import Message, Picture, Segmentation
from streamseg.runtime.switchboard import Switchboard

_RENEW_SECONDS = 0.5
_KEPT_FRAMES = 6  # their parts arrive apart
_KEPT_LAGGING = 64  # results of a lagging node


@dataclass
class Snapshot:
    """The sampled messages about one frame."""

    picture: Picture | None = None
    regions: list[Segmentation] = field(default_factory=list)
    objects: Segmentation | None = None
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def segmentations(self) -> list[Segmentation]:
        return [*self.regions, *([self.objects] if self.objects else [])]


class Monitor:
    """Nothing is sampled unless a page has asked for a frame within the last second or so."""

    def __init__(
        self, board: Switchboard, details: Mapping[str, type[Message]], on_frame: Callable[[], None]
    ) -> None:
        self._board, self._graph, self._details = board, board.graph, details
        self._on_frame = on_frame
        self._lock = threading.Lock()
        self._frames: dict[str, dict[int, Snapshot]] = {name: {} for name in board.graph.sources}
        self._lagging: dict[str, deque[Segmentation]] = {
            vertex.name: deque(maxlen=_KEPT_LAGGING)
            for vertex in board.graph
            if vertex.branch and self._is_final(vertex)
        }
        self._lagging_details: dict[str, dict[str, Any]] = {name: {} for name in self._frames}
        self._renewed: dict[tuple[str, type[Message]], float] = {}

    def watch(self, source: str, details: Collection[str]) -> None:
        wanted = [Segmentation, *(kind for name, kind in self._details.items() if name in details)]
        vertices = self._graph.nodes_of(source)
        wishes = [(v.name, kind) for v in vertices for kind in v.offers if kind in wanted]
        wishes.append((source, Picture))
        for name, kind in wishes:
            if time.monotonic() - self._renewed.get((name, kind), 0.0) > _RENEW_SECONDS:
                self._renewed[name, kind] = time.monotonic()
                self._board.watch(name, [kind])

    def observe(self, sender: str, message: Message) -> None:
        vertex = self._graph.vertices[sender]
        details = {name: message for name, kind in self._details.items() if type(message) is kind}
        with self._lock:
            if vertex.branch:  # its frames are seldom the sampled ones
                self._lagging_details[vertex.source] |= details
                if isinstance(message, Segmentation) and sender in self._lagging:
                    self._lagging[sender].append(message)
                    self._on_frame()
                return
            frames = self._frames[vertex.source]
            snapshot = frames.setdefault(message.stamp.index, Snapshot())
            if isinstance(message, Picture):
                snapshot.picture = message
            elif isinstance(message, Segmentation) and self._is_final(vertex):
                if vertex.node.role == "objects":
                    snapshot.objects = message
                else:
                    snapshot.regions.append(message)
            snapshot.details |= details
            for index in sorted(frames)[:-_KEPT_FRAMES]:
                del frames[index]
        if isinstance(message, Segmentation | Picture):
            self._on_frame()

    def newest(self, source: str, after: int) -> Snapshot | None:
        """The newest frame past `after` with its picture and all labels but lagging nodes'."""
        final = [v for v in self._graph.nodes_of(source) if self._is_final(v) and not v.branch]
        with self._lock:
            for index, snapshot in sorted(self._frames[source].items(), reverse=True):
                if index > after and snapshot.picture and len(snapshot.segmentations) >= len(final):
                    return self._with_lagging(source, snapshot)
        return None

    def has_reached(self, source: str, index: int) -> bool:
        """Whether the lagging nodes have come as far as this frame."""
        with self._lock:
            results = (self._lagging.get(vertex.name) for vertex in self._graph.nodes_of(source))
            return all(each[-1].stamp.index >= index for each in results if each)

    def _with_lagging(self, source: str, snapshot: Snapshot) -> Snapshot:
        """With the nearest results of lagging nodes. Objects in a stale one show as lost."""
        picture = snapshot.picture
        if picture is None:
            return snapshot
        details = {n: m for n, m in self._lagging_details[source].items() if _is_near(m, picture)}
        shown = replace(snapshot, regions=[*snapshot.regions], details=snapshot.details | details)
        for vertex in self._graph.nodes_of(source):
            layer = self._nearest(vertex.name, picture.stamp.index)
            if layer and vertex.node.role == "objects":
                shown.objects = layer if _is_near(layer, picture) else _as_lost(layer)
            elif layer and _is_near(layer, picture):
                shown.regions.append(layer)
        return shown

    def _nearest(self, node: str, index: int) -> Segmentation | None:
        results = self._lagging.get(node, ())
        return min(results, key=lambda each: abs(each.stamp.index - index), default=None)

    def _is_final(self, vertex: Vertex) -> bool:
        """Whether its labels are shown: those that a later node reworks are not."""
        vertices = self._graph.vertices
        receivers = (vertices[name] for name, _ in vertex.receivers.get(Segmentation, ()))
        roles = {each.node.role for each in receivers if Segmentation in each.offers}
        reworked = "objects" in roles if vertex.node.role == "objects" else bool(roles)
        return Segmentation in vertex.offers and not reworked


def _is_near(message: Message, picture: Picture) -> bool:
    ours, theirs = picture.stamp, message.stamp
    apart_ms = 1000 * abs(ours.monotonic_time - theirs.monotonic_time)
    return ours.epoch == theirs.epoch and apart_ms <= STALE_MS


def _as_lost(layer: Segmentation) -> Segmentation:
    objects = [msgspec.structs.replace(s, state="lost", confidence=0.0) for s in layer.objects]
    return msgspec.structs.replace(layer, regions=[], objects=objects)
