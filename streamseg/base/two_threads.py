"""Independent pieces of work on two cores. No thread outlives the call, so forks are safe."""

import threading
from collections import deque
from collections.abc import Callable, Iterable


def share(jobs: Iterable[Callable[[], object]]) -> None:
    """The caller and one helper each take the next job. It pays if the jobs release the GIL."""
    waiting, errors = deque(jobs), list[BaseException]()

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

    if len(waiting) > 1:
        helper = threading.Thread(target=work, name="streamseg-helper")
        helper.start()
        try:
            work()
        finally:
            waiting.clear()
            helper.join()
    else:
        work()
    if errors:
        raise errors[0]
