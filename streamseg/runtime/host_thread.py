"""A host in a thread of the caller, for a lagging node that was given a Python object.

It has a process's sockets and obeys the same orders, so the pool treats it as one.
"""

import atexit
import os
import sys
import threading
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

from streamseg.base.errors import cause_of
from streamseg.runtime import control
from streamseg.runtime.graph import Graph
from streamseg.runtime.host import Host
from streamseg.runtime.processes import LAGGING_NICENESS, Process

_EXIT_SECONDS = 2.0


class HostThread(Process):
    def kill(self) -> None:
        """Impossible. It ends when it finds its line closed."""


def start_thread(graph: Graph, name: str, directory: Path, restarted: bool) -> HostThread:
    ours, theirs = Pipe()
    arguments = graph, name, directory, restarted, theirs
    threading.Thread(target=_serve, args=arguments, name=f"streamseg: {name}", daemon=True).start()
    return HostThread(name, ours, os.getpid())


def _serve(graph: Graph, name: str, directory: Path, restarted: bool, line: Connection) -> None:
    report = partial(control.send, line)
    # Native code may abort if the interpreter exits under it, so a short answer may finish.
    linger = partial(threading.current_thread().join, _EXIT_SECONDS)
    atexit.register(linger)
    try:
        if sys.platform == "linux":  # elsewhere the niceness is the whole process's
            os.nice(LAGGING_NICENESS)
        Host(graph, name, directory, report).serve(line, restarted)
    except BaseException as error:
        report(control.Failed(name, cause_of(error), lasting=False))
    finally:
        line.close()
        atexit.unregister(linger)
