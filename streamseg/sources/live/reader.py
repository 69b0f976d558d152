"""A thread that always decodes, keeps only the newest frame, and reconnects."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import Literal

from streamseg.base.damage import Damaged
from streamseg.base.errors import StreamsegError
from streamseg.runtime.node import Capture, Context, Gap
from streamseg.sources.clock import Clock
from streamseg.sources.live.arrivals import Arrival
from streamseg.sources.live.cameras import FeedLost
from streamseg.sources.live.pacing import Sleep
from streamseg.sources.settings import SourceSettings

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 1.0
_PAUSE_WHEN_DENIED = 10.0  # cameras lock out a client that keeps failing to log in
_CLOCK_SLACK = 1.0  # how far a timestamp may run ahead of its frame's arrival

Feed = Callable[[Sleep], Iterator[Arrival]]

log = logging.getLogger(__name__)


class _Stopped(Exception):
    pass


class LiveReader:
    """A feed that shows no sign of life for `hang_seconds` has hung."""

    def __init__(
        self, feed: Feed, label: str, hang_seconds: float, settings: SourceSettings, run: Context
    ) -> None:
        self._feed, self._label, self._hang = feed, label, hang_seconds
        self._stall, self._wake, self._damage = settings.stall_seconds, run.wake, run.damage
        # Giving up is for typing errors. Beside working cameras, or later on, it would be final.
        self._may_give_up = not run.restarted
        self._connect_seconds = settings.connect_seconds if run.only_source else math.inf
        self.decoded = 0  # damaged frames too
        self._broken = self._ended = False
        self._newest: Capture | None = None
        self._error: Exception | None = None
        self._complaint: str | None = None
        # The camera's clock is free of the network's jitter; arrival is its backup.
        self._clock = Clock(0.001, _CLOCK_SLACK)
        self._began = self._alive_at = self._frame_at = time.monotonic()
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="streamseg-reader", daemon=True)
        self._thread.start()

    def take(self) -> Capture | Gap:
        """The newest frame, once, or why there is none. Raises what ended the thread.

        Its content is a function that converts it, which only an admitted frame is worth.
        """
        ended = self._ended  # read first, or a last frame could be missed
        with self._lock:
            if self._broken:
                self._broken = False
                return Gap.BREAK
            frame, self._newest = self._newest, None
        if frame is None and self._error:
            raise self._error
        return frame or (Gap.END if ended else Gap.NOT_YET)

    @property
    def state(self) -> Literal["connecting", "streaming", "lost"]:
        if self.decoded <= self._damage.frames:
            return "connecting"
        silent = time.monotonic() - self._frame_at > self._stall
        return "lost" if silent or self._complaint else "streaming"

    def watch(self) -> None:
        """A driver can block where FFmpeg's time-outs do not reach; only a restart helps then."""
        limit = self._hang
        if not self._ended and time.monotonic() - self._alive_at > limit:
            time.sleep(0.2)  # the whole process may have been paused; let the thread speak
            if time.monotonic() - self._alive_at > limit:
                raise TimeoutError(f"reading {self._label} has hung")

    def close(self) -> None:
        self._stop.set()
        self._thread.join(0.5)

    def _run(self) -> None:
        try:
            self._stay_connected()
        except _Stopped:
            pass
        except Exception as error:
            self._error = error
        self._ended = True
        self._wake()

    def _stay_connected(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            before = self.decoded
            try:
                self._read()
                return
            except FeedLost as loss:
                reason, denied, waited = str(loss), loss.denied, loss.waited
            with self._lock:
                self._newest, self._broken = None, True
            self._wake()
            overdue = time.monotonic() - self._began >= self._connect_seconds
            if self._may_give_up and not self.decoded and (denied or overdue):
                raise StreamsegError(f"cannot read {self._label}: {reason}")
            if reason != self._complaint:
                log.warning("%s: %s; trying again", self._label, reason)
            self._complaint = reason
            pause = _FIRST_PAUSE if self.decoded > before else min(2 * pause, _LONGEST_PAUSE)
            self._sleep(_PAUSE_WHEN_DENIED if denied else 0 if waited else pause)

    def _read(self) -> None:
        self._clock.restart()
        for show, stamp in self._feed(self._sleep):
            self._sleep(0)
            if isinstance(show, Damaged):
                self.decoded += show.frames
                self._damage.note(show)
                continue
            now = self._frame_at = time.monotonic()
            times = round(self._clock.tick(stamp, now), 6), time.time(), now
            with self._lock:
                self._newest = show and Capture(self.decoded, *times, show)
                self.decoded += 1
            self._wake()
            if self._complaint:
                log.info("%s: connected", self._label)
                self._complaint = None

    def _sleep(self, seconds: float) -> None:
        self._alive_at = time.monotonic() + max(0.0, seconds)
        if self._stop.wait(max(0.0, seconds)):
            raise _Stopped
