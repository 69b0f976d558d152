"""Standard streams that are closed, full, or no longer read."""

import contextlib
import os
import sys
from collections.abc import Iterator
from io import TextIOWrapper

from streamseg.outputs.destinations import check_standard_output, writing


@contextlib.contextmanager
def standard_streams() -> Iterator[None]:
    # A closed stream's number would go to the next file or socket, and stray prints with it.
    while (nowhere := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(nowhere, True)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    finally:
        try:
            print(end="", flush=True)
        except OSError:  # what is still buffered would fail again at exit, with a traceback
            os.dup2(nowhere, 1)
        os.close(nowhere)


def print_out(text: str) -> None:
    check_standard_output()
    with writing("standard output"):
        print(text, flush=True)
