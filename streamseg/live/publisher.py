"""Publishes results to any number of subscribers, and never waits for one."""

import logging
import socket
import time
from pathlib import Path

import zmq

from streamseg.errors import StreamsegError
from streamseg.live import messages
from streamseg.live.endpoints import zmq_endpoint
from streamseg.live.messages import State, Status
from streamseg.results import Result

_QUIET_SECONDS = 0.5  # without a result, before statuses are sent
_STALLED_SECONDS = 1.5
_QUEUE = 32  # messages per subscriber; past that, it misses them

log = logging.getLogger(__name__)


class Publisher:
    def __init__(self, endpoint: str, source: str, live: bool) -> None:
        self._source, self._live = source, live
        self._last_result = time.monotonic()
        endpoint = zmq_endpoint(endpoint)
        self._path = socket_file(endpoint)
        if self._path:
            _refuse_if_taken(self._path)
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.PUB)
        self._socket.sndhwm, self._socket.linger, self._socket.maxmsgsize = _QUEUE, 200, 4096
        self._socket.ipv6 = "[" in endpoint
        try:
            self._socket.bind(endpoint)
        except zmq.ZMQError as error:
            self._context.destroy()
            reason = zmq.strerror(error.errno or 0)
            raise StreamsegError(f"cannot publish on {endpoint}: {reason}") from None

    def write(self, result: Result) -> None:
        data = messages.encode(result)
        if len(data) > messages.LARGEST_MESSAGE:
            log.warning("frame %d is too intricate to publish (%d bytes)", result.index, len(data))
            return
        self._socket.send(data)
        self._last_result = time.monotonic()

    def report(self, state: State) -> None:
        """Say what the source is doing, unless results are saying so already."""
        quiet = time.monotonic() - self._last_result
        if state != "streaming" or quiet > _QUIET_SECONDS:
            state = "stalled" if state == "streaming" and quiet > _STALLED_SECONDS else state
            status = Status(self._source, state, self._live, time.time(), time.monotonic())
            self._socket.send(messages.encode(status))

    def close(self) -> None:
        self.report("ended")
        self._context.destroy()
        if self._path:
            self._path.unlink(missing_ok=True)


def socket_file(endpoint: str) -> Path | None:
    in_files = endpoint.startswith("ipc://") and not endpoint.startswith("ipc://@")
    return Path(endpoint.removeprefix("ipc://")) if in_files else None


def _refuse_if_taken(path: Path) -> None:
    """ZeroMQ deletes whatever is at the path, be it a document or another run's socket."""
    with socket.socket(socket.AF_UNIX) as probe:
        if path.exists() and (not path.is_socket() or probe.connect_ex(str(path)) == 0):
            raise StreamsegError(f"cannot publish on ipc://{path}: the path is in use")
