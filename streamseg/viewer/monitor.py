"""The viewer's side of the graph: gathers sampled frames, and passes on what the user does."""

import threading
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from streamseg.errors import StreamsegError
from streamseg.results import STALE_MS
from streamseg.runtime.graph import Vertex
from streamseg.runtime.messages import Message, Picture, Segmentation
from streamseg.runtime.switchboard import Switchboard

_RENEW_SECONDS = 0.5
_KEPT_FRAMES = 6  # a click refers to one of them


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
        self._board, self._details = board, details
        self.on_frame: Callable[[], None] = lambda: None
        self._lock = threading.Lock()
        self._frames: dict[str, dict[int, Snapshot]] = {name: {} for name in board.graph.sources}
        self._renewed: dict[tuple[str, type[Message]], float] = {}
        self._granularity = {
            name: board.graph.vertices[name].node.settings.granularity
            for name in board.nodes_taking("granularity")
        }

    def watch(self, source: str, details: Collection[str]) -> None:
        wanted: list[type[Message]] = [
            Segmentation,
            *(kind for name, kind in self._details.items() if name in details),
        ]
        wishes = [
            (v.name, kind) for v in self._nodes(source) for kind in wanted if kind in v.offers
        ]
        wishes.append((source, Picture))
        for name, kind in wishes:
            if time.monotonic() - self._renewed.get((name, kind), 0.0) > _RENEW_SECONDS:
                self._renewed[name, kind] = time.monotonic()
                self._board.watch(name, [kind])

    def observe(self, sender: str, message: Message) -> None:
        vertex = self._board.graph.vertices[sender]
        with self._lock:
            frames = self._frames[vertex.source]
            snapshot = frames.setdefault(message.stamp.index, Snapshot())
            if isinstance(message, Picture):
                snapshot.picture = message
            elif isinstance(message, Segmentation) and "add" in vertex.node.commands:
                snapshot.objects = message
            elif isinstance(message, Segmentation) and self._is_final(vertex):
                snapshot.regions.append(message)
            for name, kind in self._details.items():
                if isinstance(message, kind):
                    snapshot.details[name] = message
            for index in sorted(frames)[:-_KEPT_FRAMES]:
                del frames[index]
        if isinstance(message, Segmentation | Picture):
            self.on_frame()

    def newest(self, source: str, after: int) -> Snapshot | None:
        """The newest frame past `after` that has its picture and all its labels."""
        final = [v for v in self._nodes(source) if self._is_final(v)]
        with self._lock:
            for index, snapshot in sorted(self._frames[source].items(), reverse=True):
                parts = len(snapshot.regions) + (snapshot.objects is not None)
                if index > after and snapshot.picture and parts >= len(final):
                    return snapshot
        return None

    def state(self) -> dict[str, object]:
        health = self._board.health
        sources = [
            {
                "name": name,
                "state": account.state,
                "rate": health.output(name).rate(),
                "dropped": account.dropped,
                "follows": bool(self._taking(name, "add")),
                "granularity": next(
                    map(self._granularity.get, self._taking(name, "granularity")), None
                ),
            }
            for name, account in list(health.accounts.items())
        ]
        nodes = [
            {
                "name": vertex.name,
                "source": vertex.source,
                "inputs": list(dict.fromkeys(vertex.senders)),
                "rate": health.nodes[vertex.name].rate(),
                "ms": health.nodes[vertex.name].recent_ms(),
                "restarts": health.nodes[vertex.name].restarts,
            }
            for vertex in self._board.graph
        ]
        return {"sources": sources, "nodes": nodes, "stale_ms": STALE_MS}

    def command(self, source: str, command: dict[str, Any]) -> Future[Any]:
        name = str(command.get("command"))
        nodes = self._taking(source, name)
        if not nodes:
            raise StreamsegError(f"no node of {source} takes the command {name!r}")
        answer = self._board.ask(nodes[0], command)
        if name == "granularity":
            answer.add_done_callback(
                lambda done: (
                    done.exception() or self._granularity.update({nodes[0]: command["value"]})
                )
            )
        return answer

    def click(self, source: str, index: int, x: int, y: int) -> dict[str, Any]:
        """The command for a click: drop the object there, or else follow the region there."""
        with self._lock:
            frames = [item for item in self._frames[source].items() if item[1].picture]
            labelled = [item for item in frames if item[1].regions or item[1].objects]
        nearest = min(labelled, key=lambda item: abs(item[0] - index), default=(index, Snapshot()))
        index, snapshot = nearest
        for layer in (snapshot.objects, *snapshot.regions):
            if layer is None or not (0 <= y < layer.runs.shape[0] and 0 <= x < layer.runs.shape[1]):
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

    def _nodes(self, source: str) -> list[Vertex]:
        return [vertex for vertex in self._board.graph if vertex.source == source]

    def _taking(self, source: str, command: str) -> list[str]:
        return [vertex.name for vertex in self._nodes(source) if command in vertex.node.commands]

    def _is_final(self, vertex: Vertex) -> bool:
        """Whether its labels are shown: those that a later node reworks are not."""
        vertices = self._board.graph.vertices
        receivers = (vertices[name] for name, _ in vertex.receivers.get(Segmentation, ()))
        reworked = any(Segmentation in receiver.offers for receiver in receivers)
        return Segmentation in vertex.offers and ("add" in vertex.node.commands or not reworked)
