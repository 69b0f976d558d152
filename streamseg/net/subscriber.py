"""Receives what `--publish` sends."""

import logging
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Literal, overload

import msgspec
import zmq

from streamseg.base.errors import StreamsegError
from streamseg.base.results import Result
from streamseg.net import published
from streamseg.net.endpoints import zmq_endpoint
from streamseg.net.mailbox import Mailbox
from streamseg.net.published import Status

SILENT_SECONDS = 2.0
_SAME_CLOCK_SECONDS = 0.05

log = logging.getLogger(__name__)


@overload
def subscribe(
    endpoint: str | int, *, status: Literal[False] = False, timeout: float | None = None
) -> Generator[Result, None, None]: ...
@overload
def subscribe(
    endpoint: str | int, *, status: Literal[True], timeout: float | None = None
) -> Generator[Result | Status, None, None]: ...
def subscribe(
    endpoint: str | int, *, status: bool = False, timeout: float | None = None
) -> Generator[Result | Status, None, None]:
    """Yield the newest results of a running pipeline. A slow loop skips the older ones.

    With `status`, a Status says why none are coming. After `timeout` seconds without a result,
    TimeoutError is raised. The loop ends with a file; for a camera it waits for the next run.
    """
    subscription = _Subscription(zmq_endpoint(str(endpoint)), status, timeout)
    return subscription.mailbox.filled_by(subscription.listen)


class _Subscription:
    def __init__(self, endpoint: str, with_status: bool, timeout: float | None) -> None:
        self._endpoint, self._with_status, self._timeout = endpoint, with_status, timeout
        self.mailbox = Mailbox()
        self._latest = Status("", "silent", True, 0.0, 0.0)
        self._has_refused = False

    def listen(self) -> None:
        last_result = time.monotonic()
        with closing(self._batches()) as batches:
            for batch in batches:
                self.mailbox.put(m for m in batch if self._with_status or isinstance(m, Result))
                for message in batch:
                    if isinstance(message, Result):
                        last_result = time.monotonic()
                        self._latest = Status(
                            message.source, "streaming", True, 0.0, 0.0, run=message.run
                        )
                    else:
                        self._latest = message
                if self._latest.state == "ended" and not self._latest.live:
                    return
                if self._timeout is not None and time.monotonic() - last_result > self._timeout:
                    raise TimeoutError(
                        f"no result from {self._endpoint} for {self._timeout:g} s "
                        f"(state: {self._latest.state})"
                    )

    def _batches(self) -> Generator[list[Result | Status], None, None]:
        """All that has arrived, ten or more times a second.

        CONFLATE would do this, but it aborts the process on a message of several parts.
        """
        with zmq.Context() as context:
            while not self.mailbox.abandoned.is_set():
                # A fresh socket after each silence: ZeroMQ never reconnects to a peer that
                # sent an oversized message, nor notices one that lost power.
                with self._connect(context) as socket:
                    heard = time.monotonic()
                    while time.monotonic() - heard < SILENT_SECONDS:
                        if self.mailbox.abandoned.is_set():
                            return
                        batch = list(self._drain(socket)) if socket.poll(100) else []
                        heard = time.monotonic() if batch else heard
                        yield batch
                times = time.time(), time.monotonic()
                yield [Status(self._latest.source, "silent", True, *times, run=self._latest.run)]

    def _connect(self, context: zmq.Context) -> zmq.Socket:
        socket = context.socket(zmq.SUB)
        socket.linger, socket.rcvhwm, socket.maxmsgsize = 0, 64, published.LARGEST_MESSAGE
        socket.ipv6 = "[" in self._endpoint
        socket.subscribe(b"")
        try:
            socket.connect(self._endpoint)
        except zmq.ZMQError as error:
            socket.close()
            raise StreamsegError(f"cannot subscribe to {self._endpoint}: {error}") from None
        return socket

    def _drain(self, socket: zmq.Socket) -> Iterator[Result | Status]:
        for _ in range(256):
            if not socket.poll(0):
                return
            parts = socket.recv_multipart()
            try:
                if len(parts) > 1:
                    raise ValueError("it has several parts")
                yield _on_our_clock(published.decode(parts[0]))
            except ValueError as error:
                level = logging.DEBUG if self._has_refused else logging.WARNING
                log.log(level, "refused a message from %s: %s", self._endpoint, error)
                self._has_refused = True


def _on_our_clock(message: Result | Status) -> Result | Status:
    """Another machine's monotonic time means nothing here, so go by way of the wall clock."""
    ours = time.monotonic() - (time.time() - message.wall_time)
    if abs(ours - message.monotonic_time) < _SAME_CLOCK_SECONDS:
        return message
    return msgspec.structs.replace(message, monotonic_time=ours)
