"""One compute thread for nodes that run in the caller's process, as in every other."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import ClassVar

import cv2
from threadpoolctl import ThreadpoolController


class OneThread:
    """Results depend on the number of threads, so the limit also makes them repeatable.

    OpenCV's and BLAS's counts belong to the whole process. Of runs in several threads, the first
    to enter saves them and the last to leave restores them. OpenMP's belongs to each thread.
    """

    _lock = threading.Lock()
    _inside = 0
    _saved: ClassVar[dict[str, tuple[Callable[[int], object], int]]] = {}

    def __init__(self) -> None:
        pools = ThreadpoolController()
        self._openmp = pools.select(user_api="openmp")
        self._shared = {"opencv": (cv2.getNumThreads, cv2.setNumThreads)} | {
            pool.filepath: (pool.get_num_threads, pool.set_num_threads)
            for pool in pools.select(user_api="blas").lib_controllers
        }

    @contextlib.contextmanager
    def limit(self) -> Iterator[None]:
        """The caller's own settings are back when no run is in this block."""
        with self._openmp.limit(limits=1):
            try:
                self._enter()
                yield
            finally:
                self._leave()

    def _enter(self) -> None:
        with self._lock:
            OneThread._inside += 1
            for name, (get_count, set_count) in self._shared.items():
                if name not in self._saved:
                    self._saved[name] = set_count, get_count()
                    set_count(1)

    def _leave(self) -> None:
        with self._lock:
            OneThread._inside -= 1
            while self._saved and not OneThread._inside:
                set_count, count = self._saved.popitem()[1]
                set_count(count)
