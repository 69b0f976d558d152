"""The program that all node processes are forked from.

It imports the nodes and loads their kernels once, so that processes start in milliseconds and
share that memory. It has no threads and no ZeroMQ context when it forks. Being a program of
its own, it never imports the caller's script.
"""

import contextlib
import gc
import logging
import os
import shutil
import signal
import sys
import threading
import time
from multiprocessing import reduction
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

import msgspec
from setproctitle import setproctitle

from streamseg.base.errors import cause_of, redact
from streamseg.runtime import control
from streamseg.runtime.graph import Graph
from streamseg.runtime.host import Host
from streamseg.runtime.processes import LAGGING_NICENESS

_GRACE_SECONDS = 1.5  # for orphaned processes to close their outputs
_POLL_SECONDS = 0.02
_FILE_NICENESS = 4


class _Forwarder(logging.Handler):
    """Sends this process's logs to the supervisor, so that they obey the caller's set-up."""

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self.connection = connection
        self._sending = threading.Lock()
        logging.root.handlers = [self]
        logging.getLogger("streamseg").setLevel(logging.DEBUG)

    def report(self, event: control.Event) -> None:
        with self._sending:
            control.send(self.connection, event)

    def emit(self, record: logging.LogRecord) -> None:
        self.report(control.Logged(record.levelno, redact(record.getMessage())))


class Launcher:
    def __init__(self, requests: Connection, supervisor: int, directory: Path) -> None:
        self._requests, self._supervisor, self._directory = requests, supervisor, directory
        self._children: dict[int, Connection] = {}

    def run(self) -> NoReturn:
        forwarder = _Forwarder(self._requests)
        try:
            graph = self._load()
            forwarder.report(control.Ready())
            while os.getppid() == self._supervisor:
                if self._requests.poll(_POLL_SECONDS if self._children else 0.2):
                    name, restarted = msgspec.msgpack.decode(self._requests.recv_bytes())
                    self._fork(graph, name, restarted, reduction.recv_handle(self._requests))
                self._reap()
        except (EOFError, ConnectionError):
            pass
        except Exception as error:
            forwarder.report(control.Failed("launcher", cause_of(error), lasting=True))
            os._exit(1)
        self._clean_up()

    def _load(self) -> Graph:
        loaded = threading.Event()

        def watch_supervisor() -> None:
            while not loaded.wait(0.1):
                if os.getppid() != self._supervisor:
                    self._clean_up()

        watcher = threading.Thread(target=watch_supervisor, daemon=True)
        watcher.start()
        gc.disable()
        graph = Graph(*msgspec.msgpack.decode(self._requests.recv_bytes()))
        from streamseg.base.kernels import load_kernels

        load_kernels()
        gc.freeze()  # or each child's collector would copy the shared pages by touching them
        gc.enable()
        loaded.set()
        watcher.join()
        return graph

    def _fork(self, graph: Graph, name: str, restarted: bool, descriptor: int) -> None:
        connection = Connection(descriptor)
        if pid := os.fork():
            self._children[pid] = connection
            return
        code = 1
        try:
            for other in (self._requests, *self._children.values()):
                other.close()
            _serve(graph, name, restarted, self._directory, connection)
            code = 0
        except BaseException as error:
            control.send(connection, control.Failed(name, cause_of(error), lasting=False))
        finally:
            with contextlib.suppress(OSError):
                sys.stdout.flush()
            os._exit(code)

    def _reap(self) -> None:
        while self._children and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if connection := self._children.pop(ended[0], None):
                control.send(connection, control.Exited(os.waitstatus_to_exitcode(ended[1])))
                connection.close()

    def _clean_up(self) -> NoReturn:
        """The supervisor is gone. The children have seen that too and are closing."""
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._children and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            self._reap()
        for pid in self._children:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        shutil.rmtree(self._directory, ignore_errors=True)
        os._exit(0)


def _serve(graph: Graph, name: str, restarted: bool, directory: Path, line: Connection) -> None:
    setproctitle(f"streamseg: {name}")
    source = graph.sources[graph.source_of(name)]
    if source.live and graph.branch_of(name):
        os.nice(LAGGING_NICENESS)
    elif not source.live and all(vertex.node is not source for vertex in graph.hosts[name]):
        os.nice(_FILE_NICENESS)  # decoding is serial: when it waits for a turn, a core idles later
    forwarder = _Forwarder(line)
    forwarder.report(control.Started(os.getpid()))
    Host(graph, name, directory, forwarder.report).serve(line, restarted)


def main() -> None:
    # A service manager signals every process at once; only the supervisor should act on it.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    descriptor, supervisor, directory = sys.argv[1:]
    setproctitle("streamseg: launcher")
    Launcher(Connection(int(descriptor)), int(supervisor), Path(directory)).run()


if __name__ == "__main__":
    main()
