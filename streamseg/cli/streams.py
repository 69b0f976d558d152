"""Standard streams that are closed, full, or no longer read."""

import io
import os
import sys

from streamseg.errors import StreamsegError
from streamseg.media.outputs import writing


def prepare_streams() -> None:
    # A closed stream's number would go to the next file or socket, and stray prints with it.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    if sys.stdout:  # unbuffered, or a write that failed would fail again at exit
        raw = io.FileIO(sys.stdout.fileno(), "w", closefd=False)
        sys.stdout = io.TextIOWrapper(
            raw, sys.stdout.encoding, "backslashreplace", write_through=True
        )


def print_out(text: str) -> None:
    if sys.stdout is None:
        raise StreamsegError("cannot write standard output: it is closed")
    with writing("standard output"):
        sys.stdout.write(f"{text}\n")
