"""Hands results from a thread to a loop that may be slower than they come."""

import atexit
import logging
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable

import msgspec

from streamseg.base.results import Event, Result
from streamseg.net.published import Status

# A clip's results come in a burst, and a loop that keeps up should get all of them.
_BURST_SECONDS = 0.075
_MOST_WAITING = 64
MOST_CARRIED = 10_000  # events of one source's skipped results

log = logging.getLogger(__name__)


class Mailbox:
    """Keeps the newest results, and the newest status if it came after them.

    The events of a result that is skipped go with the next one of its source.
    """

    def __init__(self) -> None:
        self.abandoned = threading.Event()  # the loop has been left
        self._results: deque[Result] = deque()
        self._carried: dict[str, deque[Event]] = {}
        self._told: dict[str, int] = {}  # by source: the number of the last event handed over
        self._status: Status | None = None
        self._changed = threading.Condition()
        self._done = False
        self._error: BaseException | None = None

    def put(self, messages: Iterable[Result | Status]) -> None:
        with self._changed:
            for message in messages:
                self._status = message if isinstance(message, Status) else None
                if isinstance(message, Result):
                    self._results.append(message)
                    self._skip_before(message.monotonic_time - _BURST_SECONDS)
            self._changed.notify()

    def _skip_before(self, oldest: float) -> None:
        while self._results[0].monotonic_time < oldest or len(self._results) > _MOST_WAITING:
            if (skipped := self._results.popleft()).events:
                carried = self._carried.setdefault(skipped.source, deque(maxlen=MOST_CARRIED))
                carried.extend(skipped.events)

    def _with_carried(self, result: Result) -> Result:
        if carried := self._carried.pop(result.source, None):
            result = msgspec.structs.replace(result, events=[*carried, *result.events])
        if result.counts:
            newest = result.counts.events
            missed = newest - self._told.get(result.source, newest) - len(result.events)
            self._told[result.source] = newest
            if missed > 0:
                log.warning("%d events were missed; the counts include them", missed)
        return result

    def filled_by(self, work: Callable[[], None]) -> Generator[Result | Status, None, None]:
        """Run `work` in a thread, yield what it puts, and raise what it raises."""
        thread = threading.Thread(target=self._run, args=(work,), name="streamseg", daemon=True)

        def stop() -> None:
            self.abandoned.set()
            thread.join()

        thread.start()
        atexit.register(stop)
        try:
            while (message := self._take()) is not None:
                yield message
        finally:
            stop()
            atexit.unregister(stop)
        if self._error:
            raise self._error

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        except BaseException as error:
            self._error = error
        self._done = True
        with self._changed:
            self._changed.notify()

    def _take(self) -> Result | Status | None:
        with self._changed:
            self._changed.wait_for(lambda: self._results or self._status or self._done)
            if self._results:
                return self._with_carried(self._results.popleft())
            status, self._status = self._status, None
            return status
