"""Decides a run's course: when each source starts and ends, and which failures to recover from."""

import logging
import math
import os
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Container
from contextlib import AbstractContextManager, ExitStack, nullcontext

from streamseg.base.errors import StreamsegError
from streamseg.runtime import control
from streamseg.runtime.graph import CALLER, Graph
from streamseg.runtime.health import Health
from streamseg.runtime.host import Host
from streamseg.runtime.pool import Pool
from streamseg.runtime.processes import Process, RunDirectory
from streamseg.runtime.switchboard import Switchboard

CRASH_LOOP = 5  # failures in a row, each soon after its start
_SOON_SECONDS = 15.0
_DRAIN_SECONDS = 3.0  # for the frames of a file that wait for a lagging node
_ABANDON_SECONDS = 2.0  # for another thread to finish its step

log = logging.getLogger(__name__)


class Supervisor:
    """A context manager; call `step` until it returns False. A failure is raised on leaving.

    Each source and its nodes end on their own, so that one camera's failure spares the others.
    So does each loose branch, whose failure spares its source unless a node listens to it.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph, self.health = graph, Health(graph)
        self.switchboard = Switchboard(graph, self.health)
        self._running = set(graph.sources)
        # Each source, or loose branch of one, that waits for all its nodes to be ready.
        self._waiting = {(source, "") for source in graph.sources}
        self._given_up: set[str] = set()  # loose branches
        due = {name: 0.0 for name in graph.hosts if name != CALLER}
        self._pool = Pool(graph, self._note, self._on_failure, self._on_death, due)
        self._strikes: Counter[str] = Counter()
        self._local_events: deque[control.Event] = deque()
        self._directory: RunDirectory | None = None
        self._drain_asked = self._draining = False
        self._drain_by = math.inf
        self._limit_threads: Callable[[], AbstractContextManager[None]] = nullcontext
        self._held = ExitStack()  # all that the run must give back
        self._turn = threading.RLock()
        self._owner: int | None = None  # the process that is running it

    def __enter__(self) -> "Supervisor":
        if self.works_here:  # imported late, since a caller that only supervises needs neither
            from streamseg.base.kernels import load_kernels
            from streamseg.runtime.threads import OneThread

            load_kernels()
            self._limit_threads = OneThread().limit
        with ExitStack() as held:
            for vertex in self.graph:
                held.enter_context(vertex.node.claim())
            if self._pool.due:
                self._directory = RunDirectory()
                held.callback(self._directory.remove)
            path = self._directory.path if self._directory else None
            self._host = Host(self.graph, CALLER, path, self._local_events.append, self.switchboard)
            held.callback(self._shut_down)
            self._host.open(restarted=False)
            self._held, self._owner = held.pop_all(), os.getpid()
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        if self._owner != os.getpid():  # abandoned, or a copy in a fork of the caller
            return
        with self._turn:
            self._owner = None
            self._held.close()
        if self.health.errors and error is None:
            raise StreamsegError("; ".join(self.health.errors.values()))

    def abandon(self) -> None:
        """End a run that its caller has left open, and complete its outputs. From any thread."""
        self.drain()
        if self._owner != os.getpid() or not self._turn.acquire(timeout=_ABANDON_SECONDS):
            return
        try:
            while not self._pool.processes and self.step(block=False) and self.busy:
                pass
            self.__exit__(None, None, None)
        except StreamsegError as error:
            log.error("%s", error)
        finally:
            self._turn.release()

    def drain(self) -> None:
        """Finish the frames under way and end. Safe in a signal handler or another thread."""
        self._drain_asked = True

    @property
    def works_here(self) -> bool:
        """Whether all nodes but those of loose branches run in this process."""
        return not any(self._hosts_of(source, "") for source in self.graph.sources)

    @property
    def has_ended(self) -> bool:
        return not self._running

    @property
    def busy(self) -> bool:
        """Whether the nodes in this process have more to do right now."""
        return self._host.busy or bool(self._local_events)

    def is_backed_up(self, sink: str) -> bool:
        """Whether nothing more can reach this sink, of this process, before it takes a turn."""
        return self.has_ended or self._host.is_backed_up(sink)

    def step(self, block: bool = True, paused: Container[str] = ()) -> bool:
        """Wait up to a heartbeat for something to do, and do it, except in `paused` nodes here."""
        with self._turn:
            self._hear_local()
            if self._directory:
                self._pool.fork_due(self._directory.path)
            self._admit_ready()
            if self._drain_asked and not self._draining:
                self._begin_drain()
            if time.monotonic() > self._drain_by:
                for source in filter(self.graph.awaited_branches, list(self._running)):
                    self._end(source, None)
            if not self._running:
                return False
            listeners = self._pool.listeners()
            for descriptor in self._host.wait(list(listeners), block, paused):
                listeners[descriptor]()
            with self._limit_threads():
                self._host.work(paused)
            self._pool.watch(self._draining)
            return True

    def _admit_ready(self) -> None:
        """The handshake: a source starts once all its nodes have opened, and then its branches."""
        for source, branch in list(self._waiting):
            if branch and (branch in self._given_up or (source, "") in self._waiting):
                continue
            if self._pool.are_ready(self._hosts_of(source, branch)):
                self._waiting.remove((source, branch))
                self._order(source, control.Admit(source, self.health.run, branch))
                self.health.began = self.health.began or time.monotonic()
                if not branch:
                    self._waiting.update((source, b) for b in self.graph.loose_branches(source))

    def _begin_drain(self) -> None:
        self._draining, self._drain_by = True, time.monotonic() + _DRAIN_SECONDS
        for source in list(self._running):
            if (source, "") in self._waiting:
                self._end(source, None)
            else:
                self._order(source, control.Drain())

    def _order(self, source: str, order: control.Order) -> None:
        host = self.graph.vertices[source].hosts[0]
        if host == CALLER:
            self._host.obey(order)
        elif host in self._pool.processes:
            control.send(self._pool.processes[host].line, order)

    def _hear_local(self) -> None:
        while self._local_events:
            event = self._local_events.popleft()
            if isinstance(event, control.Failed):
                vertex = self.graph.vertices.get(event.node)
                for source in [vertex.source] if vertex else list(self._running):
                    self._end(source, f"{event.node} failed: {event.cause}")
            else:
                self._note(event)

    def _note(self, event: control.Event | control.Order) -> None:
        if isinstance(event, control.Heartbeat):
            self.health.record(event)
        elif isinstance(event, control.Logged):
            log.log(event.level, "%s", event.text)
        elif isinstance(event, control.Finished):
            named = len(self.graph.sources) > 1 and event.error
            self._end(event.source, f"{event.source}: {event.error}" if named else event.error)

    def _on_death(self, process: Process, ending: str | None) -> None:
        """A process is gone. A file cannot go on without its frames; a live source can."""
        name, source = process.name, self.graph.source_of(process.name)
        cause = process.cause or f"{name} {ending or 'exited'}"
        branch = self.graph.branch_of(name)
        if source not in self._running or branch in self._given_up:
            sinks = [vertex for vertex in self.graph.hosts[name] if vertex.is_sink]
            if ending and any(not v.branch or (v.is_awaited and process.closing) for v in sinks):
                self._end(source, cause)  # its outputs may not be whole
            return
        if branch and self._draining:  # its answer is no longer needed
            return
        is_soon = process.age < _SOON_SECONDS or (branch and not process.has_worked)
        self._strikes[name] = self._strikes[name] + 1 if is_soon else 1
        if not (branch or self.graph.sources[source].live) or self._draining:
            self._give_up(name, cause)
        elif self._strikes[name] >= CRASH_LOOP:
            self._give_up(name, f"crash loop, {CRASH_LOOP} times in a row: {cause}")
        else:
            log.warning("%s; restarting it", cause)
            self._pool.due[name] = time.monotonic() + 0.1 * (2 ** (self._strikes[name] - 1) - 1)
            self._waiting.add((source, branch))
            for vertex in self.graph.hosts[name]:
                self.health.nodes[vertex.name].restarts += 1

    def _on_failure(self, host: str, cause: str, lasting: bool) -> None:
        if lasting or self.graph.source_of(host) not in self._running:
            self._give_up(host, cause)

    def _give_up(self, host: str, cause: str) -> None:
        """End what cannot go on without this process: a branch that only observes, or a source."""
        source, branch = self.graph.source_of(host), self.graph.branch_of(host)
        if not branch or self.graph.vertices[branch].is_heard:
            self._end(source, cause)
        elif branch not in self._given_up:
            self._given_up.add(branch)
            log.error("%s; the run goes on without %s", cause, branch)
            self.switchboard.disconnect([v.name for v in self.graph if v.branch == branch], cause)
            self._pool.stop(self._hosts_of(source, branch))

    def _end(self, source: str, error: str | None) -> None:
        if error:
            self.health.errors.setdefault(source, error)
        if source not in self._running:
            return
        self._running.remove(source)
        self._waiting.discard((source, ""))
        if error and self._running:
            log.error("%s; the other sources go on", error)
        self._host.halt(source)
        for branch in ("", *self.graph.loose_branches(source)):
            self._pool.stop(self._hosts_of(source, branch))

    def _shut_down(self) -> None:
        try:
            for source in list(self._running):
                self._end(source, None)
            self._pool.join()
        finally:
            self._pool.kill()
            self._host.close()
        self._hear_local()
        self.health.close_accounts()

    def _hosts_of(self, source: str, branch: str) -> list[str]:
        return [
            name
            for name, (vertex, *_) in self.graph.hosts.items()
            if name != CALLER and (vertex.source, vertex.loose_branch) == (source, branch)
        ]
