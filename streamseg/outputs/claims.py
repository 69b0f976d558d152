"""Keeps two runs from writing to one file or folder."""

import contextlib
import fcntl
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

from streamseg.base.errors import StreamsegError
from streamseg.outputs.destinations import is_stream, writing


@contextlib.contextmanager
def claiming(path: Path, is_folder: bool, shown: Path | None = None) -> Iterator[None]:
    """Hold an output, without touching what it holds. The kernel lets go if the process dies.

    A file's lock is on a hidden file beside it: the output may not exist yet, and on an SMB
    share a lock on it would keep out the sink's own process too.
    """
    if is_stream(path):  # which anyone may share
        yield
        return
    with writing(path):
        real = path.resolve()
        folder = real if is_folder else real.parent
        made = [each for each in (folder, *folder.parents) if not each.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        beside = not is_folder and os.access(folder, os.W_OK, effective_ids=True)
        lock = folder / f".streamseg-{zlib.crc32(os.fsencode(real.name)):x}" if beside else real
        descriptor = _lock(
            lock, os.O_RDONLY if is_folder else os.O_WRONLY | os.O_CREAT, shown or path
        )
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            if beside:
                lock.unlink()
            for each in made:  # only while empty: a run that wrote nothing leaves nothing
                each.rmdir()
        with contextlib.suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # the caller's forks share the descriptor
        os.close(descriptor)


def _lock(lock: Path, flags: int, output: Path) -> int:
    while True:
        descriptor = os.open(lock, flags, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise StreamsegError(f"another run is writing to {output}") from None
        except OSError:  # a file system without locks can still be written to
            return descriptor
        if os.fstat(descriptor).st_nlink:  # else its last holder has just removed it
            return descriptor
        os.close(descriptor)
