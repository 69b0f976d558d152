"""Starts a graph's processes, watches them, restarts those of live sources, and stops them all."""

import logging
import os
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from multiprocessing.connection import wait

from streamseg.base.errors import StreamsegError
from streamseg.runtime import control
from streamseg.runtime.graph import CALLER, Graph
from streamseg.runtime.health import Health
from streamseg.runtime.host import Host
from streamseg.runtime.processes import LauncherProcess, Process, RunDirectory
from streamseg.runtime.switchboard import Switchboard
from streamseg.runtime.watchdog import Watchdog

CRASH_LOOP = 5  # failures in a row, each soon after its start
_SOON_SECONDS = 15.0
_ABANDON_SECONDS = 2.0  # for another thread to finish its step

log = logging.getLogger(__name__)


class Supervisor:
    """A context manager; call `step` until it returns False. A failure is raised on leaving.

    Each source and its nodes end on their own, so that one camera's failure spares the others.
    So does each lagging branch, whose failure spares its source.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph, self.health = graph, Health(graph)
        self.switchboard = Switchboard(graph, self.health)
        self._running = set(graph.sources)
        self._waiting = set(graph.sources)  # for all their nodes to be ready
        self._waiting_branches: set[str] = set()  # likewise
        self._given_up: set[str] = set()  # lagging branches
        self._errors: dict[str, str] = {}
        self._processes: dict[str, Process] = {}
        self._due = {name: 0.0 for name in graph.hosts if name != CALLER}  # when to fork each
        self._strikes: Counter[str] = Counter()
        self._local_events: deque[control.Event] = deque()
        self._launcher: LauncherProcess | None = None
        self._directory: RunDirectory | None = None
        self._drain_asked = self._draining = False
        self._watchdog = Watchdog(graph)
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
            if self._due:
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
        if self._errors and error is None:
            raise StreamsegError("; ".join(self._errors.values()))

    def abandon(self) -> None:
        """End a run that its caller has left open, and complete its outputs. From any thread."""
        self.drain()
        if self._owner != os.getpid() or not self._turn.acquire(timeout=_ABANDON_SECONDS):
            return
        try:
            while not self._processes and self.step(block=False) and self.busy:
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
        """Whether all nodes but lagging ones run in this process."""
        return not any(self._hosts_of(source, "") for source in self.graph.sources)

    @property
    def has_ended(self) -> bool:
        return not self._running

    @property
    def busy(self) -> bool:
        """Whether the nodes in this process have more to do right now."""
        return self._host.busy or bool(self._local_events)

    def step(self, block: bool = True) -> bool:
        """Wait up to a heartbeat for something to do, and do it."""
        with self._turn:
            return self._step(block)

    def _step(self, block: bool) -> bool:
        self._hear_local()
        self._fork_due()
        self._admit_ready()
        if self._drain_asked and not self._draining:
            self._begin_drain()
        if not self._running:
            return False
        lines = {process.line.fileno(): process for process in self._processes.values()}
        launcher = [self._launcher.line.fileno()] if self._launcher else []
        for descriptor in self._host.wait([*launcher, *lines], block):
            if descriptor in lines:
                self._hear(lines[descriptor])
            else:
                self._hear_launcher()
        with self._limit_threads():
            self._host.work()
        self._watch()
        return True

    def _fork_due(self) -> None:
        if self._due and self._directory and not self._launcher:
            self._launcher = LauncherProcess(self.graph.tables, self._directory.path)
        if self._launcher and self._launcher.ready:
            for name in [name for name, when in self._due.items() if when <= time.monotonic()]:
                del self._due[name]
                self._processes[name] = self._launcher.fork(name, name in self._strikes)

    def _admit_ready(self) -> None:
        """The handshake: a source starts only once every one of its nodes has opened."""
        for source in list(self._waiting):
            if self._is_ready(source, ""):
                self._waiting.remove(source)
                self._order(source, control.Admit(source))
                self.health.began = self.health.began or time.monotonic()
                self._waiting_branches.update(self.graph.branches(source))
        for branch in self._waiting_branches - self._given_up:
            source = self.graph.vertices[branch].source
            if source not in self._waiting and self._is_ready(source, branch):
                self._waiting_branches.remove(branch)
                self._order(source, control.Admit(source, branch))

    def _is_ready(self, source: str, branch: str) -> bool:
        processes = [self._processes.get(name) for name in self._hosts_of(source, branch)]
        return all(process and process.ready and not process.cause for process in processes)

    def _begin_drain(self) -> None:
        self._draining = True
        for source in list(self._running):
            if source in self._waiting:
                self._end(source, None)
            else:
                self._order(source, control.Drain())

    def _order(self, source: str, order: control.Order) -> None:
        host = self.graph.vertices[source].hosts[0]
        if host == CALLER:
            self._host.obey(order)
        elif host in self._processes:
            control.send(self._processes[host].line, order)

    def _hear_local(self) -> None:
        while self._local_events:
            event = self._local_events.popleft()
            if isinstance(event, control.Failed):
                vertex = self.graph.vertices.get(event.node)
                for source in [vertex.source] if vertex else list(self._running):
                    self._end(source, f"{event.node} failed: {event.cause}")
            else:
                self._note(event)

    def _hear_launcher(self) -> None:
        assert self._launcher
        event = control.receive(self._launcher.line)
        if isinstance(event, control.Ready):
            self._launcher.ready = True
        elif isinstance(event, control.Logged):
            self._note(event)
        elif self._launcher.ready and event is None:
            self._drop_launcher()
        else:
            cause = event.cause if isinstance(event, control.Failed) else "the launcher died"
            self._drop_launcher()
            for name in list(self._due):
                self._give_up(name, f"cannot start the nodes: {cause}")

    def _drop_launcher(self) -> None:
        """Its children live on. Another is started when one of them needs replacing."""
        if self._launcher:
            self._launcher.kill()
            self._launcher = None

    def _hear(self, process: Process) -> None:
        event = control.receive(process.line)
        if not process.stopping:
            process.silent = 0.0
        if isinstance(event, control.Started):
            process.pid = event.pid
        elif isinstance(event, control.Ready):
            process.ready = True
        elif isinstance(event, control.Failed):
            source, cause = (
                self.graph.source_of(process.name),
                f"{event.node} failed: {event.cause}",
            )
            if event.lasting or source not in self._running:
                self._give_up(process.name, cause)
            process.cause = process.cause or cause
            self._stop(process)
        elif isinstance(event, control.Exited) or event is None:
            self._bury(process, _ending(event))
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

    def _bury(self, process: Process, ending: str | None) -> None:
        """A process is gone. A file cannot go on without its frames; a live source can."""
        name, source = process.name, self.graph.source_of(process.name)
        del self._processes[name]
        process.line.close()
        cause = process.cause or f"{name} {ending or 'exited'}"
        branch = self.graph.branch_of(name)
        if source not in self._running or branch in self._given_up:
            if ending and not branch and any(v.is_sink for v in self.graph.hosts[name]):
                self._end(source, cause)  # its outputs may not be whole
            return
        self._strikes[name] = self._strikes[name] + 1 if process.age < _SOON_SECONDS else 1
        if not (branch or self.graph.sources[source].live) or self._draining:
            self._give_up(name, cause)
        elif self._strikes[name] >= CRASH_LOOP:
            self._give_up(name, f"crash loop, {CRASH_LOOP} times in a row: {cause}")
        else:
            log.warning("%s; restarting it", cause)
            self._due[name] = time.monotonic() + 0.1 * (2 ** (self._strikes[name] - 1) - 1)
            (self._waiting_branches if branch else self._waiting).add(branch or source)
            for vertex in self.graph.hosts[name]:
                self.health.nodes[vertex.name].restarts += 1

    def _watch(self) -> None:
        elapsed = self._watchdog.tick()
        for process in list(self._processes.values()):
            process.silent += elapsed
            process.age += elapsed
            limit = self._watchdog.limit(process, self._draining)
            if process.silent <= limit:
                continue
            process.cause = process.cause or f"{process.name} hung for {limit:g} s"
            process.kill()
            if not process.pid or process.silent > limit + 1:  # nobody forked it, or reaped it
                self._drop_launcher()
                self._bury(process, "was killed")

    def _give_up(self, host: str, cause: str) -> None:
        """End what cannot go on without this process: its lagging branch, or else its source."""
        source, branch = self.graph.source_of(host), self.graph.branch_of(host)
        if not branch:
            self._end(source, cause)
        elif branch not in self._given_up:
            self._given_up.add(branch)
            log.error("%s; the run goes on without %s", cause, branch)
            self.switchboard.disconnect([v.name for v in self.graph if v.branch == branch], cause)
            self._stop_all(self._hosts_of(source, branch))

    def _end(self, source: str, error: str | None) -> None:
        if error:
            self._errors.setdefault(source, error)
        if source not in self._running:
            return
        self._running.remove(source)
        self._waiting.discard(source)
        if error and self._running:
            log.error("%s; the other sources go on", error)
        self._host.halt(source)
        for branch in ("", *self.graph.branches(source)):
            self._stop_all(self._hosts_of(source, branch))

    def _stop_all(self, hosts: list[str]) -> None:
        for name in hosts:
            self._due.pop(name, None)
            if name in self._processes:
                self._stop(self._processes[name])

    def _stop(self, process: Process) -> None:
        if not process.stopping:
            process.stopping, process.silent = True, 0.0
            control.send(process.line, control.Stop())

    def _shut_down(self) -> None:
        try:
            for source in list(self._running):
                self._end(source, None)
            while self._processes:
                lines = {process.line: process for process in self._processes.values()}
                for line in wait(list(lines), timeout=0.1):
                    self._hear(lines[line])  # type: ignore[index]
                self._watch()
        finally:
            for process in self._processes.values():
                process.kill()
            self._host.close()
            self._drop_launcher()
        self._hear_local()
        self.health.close_accounts()

    def _hosts_of(self, source: str, branch: str) -> list[str]:
        return [
            name
            for name, (vertex, *_) in self.graph.hosts.items()
            if name != CALLER and (vertex.source, vertex.branch) == (source, branch)
        ]


def _ending(event: control.Exited | None) -> str | None:
    """How a process ended, unless it did so cleanly or nobody knows."""
    if event is None or event.code == 0:
        return None
    if event.code < 0:
        return f"was killed by signal {-event.code} ({signal.strsignal(-event.code)})"
    return f"exited with status {event.code}"
