"""Keeps a run's processes: forks them, listens to them, kills those that hang, and stops them."""

import math
import signal
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import wait
from pathlib import Path

from streamseg.runtime import control
from streamseg.runtime.graph import Graph
from streamseg.runtime.host_thread import HostThread, start_thread
from streamseg.runtime.processes import LauncherProcess, Process

LIVE_SECONDS = 5.0
FILE_SECONDS = 120.0
OPENING_SECONDS = 60.0  # a node may load a model
LAGGING_SECONDS = 180.0  # for one frame, unless its placement says otherwise
LAGGING_OPENING_SECONDS = 1800.0  # it may download a large model
_ANSWERING_SECONDS = 0.5  # for a lagging node to heed Stop; nobody needs its answer then
_FORKING_SECONDS = 2.0
_CLOSING_SECONDS = 2.0
_COMPLETING_SECONDS = 10.0  # for a sink to complete its outputs
_LONGEST_TICK = 0.5  # a pause of the supervisor's own is held against nobody


@dataclass
class Pool:
    """What a failure means for the run is for the supervisor to say, in the three callbacks."""

    graph: Graph
    on_event: Callable[[control.Event | control.Order], None]
    on_failure: Callable[[str, str, bool], None]  # the host, the cause, and whether it is lasting
    on_death: Callable[[Process, str | None], None]  # and how, unless it ended cleanly
    due: dict[str, float]  # when to fork each host
    processes: dict[str, Process] = field(default_factory=dict)
    _forked: set[str] = field(default_factory=set)
    _launcher: LauncherProcess | None = None
    _watched_at: float = field(default_factory=time.monotonic)

    def fork_due(self, directory: Path) -> None:
        if self.due.keys() - self.graph.threads and not self._launcher:
            self._launcher = LauncherProcess(self.graph, directory)
        for name in [name for name, when in self.due.items() if when <= time.monotonic()]:
            restarted = name in self._forked
            if name in self.graph.threads:
                self.processes[name] = start_thread(self.graph, name, directory, restarted)
            elif self._launcher and self._launcher.ready:
                self.processes[name] = self._launcher.fork(name, restarted)
            else:
                continue
            del self.due[name]
            self._forked.add(name)

    def are_ready(self, hosts: Iterable[str]) -> bool:
        return all(p and p.ready and not p.cause for p in map(self.processes.get, hosts))

    def listeners(self) -> dict[int, Callable[[], None]]:
        """What to call when each descriptor is readable."""
        launcher = {self._launcher.line.fileno(): self._hear_launcher} if self._launcher else {}
        return launcher | {p.line.fileno(): partial(self._hear, p) for p in self.processes.values()}

    def watch(self, draining: bool) -> None:
        previous, self._watched_at = self._watched_at, time.monotonic()
        elapsed = min(self._watched_at - previous, _LONGEST_TICK)
        for process in list(self.processes.values()):
            process.silent += elapsed
            process.age += elapsed
            limit = self._silence_allowed(process, draining)
            if process.silent <= limit:
                continue
            process.cause = process.cause or f"{process.name} hung for {limit:g} s"
            is_thread = isinstance(process, HostThread)  # which cannot be killed, only left behind
            if not process.stopping and (is_thread or self._is_opening_a_model(process)):
                self.on_failure(process.name, process.cause, True)
            process.kill()
            if is_thread:
                self._remove(process, "hung")
            elif not process.pid or process.silent > limit + 1:  # nobody forked it, or reaped it
                self._drop_launcher()
                self._remove(process, "was killed")

    def stop(self, hosts: Iterable[str]) -> None:
        for name in hosts:
            self.due.pop(name, None)
            if (process := self.processes.get(name)) and not process.stopping:
                process.stopping, process.silent = True, 0.0
                control.send(process.line, control.Stop())

    def join(self) -> None:
        """Wait for the processes, which have all been told to stop."""
        while self.processes:
            lines = {process.line: process for process in self.processes.values()}
            for line in wait(list(lines), timeout=0.1):
                self._hear(lines[line])  # type: ignore[index]
            self.watch(draining=True)

    def kill(self) -> None:
        for process in self.processes.values():
            process.kill()
        self._drop_launcher()

    def _silence_allowed(self, process: Process, draining: bool) -> float:
        """How long a process may be silent before it counts as hung."""
        vertices = self.graph.hosts[process.name]
        branch = vertices[0].branch
        has_sink = any(v.is_sink and not (v.branch and v.node.outputs) for v in vertices)
        if not process.pid:
            return _FORKING_SECONDS
        if self._is_at_unneeded_work(process):
            return _CLOSING_SECONDS if has_sink and process.ready else _ANSWERING_SECONDS
        if process.stopping:
            return _COMPLETING_SECONDS if has_sink else _CLOSING_SECONDS
        if not process.ready:
            return LAGGING_OPENING_SECONDS if branch else OPENING_SECONDS
        if branch:
            usual = self.graph.vertices[branch].placement.hang_seconds or LAGGING_SECONDS
            return sum(vertex.placement.hang_seconds or usual for vertex in vertices)
        if draining or self.graph.sources[vertices[0].source].live:
            return LIVE_SECONDS
        # With a file, the ends of the graph may wait on a pipe for as long as its owner likes.
        at_an_end = has_sink or any(vertex.name == vertex.source for vertex in vertices)
        return math.inf if at_an_end else FILE_SECONDS

    def _is_at_unneeded_work(self, process: Process) -> bool:
        """Whether it lags, and has yet to hear that it is to stop."""
        lags = bool(self.graph.hosts[process.name][0].branch)
        return lags and process.stopping and not process.closing

    def _is_opening_a_model(self, process: Process) -> bool:
        """If that fails, the run is not to go on for minutes more without its answers."""
        return (
            bool(process.pid) and not process.ready and self.graph.hosts[process.name][0].is_heard
        )

    def _hear_launcher(self) -> None:
        assert self._launcher
        event = control.receive(self._launcher.line)
        if isinstance(event, control.Ready):
            self._launcher.ready = True
        elif isinstance(event, control.Logged):
            self.on_event(event)
        elif self._launcher.ready and event is None:
            self._drop_launcher()
        else:
            cause = event.cause if isinstance(event, control.Failed) else "the launcher died"
            self._drop_launcher()
            for name in [name for name in self.due if name not in self.graph.threads]:
                self.on_failure(name, f"cannot start the nodes: {cause}", True)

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
            if self.graph.branch_of(process.name):  # a long opening must not hide a crash loop
                process.age = 0.0
        elif isinstance(event, control.Closing):
            process.closing = True
        elif isinstance(event, control.Failed):
            cause = f"{event.node} failed: {event.cause}"
            if event.lasting or not self._is_at_unneeded_work(process):
                lasting = event.lasting or self._is_opening_a_model(process)
                self.on_failure(process.name, cause, lasting)
            process.cause = process.cause or cause
            self.stop([process.name])
        elif isinstance(event, control.Exited) or event is None:
            self._remove(process, _ending(event))
        else:
            if isinstance(event, control.Heartbeat) and not process.has_worked:
                process.has_worked = any(work.frames for work in event.work.values())
            self.on_event(event)

    def _remove(self, process: Process, ending: str | None) -> None:
        del self.processes[process.name]
        process.line.close()
        self.on_death(process, ending)


def _ending(event: control.Exited | None) -> str | None:
    """How a process ended, unless it did so cleanly or nobody knows."""
    if event is None or event.code == 0:
        return None
    if event.code < 0:
        return f"was killed by signal {-event.code} ({signal.strsignal(-event.code)})"
    return f"exited with status {event.code}"
