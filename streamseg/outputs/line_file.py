"""A file of lines that logrotate may move or empty at any moment."""

import io
import os
import time
from pathlib import Path

import msgspec

_BLOCK = 1 << 16
# logrotate makes the new file just after the move, and fails if one is there already.
_GRACE_SECONDS = 0.5


class LineFile:
    """Every write goes to the end, wherever that is now, so emptying it leaves no hole."""

    def __init__(self, path: Path, keep: bool, follows_name: bool) -> None:
        self._path, self._follows_name = path.absolute(), follows_name
        self._missing_since: float | None = None
        self._file = self._open()
        if not keep and self._file.readable():
            self._file.truncate(0)
        end_on_a_line(self._file)

    def write(self, data: memoryview) -> int:
        if self._follows_name and self._file.readable():
            self._follow()
        return self._file.write(data)

    def close(self) -> None:
        with self._file:
            end_on_a_line(self._file)

    def _open(self) -> io.FileIO:
        """Only a regular file is readable: a FIFO must notice that its reader has gone."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        return io.FileIO(
            self._path, "a+" if self._path.is_file() or not self._path.exists() else "a"
        )

    def _follow(self) -> None:
        own = os.fstat(self._file.fileno())
        try:
            if os.path.samestat(own, self._path.stat()):
                return
            file = self._open()
        except (FileNotFoundError, PermissionError):  # not made yet, or not yet handed to us
            self._missing_since = self._missing_since or time.monotonic()
            if own.st_nlink and time.monotonic() - self._missing_since < _GRACE_SECONDS:
                return
            file = self._open()
        self._file.close()
        self._file, self._missing_since = file, None


def end_on_a_line(file: io.FileIO) -> None:
    """Drop a JSON object that was cut off. Any other last line is not ours, and is ended."""
    if not file.readable():
        return
    start, tail = file.seek(0, os.SEEK_END), b""
    while start and b"\n" not in tail:
        step = min(start, max(_BLOCK, len(tail)))
        start -= step
        tail = os.pread(file.fileno(), step, start) + tail
    whole, newline, last = tail.rpartition(b"\n")
    if last.startswith(b"{") and not _is_json(last):
        file.truncate(start + len(whole + newline))
    elif last:
        file.write(b"\n")


def _is_json(text: bytes) -> bool:
    try:
        msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError):
        return False
    return True
