"""Publishes results to any number of subscribers, and never waits for one."""

import logging
import time

import zmq

from streamseg.base.results import Result
from streamseg.net import published
from streamseg.net.binding import BoundSocket
from streamseg.net.published import State, Status
from streamseg.outputs.writer import Target, Writer

_QUIET_SECONDS = 0.5  # without a result, before statuses are sent
_STALLED_SECONDS = 1.5
_JOIN_SECONDS = 0.4  # a waiting ZeroMQ peer tries to connect every 0.1 to 0.2 s
_QUEUE = 32  # messages per subscriber; past that, it misses them

log = logging.getLogger(__name__)


class Publisher(Writer):
    def __init__(self, target: Target) -> None:
        self._source, self._live = target.source, target.live
        self._run = ""
        self._last_result = time.monotonic()
        self._bound = BoundSocket(zmq.PUB, target.value, "publish", sndhwm=_QUEUE, maxmsgsize=4096)
        self._joined_by = time.monotonic() + _JOIN_SECONDS

    def write(self, result: Result, picture: object) -> None:
        self._run = result.run
        data = published.encode(result)
        if len(data) > published.LARGEST_MESSAGE:
            log.warning("frame %d is too intricate to publish (%d bytes)", result.index, len(data))
            return
        self._bound.socket.send(data)
        self._last_result = time.monotonic()

    def notice(self, state: State) -> None:
        """Say what the source is doing, unless results are saying so already."""
        quiet = time.monotonic() - self._last_result
        if state != "streaming" or quiet > _QUIET_SECONDS:
            state = "stalled" if state == "streaming" and quiet > _STALLED_SECONDS else state
            times = time.time(), time.monotonic()
            status = Status(self._source, state, self._live, *times, run=self._run)
            self._bound.socket.send(published.encode(status))

    def close(self) -> None:
        # A short file can be over before a waiting subscriber is in, which would then wait forever.
        time.sleep(max(0.0, self._joined_by - time.monotonic()))
        self.notice("ended")
        self._bound.close()
