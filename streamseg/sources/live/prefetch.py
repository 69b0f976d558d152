"""Reads a pipe in a thread, so that a silent writer cannot keep the run from stopping."""

import queue
import threading
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from typing import Generic, TypeVar

from streamseg.runtime.node import Gap

T = TypeVar("T")


class Prefetch(Generic[T]):
    """Gives every item in order, or NOT_YET. It stays only a little ahead, so the writer waits."""

    def __init__(self, items: Generator[T, None, None], wake: Callable[[], None]) -> None:
        self._items, self._wake = items, wake
        self._ready: queue.Queue[T | Gap | Exception] = queue.Queue(2)
        self._closed = False
        threading.Thread(target=self._run, name="streamseg-pipe", daemon=True).start()

    def __iter__(self) -> "Prefetch[T]":
        return self

    def __next__(self) -> T | Gap:
        try:
            item = self._ready.get_nowait()
        except queue.Empty:
            return Gap.NOT_YET
        if isinstance(item, Exception):
            raise item
        return item

    def close(self) -> None:
        """The thread closes the pipe, once the read that it may be in has returned."""
        self._closed = True
        with suppress(queue.Empty):
            self._ready.get_nowait()

    def _run(self) -> None:
        try:
            with closing(self._items):
                for item in self._items:
                    self._put(item)
                    if self._closed:
                        return
            self._put(Gap.END)
        except Exception as error:
            self._put(error)

    def _put(self, item: T | Gap | Exception) -> None:
        if not self._closed:
            self._ready.put(item)
            self._wake()
