"""The supervisor's handles on the launcher and on the processes that it forks."""

import contextlib
import fcntl
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from multiprocessing import Pipe, reduction
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec

from streamseg.runtime.graph import Graph
from streamseg.runtime.node import no_room_in

LAGGING_NICENESS = 10  # or a lagging node's work would make the others drop frames
ONE_THREAD = [f"{pool}_NUM_THREADS" for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA")]
ONE_THREAD += ["VECLIB_MAXIMUM_THREADS", "OPENCV_FOR_THREADS_NUM"]
# Left alone, glibc returns each frame's arrays to the kernel and faults them in again.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
# With many sources, what each keeps adds up.
_KEEP_LESS = {"MALLOC_MMAP_THRESHOLD_": str(600_000), "MALLOC_TRIM_THRESHOLD_": str(3 << 20)}
_LONGEST_BASE = 70  # bytes of a socket's path that the temporary folder may take


class RunDirectory:
    """A private folder for the sockets, and for counters that outlive a process."""

    def __init__(self) -> None:
        base = "any folder"
        try:
            base = tempfile.gettempdir()
            base = base if len(os.fsencode(base)) <= _LONGEST_BASE else "/tmp"
            self.path = Path(tempfile.mkdtemp(prefix="streamseg-", dir=base))
        except OSError as error:
            raise no_room_in(base, error.strerror) from None
        self._lock = os.open(self.path, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_SH)  # systemd-tmpfiles does not age a locked folder

    def remove(self) -> None:
        os.close(self._lock)
        shutil.rmtree(self.path, ignore_errors=True)


@dataclass
class Process:
    """One life of one host."""

    name: str
    line: Connection
    pid: int | None = None
    ready: bool = False
    stopping: bool = False  # it has been told to
    closing: bool = False  # and has begun to
    has_worked: bool = False  # it has finished a frame
    silent: float = 0.0  # seconds since it was last heard
    age: float = 0.0
    cause: str | None = None  # why it is ending, if that is known

    def kill(self) -> None:
        if self.pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


class LauncherProcess:
    def __init__(self, graph: Graph, directory: Path) -> None:
        self.line, theirs = Pipe()
        self.ready = False
        arguments = [str(theirs.fileno()), str(os.getpid()), str(directory)]
        paths = {"PYTHONPATH": os.pathsep.join(path or str(Path.cwd()) for path in sys.path)}
        memory = _KEEP_LESS if graph.is_crowded else KEEP_MEMORY
        with theirs:
            # Its own session keeps the terminal's Ctrl-C away. The graph may hold passwords,
            # so it goes through the socket and not on the command line.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "streamseg.runtime.launcher", *arguments],
                stdout=None if sys.__stdout__ else subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=memory | os.environ | dict.fromkeys(ONE_THREAD, "1") | paths,
                start_new_session=True,
            )
        with contextlib.suppress(OSError):
            self.line.send_bytes(msgspec.msgpack.encode((graph.tables, {}, graph.cores)))

    def fork(self, name: str, restarted: bool) -> Process:
        """If the launcher is dead, the new process reads as one that died at once."""
        ours, theirs = Pipe()
        with theirs, contextlib.suppress(OSError):
            self.line.send_bytes(msgspec.msgpack.encode((name, restarted)))
            reduction.send_handle(self.line, theirs.fileno(), self._process.pid)
        return Process(name, ours)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self.line.close()
