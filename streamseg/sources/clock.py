"""Turns any source's timestamps into media time: seconds that rise from 0.

Timestamps can be missing, stand still, restart, come out of order, or be hours off for a frame.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from streamseg.base.damage import Damaged
from streamseg.base.errors import StreamsegError

T = TypeVar("T")
_LEAST_STEP = 2e-6  # so that times still rise once rounded to microseconds
_LOOK_AHEAD = 4  # frames; a jump that lasts longer is a real gap


class Clock:
    """Follows the stamps while they make sense, and estimates the frames between.

    The estimate follows a backup clock, such as the time of arrival, or else adds `period`.
    A stamp more than `slack` seconds past the estimate is not believed.
    """

    def __init__(self, period: float, slack: float = math.inf) -> None:
        self._period, self._slack = period, slack
        self._time: float | None = None
        self._backup: float | None = None
        # Each is a stamp and its media time. A doubted stamp is trusted once the next follows it.
        self._trusted: tuple[float, float] | None = None
        self._doubted: tuple[float, float] | None = None

    def tick(self, stamp: float | None, backup: float | None = None) -> float:
        """The next frame's media time."""
        previous, step = self._time, self._period
        if backup is not None and self._backup is not None and backup > self._backup:
            step = max(backup - self._backup, _LEAST_STEP)
        self._backup = backup
        self._time = estimate = 0.0 if previous is None else previous + step
        if stamp is None:
            return estimate
        for then, time in filter(None, (self._trusted, self._doubted)):
            time += stamp - then
            if (previous or 0.0) + _LEAST_STEP <= time <= estimate + self._slack:
                self._time, self._trusted, self._doubted = time, (stamp, time), None
                return time
        self._doubted = stamp, estimate
        return estimate

    def restart(self) -> None:
        """The stamps to come have nothing to do with those before."""
        self._trusted = self._doubted = None


def timed(
    frames: Iterable[T],
    clock: Clock,
    stamp_of: Callable[[T], float | None],
    backup_of: Callable[[T], float | None] = lambda _: None,
) -> Iterator[tuple[T, float]]:
    """Stored frames with their media times. A fault in `frames` is raised after all before it.

    At a jump it reads ahead: if the stamps come back, the jump was a stray, and otherwise a gap.
    """
    source, ahead = iter(frames), deque[T]()
    fault: StreamsegError | None = None

    def has(count: int) -> bool:
        nonlocal fault
        try:
            while len(ahead) < count and not fault:
                ahead.append(next(source))
        except StopIteration:
            pass
        except StreamsegError as error:
            fault = error
        return len(ahead) >= count

    last, step, time = None, 0.0, 0.0
    while has(1):
        frame = ahead.popleft()
        stamp = stamp_of(frame)
        if isinstance(frame, Damaged) and last is not None:  # the next stamp tells its length
            yield frame, time
            continue
        if stamp is not None and last is not None and stamp - last > 1.5 * step:
            has(_LOOK_AHEAD)
            later = [s for s in map(stamp_of, ahead) if s is not None]
            if any(last < s < stamp for s in later):
                stamp = None
            else:
                step = min(stamp - last, step or math.inf)
        last = last if stamp is None else stamp
        time = clock.tick(stamp, backup_of(frame))
        yield frame, time
    if fault:
        raise fault
