"""What the page says about the run: each source's state and settings, and the nodes' figures."""

import time
from collections.abc import Iterator, Mapping

from streamseg.base.results import STALE_MS
from streamseg.runtime.graph import Graph, Vertex
from streamseg.runtime.messages import Message
from streamseg.runtime.switchboard import Switchboard


class Status:
    def __init__(self, board: Switchboard, details: Mapping[str, type[Message]]) -> None:
        self._board, self._details = board, details
        self.run = board.health.run  # so that a page tells a restart from a pause
        self.has_ended = False

    def now(self) -> dict[str, object]:
        sources = [self._source(name) for name in self._board.graph.sources]
        return {
            "run": self.run,
            "clock": time.monotonic(),
            "stale_ms": STALE_MS,
            "sources": sources,
        }

    def _source(self, name: str) -> dict[str, object]:
        board, health = self._board, self._board.health
        vertices, account = board.graph.nodes_of(name), health.accounts[name]
        state: str = "ended" if self.has_ended else account.state
        trackers = board.nodes_taking("pick", name)
        return {
            "name": name,
            "state": "starting" if state == "connecting" and health.began is None else state,
            "error": health.errors.get(name),
            "rate": health.output(name).rate(),
            "dropped": account.dropped,
            "follows": bool(trackers),
            "recordings": sorted({*_recordings(board.graph, trackers[0])}) if trackers else [],
            "details": [
                detail
                for detail, kind in self._details.items()
                if any(kind in vertex.offers for vertex in vertices)
            ],
            "settings": {  # of two nodes that have one, the first takes the page's commands
                key: board.changes.get(f"{vertex.name}.{key}", getattr(vertex.node.settings, key))
                for vertex in reversed(vertices)
                for key in vertex.node.adjustable
            },
            "events": [event for v in vertices for event in health.nodes[v.name].report.events],
            "nodes": [self._node(vertex) for vertex in vertices],
        }

    def _node(self, vertex: Vertex) -> dict[str, object]:
        figures = self._board.health.nodes[vertex.name]
        return {
            "name": vertex.name,
            "inputs": list(dict.fromkeys(vertex.senders)),
            "late_inputs": sorted({each.name for each in vertex.late_senders.values()}),
            "rate": figures.rate(),
            "ms": figures.recent_ms(),
            "restarts": figures.restarts,
        }


def _recordings(graph: Graph, sender: str) -> Iterator[str]:
    """Where a node's results are written."""
    for vertex in graph:
        if sender in vertex.senders:
            yield from (path.name for path in vertex.node.files_written())
            yield from ("standard output" for _ in vertex.node.prints)
            yield from _recordings(graph, vertex.name)
