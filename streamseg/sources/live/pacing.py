"""A stream's timestamps against our own clock: frames that come too soon, or too late."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from streamseg.sources.live.cameras import FeedLost

T = TypeVar("T")
Sleep = Callable[[float], None]

_CATCH_UP_SECONDS = 1.0
_CLOCK_DRIFT = 0.02  # how much slower than ours a camera's clock may run
_MOST_STRAYS = 4  # in a row; more mean that the camera's clock was set
_HICCUP_SECONDS = 0.5  # a longer delay is not made up for


def paced(
    frames: Iterable[tuple[T, float]], speed: float, sleep: Sleep
) -> Iterator[tuple[T, float]]:
    """Holds each frame back until its time has come."""
    start = -float("inf")
    for frame, seconds in frames:
        now = time.monotonic()
        if start + seconds / speed < now - _HICCUP_SECONDS:
            start = now - seconds / speed
        sleep(start + seconds / speed - now)
        yield frame, seconds


class Lag:
    """Finds frames that queued on their way here, by the camera's clock against ours."""

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._least: float | None = None  # of our clock less the camera's
        self._stamp = self._now = 0.0
        self._strays = 0
        self._late_since: float | None = None

    def is_late(self, stamp: float | None, now: float) -> bool:
        if stamp is None or not self._limit:
            return False
        if self._least is None or self._strays > _MOST_STRAYS:
            self._least, self._stamp, self._now = now - stamp, stamp, now
        # No queue makes a frame early, or turns its stamp back.
        if now - stamp < self._least - self._limit or stamp < self._stamp - self._limit:
            self._strays += 1
            return False
        self._least = min(now - stamp, self._least + _CLOCK_DRIFT * (now - self._now))
        self._stamp, self._now, self._strays = stamp, now, 0
        lag = now - stamp - self._least
        if lag <= self._limit:
            self._late_since = None
            return False
        self._late_since = self._late_since or now
        if now - self._late_since > _CATCH_UP_SECONDS:
            raise FeedLost(f"its frames arrive {lag:.1f} s late")
        return True
