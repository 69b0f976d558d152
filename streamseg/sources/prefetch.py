"""Reads a pipe in a thread, so that a silent writer cannot keep the run from stopping."""

import queue
import threading
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from typing import TypeVar

from streamseg.runtime.node import Gap

T = TypeVar("T")


def prefetched(
    items: Generator[T, None, None], wake: Callable[[], None]
) -> Generator[T | Gap, None, None]:
    """Every item in order, or NOT_YET. It stays only a little ahead, so the writer waits."""
    ready, closed = queue.Queue[T | Gap | Exception](2), threading.Event()

    def put(item: T | Gap | Exception) -> bool:
        if not closed.is_set():
            ready.put(item)
            wake()
        return not closed.is_set()

    def read() -> None:
        try:
            with closing(items):
                all(map(put, items))
            put(Gap.END)
        except Exception as error:
            put(error)

    threading.Thread(target=read, name="streamseg-pipe", daemon=True).start()
    try:
        while True:
            item = Gap.NOT_YET if ready.empty() else ready.get()
            if isinstance(item, Exception):
                raise item
            yield item
    finally:  # the thread closes the pipe, once the read that it may be in has returned
        closed.set()
        with suppress(queue.Empty):
            ready.get_nowait()
