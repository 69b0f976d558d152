"""The run's figures, gathered from heartbeats: for the table, the logs and the metrics."""

import secrets
import time
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from streamseg.runtime.control import Account, Heartbeat, Work
from streamseg.runtime.graph import Graph
from streamseg.runtime.node import Report

_WINDOW_SECONDS = 5.0
CURRENT_SECONDS = 3.0  # after the last result, occupancy is unknown


@dataclass
class NodeHealth:
    frames: int = 0
    seconds: float = 0.0
    restarts: int = 0
    report: Report = field(default_factory=Report)
    recent: deque[tuple[float, Work]] = field(default_factory=deque)

    def rate(self) -> float:
        """Frames a second, lately."""
        window, now = self._window(), time.monotonic()
        if len(window) < 2:
            return 0.0
        # Reports come in lumps, so the time since the last one counts only once it is overdue.
        seconds = max(window[-1][0], now - 0.5) - window[0][0]
        return sum(work.frames for _, work in window[1:]) / seconds

    def recent_ms(self) -> float:
        """CPU time a frame, lately."""
        window = self._window()
        frames = sum(work.frames for _, work in window)
        return 1000 * sum(work.seconds for _, work in window) / frames if frames else 0.0

    def latency_ms(self, percentile: float) -> float | None:
        latencies = [latency for _, work in self._window() for latency in work.latencies_ms]
        return float(np.percentile(latencies, percentile)) if latencies else None

    def _window(self) -> list[tuple[float, Work]]:
        oldest = time.monotonic() - _WINDOW_SECONDS
        return [entry for entry in list(self.recent) if entry[0] > oldest]


class Health:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.run = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(4)}"
        self.nodes = {vertex.name: NodeHealth() for vertex in graph}
        self.accounts = {name: Account() for name in graph.sources}
        self.errors: dict[str, str] = {}  # why a source ended early
        self.began: float | None = None  # when the first source was let go
        self._newest: dict[str, float] = {}  # per source: when its last result's frame arrived

    def record(self, beat: Heartbeat) -> None:
        now = time.monotonic()
        self.accounts.update(beat.accounts)
        for name, report in beat.reports.items():
            self.nodes[name].report = report
        for name, work in beat.work.items():
            node = self.nodes[name]
            node.frames += work.frames
            node.seconds += work.seconds
            node.recent.append((now, work))
            while node.recent[0][0] < now - _WINDOW_SECONDS:
                node.recent.popleft()
            if work.newest:
                self._newest[self.graph.vertices[name].source] = work.newest

    def close_accounts(self) -> None:
        """At the run's end. After a failure the sinks' last credit never reaches the source."""
        for source, account in self.accounts.items():
            written = min(self.nodes[sink.name].frames for sink in self.graph.sinks(source))
            account.state, account.done, account.under_way = "ended", max(account.done, written), 0

    def output(self, source: str) -> NodeHealth:
        """The figures of the sink that delivers the source's results; the first of several."""
        return self.nodes[min(self.graph.sinks(source), key=lambda v: len(v.node.outputs)).name]

    def result_age(self, source: str) -> float | None:
        """Seconds since the frame of the newest reported result was decoded."""
        return time.monotonic() - self._newest[source] if source in self._newest else None
