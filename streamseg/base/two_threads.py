"""Independent pieces of work on two cores. No thread outlives the call, so forks are safe."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable

_helped = threading.local()


def cpu_seconds() -> float:
    """The CPU time of this thread and of the helpers that it has had."""
    return time.thread_time() + float(getattr(_helped, "seconds", 0))


def share(jobs: Iterable[Callable[[], object]]) -> None:
    """The caller and one helper each take the next job. It pays if the jobs release the GIL."""
    waiting, errors, spent = deque(jobs), list[BaseException](), list[float]()

    def work() -> None:
        while not errors:
            try:
                job = waiting.popleft()
            except IndexError:
                return
            try:
                job()
            except BaseException as error:
                errors.append(error)

    def help_out() -> None:
        work()
        spent.append(time.thread_time())

    if len(waiting) > 1:
        helper = threading.Thread(target=help_out, name="streamseg-helper")
        helper.start()
        try:
            work()
        finally:
            waiting.clear()
            helper.join()
        _helped.seconds = getattr(_helped, "seconds", 0) + sum(spent)
    else:
        work()
    if errors:
        raise errors[0]
