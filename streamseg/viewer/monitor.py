"""The viewer's side of the graph: gathers sampled frames, and passes on what the user does."""

import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import msgspec
import numpy as np

from streamseg.base.errors import StreamsegError
from streamseg.base.results import STALE_MS
from streamseg.runtime.graph import Vertex
from streamseg.runtime.messages import Message, Picture, Segmentation
from streamseg.runtime.switchboard import Switchboard

_RENEW_SECONDS = 0.5
_KEPT_FRAMES = 6  # a click refers to one of them
_KEPT_LAGGING = 64  # results of a lagging node
_NEAR_FRAMES = 8  # how far a click may move, to a frame that a lagging tracker took


@dataclass
class Snapshot:
    """The sampled messages about one frame."""

    picture: Picture | None = None
    regions: list[Segmentation] = field(default_factory=list)
    objects: Segmentation | None = None
    details: dict[str, Any] = field(default_factory=dict)


class Monitor:
    """Nothing is sampled unless a page has asked for a frame within the last second or so."""

    def __init__(self, board: Switchboard, details: Mapping[str, type[Message]]) -> None:
        self._board, self._graph, self._details = board, board.graph, details
        self.on_frame: Callable[[], None] = lambda: None
        self._lock = threading.Lock()
        self._frames: dict[str, dict[int, Snapshot]] = {name: {} for name in board.graph.sources}
        self._lagging: dict[str, deque[Segmentation]] = {
            vertex.name: deque(maxlen=_KEPT_LAGGING)
            for vertex in board.graph
            if vertex.branch and self._is_final(vertex)
        }
        self._lagging_details: dict[str, dict[str, Any]] = {name: {} for name in self._frames}
        self._renewed: dict[tuple[str, type[Message]], float] = {}
        self._granularity = {
            name: board.graph.vertices[name].node.settings.granularity
            for name in board.nodes_taking("granularity")
        }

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
            self.on_frame()

    def newest(self, source: str, after: int) -> Snapshot | None:
        """The newest frame past `after` with its picture and all labels but lagging nodes'."""
        final = [v for v in self._graph.nodes_of(source) if self._is_final(v) and not v.branch]
        with self._lock:
            for index, snapshot in sorted(self._frames[source].items(), reverse=True):
                parts = len(snapshot.regions) + (snapshot.objects is not None)
                if index > after and snapshot.picture and parts >= len(final):
                    return self._with_lagging(source, snapshot)
        return None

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

    def state(self) -> dict[str, object]:
        health, taking = self._board.health, self._board.nodes_taking
        sources = [
            {
                "name": name,
                "state": account.state,
                "rate": health.output(name).rate(),
                "dropped": account.dropped,
                "follows": bool(taking("add", name)),
                "granularity": next(map(self._granularity.get, taking("granularity", name)), None),
            }
            for name, account in list(health.accounts.items())
        ]
        nodes = [
            {
                "name": vertex.name,
                "source": vertex.source,
                "inputs": list(dict.fromkeys(vertex.senders)),
                "late_inputs": sorted({each.name for each in vertex.late_senders.values()}),
                "rate": health.nodes[vertex.name].rate(),
                "ms": health.nodes[vertex.name].recent_ms(),
                "restarts": health.nodes[vertex.name].restarts,
            }
            for vertex in self._graph
        ]
        return {"sources": sources, "nodes": nodes, "stale_ms": STALE_MS}

    def command(self, source: str, command: dict[str, Any]) -> Future[Any]:
        name = str(command.get("command"))
        nodes = self._board.nodes_taking(name, source)
        if not nodes:
            raise StreamsegError(f"no node of {source} takes the command {name!r}")
        vertices = self._graph.vertices
        shown = [n for n in self._lagging if vertices[n].branch == vertices[nodes[0]].branch]
        if shown and isinstance(index := command.get("index"), int):
            with self._lock:
                taken = self._nearest(shown[0], index)
            if taken is None or abs(taken.stamp.index - index) > _NEAR_FRAMES:
                raise StreamsegError(f"{nodes[0]} is behind and has skipped that frame; try again")
            command = command | {"index": taken.stamp.index}
        answer = self._board.ask(nodes[0], command)
        if name == "granularity":
            chosen = {nodes[0]: command.get("value")}
            answer.add_done_callback(lambda a: a.exception() or self._granularity.update(chosen))
        return answer

    def click(self, source: str, index: int, x: int, y: int) -> dict[str, Any]:
        """The command for a click: drop the object there, or else follow the region there."""
        with self._lock:
            frames = self._frames[source]
            labelled = [i for i, s in frames.items() if s.picture and (s.regions or s.objects)]
            index = min(labelled, key=lambda each: abs(each - index), default=index)
            snapshot = self._with_lagging(source, frames[index]) if labelled else Snapshot()
        for layer in (snapshot.objects, *snapshot.regions):
            if layer is None or not layer.regions:
                continue
            if not (0 <= y < layer.runs.shape[0] and 0 <= x < layer.runs.shape[1]):
                continue
            labels = layer.runs.decode()
            if labels[y, x] and layer is snapshot.objects:
                return {"command": "remove", "id": int(labels[y, x])}
            if labels[y, x]:
                parts = cv2.connectedComponents((labels == labels[y, x]).view(np.uint8))[1]
                png = cv2.imencode(".png", (parts == parts[y, x]).view(np.uint8))[1].tobytes()
                return {"command": "add", "mask_png": png, "index": index}
        return {"command": "add", "point": [x, y], "index": index}

    def has_source(self, source: str) -> bool:
        return source in self._frames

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
