"""A process that runs one graph after another, so that videos share its start-up.

A decoder that crashes takes only this process with it. It is a program of its own, since
multiprocessing imports the caller's script again, and starts nothing from a Dask worker.
"""

import atexit
import contextlib
import gc
import logging
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing import Pipe
from multiprocessing.connection import Connection

import msgspec
from setproctitle import setproctitle

from streamseg.base.errors import StreamsegError, cause_of, redact
from streamseg.base.results import Counts
from streamseg.runtime.graph import Graph
from streamseg.runtime.graph_file import Tables
from streamseg.runtime.health import Health
from streamseg.runtime.pool import LAGGING_OPENING_SECONDS
from streamseg.runtime.processes import KEEP_MEMORY, ONE_THREAD
from streamseg.runtime.supervisor import Supervisor

SILENT_SECONDS = LAGGING_OPENING_SECONDS  # no node may take longer over anything
_MOST_VIDEOS = 200  # then a new process, so that no library's leak adds up
_BEAT_SECONDS = 0.25

log = logging.getLogger(__name__)


class Progress(msgspec.Struct, tag=True):
    frames: int = 0
    expected: int | None = None
    counts: Counts | None = None
    error: str | None = None
    has_ended: bool = False


class _Logged(msgspec.Struct, tag=True):
    level: int
    text: str


Watcher = Callable[[Progress], None]  # called often; what it raises ends the run
_decoder = msgspec.msgpack.Decoder(Progress | _Logged)


class _Worker:
    def __init__(self) -> None:
        self._line, theirs = Pipe()
        self.videos = 0
        self.place = _place()
        paths = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        with theirs:  # in its own session, which keeps the terminal's Ctrl-C away
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=KEEP_MEMORY | os.environ | dict.fromkeys(ONE_THREAD, "1") | paths,
                start_new_session=True,
            )

    @property
    def is_usable(self) -> bool:
        is_fresh = self.videos < _MOST_VIDEOS and self.place == _place()
        return is_fresh and self._process.poll() is None

    def run(self, tables: Tables, name: str, watch: Watcher) -> Progress:
        self.videos += 1
        progress, silent = Progress(), 0.0
        try:
            self._line.send_bytes(msgspec.msgpack.encode(tables))
            while not progress.has_ended:
                watch(progress)
                if not self._line.poll(_BEAT_SECONDS):
                    silent += _BEAT_SECONDS  # not by the clock: a pause of our own is no hang
                    if silent > SILENT_SECONDS:
                        raise StreamsegError(f"its process hung for {SILENT_SECONDS:g} s")
                elif isinstance(message := _decoder.decode(self._line.recv_bytes()), _Logged):
                    log.log(message.level, "%s: %s", name, message.text)
                else:
                    progress, silent = message, 0.0
        except (EOFError, OSError):
            code = self._process.wait()
            how = signal.strsignal(-code) if code < 0 else f"status {code}"
            raise StreamsegError(f"its process died ({how})") from None
        return progress

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._line.close()


_idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()


def run_apart(tables: Tables, name: str, watch: Watcher) -> Progress:
    """Run a graph in an idle worker, or else in a new one. Threads may call this at once."""
    worker = _take_idle() or _Worker()
    try:
        progress = worker.run(tables, name, watch)
    except BaseException:
        worker.kill()
        raise
    _idle.put(worker)
    return progress


@atexit.register
def stop_workers() -> None:
    while worker := _take_idle():
        worker.kill()


def _take_idle() -> _Worker | None:
    with contextlib.suppress(queue.Empty):
        while not (worker := _idle.get_nowait()).is_usable:
            worker.kill()
        return worker
    return None


def _place() -> tuple[object, ...]:
    """What a worker inherits, and a graph's relative paths and own nodes depend on."""
    return os.path.realpath("."), *sys.path


class _Sender(logging.Handler):
    def __init__(self, line: Connection) -> None:
        super().__init__()
        self._line, self._sending = line, threading.Lock()

    def send(self, message: Progress | _Logged) -> None:
        with self._sending, contextlib.suppress(OSError):
            self._line.send_bytes(msgspec.msgpack.encode(message))

    def emit(self, record: logging.LogRecord) -> None:
        self.send(_Logged(record.levelno, _sendable(redact(record.getMessage()))))


def _sendable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _progress(health: Health) -> Progress:
    (account,) = health.accounts.values()
    counts = (node.report.counts for node in health.nodes.values())
    return Progress(account.done, account.expected, next(filter(None, counts), None))


def _run(tables: Tables, sender: _Sender) -> Progress:
    supervisor, error, due = None, None, 0.0
    try:
        graph = Graph(tables)
        graph.check()
        with Supervisor(graph) as supervisor:
            while supervisor.step():
                if time.monotonic() > due:
                    sender.send(_progress(supervisor.health))
                    due = time.monotonic() + _BEAT_SECONDS
    except Exception as caught:
        error = _sendable(cause_of(caught))
    progress = _progress(supervisor.health) if supervisor else Progress()
    return msgspec.structs.replace(progress, error=error, has_ended=True)


def _listen(line: Connection, graphs: queue.SimpleQueue[bytes]) -> None:
    """In a thread, so that the caller's death ends this process in mid-video too."""
    with contextlib.suppress(EOFError, OSError):
        while True:
            graphs.put(line.recv_bytes())
    os._exit(0)


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # the caller acts on these
        signal.signal(number, signal.SIG_IGN)
    line, graphs = Connection(int(sys.argv[1])), queue.SimpleQueue[bytes]()
    os.set_inheritable(line.fileno(), False)
    setproctitle("streamseg: worker")
    logging.root.handlers = [sender := _Sender(line)]
    logging.getLogger("streamseg").setLevel(logging.DEBUG)
    threading.Thread(target=_listen, args=(line, graphs), daemon=True).start()
    while True:
        progress = _run(msgspec.msgpack.decode(graphs.get()), sender)
        with contextlib.suppress(OSError, AttributeError):  # what a user's node has printed
            sys.stdout.flush()
        sender.send(progress)
        gc.collect()  # a graph is full of cycles, which hold its arrays
        gc.freeze()  # what is left is the libraries', and need not be searched again


if __name__ == "__main__":
    main()
