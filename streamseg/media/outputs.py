"""Checks output paths before any work is done, and words their errors."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from streamseg.errors import StreamsegError


@contextlib.contextmanager
def writing(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StreamsegError(f"cannot write {path}: {error.strerror}") from None


def check_file(path: Path, overwrite: bool) -> None:
    with writing(path):
        if path.is_dir():
            raise StreamsegError(f"cannot write {path}: it is a folder")
        if not path.exists():
            check_folder(path.parent)
        elif not os.access(path, os.W_OK):
            raise StreamsegError(f"cannot write {path}: Permission denied")
        elif path.is_file() and not overwrite:
            raise StreamsegError(f"{path} exists; pass --overwrite to replace it")


def check_folder(path: Path) -> None:
    """The folder takes new files, or can be made."""
    with writing(path):
        nearest = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
