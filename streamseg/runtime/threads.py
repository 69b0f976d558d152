"""One compute thread for nodes that run in the caller's process, as in every other."""

import contextlib
from collections.abc import Iterator

import cv2
from threadpoolctl import ThreadpoolController


class OneThread:
    """Results depend on the number of threads, so the limit also makes them repeatable."""

    def __init__(self) -> None:
        self._pools = ThreadpoolController()

    @contextlib.contextmanager
    def limit(self) -> Iterator[None]:
        """The caller's own settings are back when the block ends."""
        before = cv2.getNumThreads()
        cv2.setNumThreads(1)
        try:
            with self._pools.limit(limits=1):
                yield
        finally:
            cv2.setNumThreads(before)
