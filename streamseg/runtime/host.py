"""Runs the nodes of one process. The caller's own process uses the same class."""

import contextlib
import logging
import math
import socket
import time
import traceback
from collections import ChainMap
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import zmq

from streamseg.base.errors import StreamsegError, cause_of, redact
from streamseg.base.two_threads import cpu_seconds
from streamseg.runtime import commands, control
from streamseg.runtime.admission import Admission
from streamseg.runtime.graph import CALLER, Graph
from streamseg.runtime.links import Copy, Links, Parcel, Reply, Request, Watch
from streamseg.runtime.messages import Message
from streamseg.runtime.node import Context, Source
from streamseg.runtime.node_runner import NodeRunner
from streamseg.runtime.switchboard import Service, Switchboard

HEARTBEAT_SECONDS = 0.25
# On files a busy process sends in bursts, so that the next one wakes less and keeps its caches.
_BURST_SECONDS = 0.012

log = logging.getLogger(__name__)


class Host:
    """A node that raises is reported and gets no more turns; the supervisor decides the rest."""

    def __init__(
        self,
        graph: Graph,
        name: str,
        directory: Path | None,
        report: Callable[[control.Event], None],
        switchboard: Switchboard | None = None,
    ) -> None:
        self._switchboard = switchboard  # in the caller's process only
        self._services = [node for node in graph.services.values() if isinstance(node, Service)]
        self._open_services = ExitStack()
        self._graph, self._name, self._directory, self._report = graph, name, directory, report
        self._runners: dict[str, NodeRunner | Admission] = {}
        self._opened: list[str] = []
        self._links = Links(graph, name, directory, self._deliver)
        self._alarm, self._bell = socket.socketpair()
        self._bell.setblocking(False)
        self._next_beat, self.busy, self._was_paused = 0.0, False, False
        # A lagging node's next step may be long, and others would wait for its last answer.
        lags = name != CALLER and graph.hosts[name][0].branch
        prompt = name == CALLER or lags or graph.sources[graph.source_of(name)].live
        self._burst = 0.0 if prompt else _BURST_SECONDS
        self._send_by = math.inf

    def open(self, restarted: bool) -> None:
        graph = self._graph
        if self._switchboard:
            self._switchboard.wake = self._wake
            for service in self._services:
                service.switchboard = self._switchboard
                service.open()
                self._open_services.callback(service.close)
        is_commanded = CALLER in graph.hosts or any(s.commands_unseen for s in self._services)
        for vertex in graph.hosts.get(self._name, ()):
            live, alone = graph.sources[vertex.source].live, len(graph.sources) == 1
            name, node = vertex.name, vertex.node
            is_watched = partial(self._links.is_watched, name)
            node.context = Context(
                name,
                vertex.source,
                live,
                restarted,
                alone,
                self._wake,
                is_watched,
                self._directory,
                is_commanded=is_commanded,
                wishes=ChainMap(*(dict(v.node.wishes()) for v in graph.nodes_of(vertex.source))),
                is_wanted=partial(graph.is_wanted, name),
                is_coming=vertex.is_coming,
            )
            with self._blaming(name):
                commands.resume_settings(node)
                node.open()
                self._opened.append(name)
                if isinstance(node, Source):
                    self._runners[name] = Admission(graph, vertex, self._links, self._report)
                else:
                    self._runners[name] = NodeRunner(vertex, self._links)
        self._report(control.Ready())

    def serve(self, line: Connection, restarted: bool) -> None:
        """The whole life of a host other than the caller's own. Orders come over `line`."""
        try:
            self.open(restarted)
            while True:
                if self.wait([line.fileno()]):
                    order = control.receive(line)
                    if not isinstance(order, control.Admit | control.Drain):
                        return
                    self.obey(order)
                self.work()
        finally:
            self._report(control.Closing())
            self.close()

    def obey(self, order: control.Order) -> None:
        for name, runner in self._runners.items():
            if isinstance(runner, Admission):
                if isinstance(order, control.Drain):
                    runner.drain()
                elif isinstance(order, control.Admit) and order.source == name:
                    runner.admit(order)
        self.busy = True

    def wait(
        self, descriptors: Sequence[int], block: bool = True, paused: Container[str] = ()
    ) -> list[int]:
        """Sleep until there is work or a heartbeat is due. Returns the readable `descriptors`."""
        inbox, alarm = self._links.inbox, self._alarm.fileno()
        polled: list[Any] = [(s, zmq.POLLIN) for s in (*descriptors, alarm, inbox) if s is not None]
        pause_ms = max(0, math.ceil((self._next_beat - time.monotonic()) * 1000))
        # What was paused has work waiting, of which nothing more will tell.
        is_idle = not self.busy and (bool(paused) or not self._was_paused)
        self._was_paused = bool(paused)
        ready = dict(zmq.zmq_poll(polled, pause_ms if block and is_idle else 0))
        if alarm in ready:
            self._alarm.recv(4096)
        if inbox and inbox in ready:
            with self._blaming(self._name):
                self._links.receive()
        return [descriptor for descriptor in descriptors if descriptor in ready]

    def work(self, paused: Container[str] = ()) -> None:
        """Give each node one turn."""
        self.busy, self._send_by = False, min(self._send_by, time.monotonic() + self._burst)
        if self._switchboard:
            self._switchboard.send(self._links)
        for name, runner in list(self._runners.items()):
            began = cpu_seconds()
            try:
                if name not in paused and runner.step():
                    self.busy = True
            except Exception as error:
                self._fail(name, error)
            if not self._burst:
                self._links.flush()
            runner.work.seconds += cpu_seconds() - began
        if time.monotonic() >= self._next_beat:
            self._beat()
        if not self.busy or time.monotonic() >= self._send_by:
            self._links.flush()
            self._send_by = math.inf

    def is_backed_up(self, sink: str) -> bool:
        runner = self._runners.get(sink)
        return not isinstance(runner, NodeRunner) or runner.is_backed_up

    def halt(self, source: str) -> None:
        """Stop working for one source, and close its nodes."""
        self._beat()
        if self._switchboard:
            nodes = [vertex.name for vertex in self._graph.nodes_of(source)]
            self._switchboard.disconnect(nodes, "the stream has ended")
        for name in [n for n in self._opened if self._graph.vertices[n].source == source]:
            self._opened.remove(name)
            self._runners.pop(name, None)
            with self._blaming(name):
                node = self._graph.vertices[name].node
                node.close()
                if report := node.report():
                    self._report(control.Heartbeat({}, {}, {name: report}))

    def close(self) -> None:
        for source in self._graph.sources:
            self.halt(source)
        self._open_services.close()
        self._links.close()
        self._alarm.close()
        self._bell.close()

    def _beat(self) -> None:
        self._next_beat = time.monotonic() + HEARTBEAT_SECONDS
        beat = control.Heartbeat({}, {})
        for name, runner in list(self._runners.items()):
            beat.work[name], runner.work = runner.work, control.Work()
            with self._blaming(name):
                if isinstance(runner, Admission):
                    beat.accounts[name] = runner.account()
                if report := runner.vertex.node.report():
                    beat.reports[name] = report
        self._report(beat)

    def _deliver(self, parcel: Parcel, message: Message | None) -> None:
        if isinstance(parcel, Copy):
            assert message
            for service in self._services:
                service.observe(parcel.sender, message)
        elif isinstance(parcel, Reply):
            if self._switchboard:
                self._switchboard.accept(parcel)
        elif isinstance(parcel, Watch):
            self._links.watch(parcel)
        elif parcel.to not in self._runners:
            return
        elif isinstance(parcel, Request):
            self._links.send(CALLER, commands.answer(self._graph.vertices[parcel.to].node, parcel))
            if time.monotonic() >= self._next_beat:  # a queue of requests is no hang
                self._beat()
        else:
            self._runners[parcel.to].accept(parcel, message)
            self.busy = True

    def _wake(self) -> None:
        with contextlib.suppress(OSError):  # full: already woken; closed: nobody to wake
            self._bell.send(b"!")

    @contextlib.contextmanager
    def _blaming(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._fail(name, error)

    def _fail(self, name: str, error: Exception) -> None:
        self._runners.pop(name, None)
        log.debug("%s", redact("".join(traceback.format_exception(error))))
        lasting = isinstance(error, StreamsegError)
        self._report(control.Failed(name, cause_of(error), lasting))
