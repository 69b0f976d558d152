"""Tells a file that streamseg wrote from one that has been changed, or has taken its place."""

import stat
import zlib
from pathlib import Path

_SAMPLE = 256  # bytes
_UNSETTLED = 64  # bytes at the end, which a bag writes over


def of_growing(path: Path, size: int) -> str:
    """Holds while the file, which had `size` bytes, is added to or has its header completed."""
    end = max(0, size - _UNSETTLED)
    return _proof(path, max(0, end - _SAMPLE), end, "st_ino")


def of_finished(path: Path) -> str:
    """Without the inode, so that it holds for a folder that has moved to another disk."""
    return _proof(path, 0, 16 * _SAMPLE, "st_size", "st_mtime_ns")


def _proof(path: Path, start: int, end: int, *fields: str) -> str:
    """Empty if there is no such file."""
    try:
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode):
            return ""
        with path.open("rb") as file:
            file.seek(start)
            sample = zlib.crc32(file.read(end - start))
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return ""
    return str([sample, *(getattr(status, field) for field in fields)])
