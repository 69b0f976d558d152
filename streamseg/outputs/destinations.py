"""Checks output paths before any work is done, and words their errors."""

import contextlib
import itertools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from streamseg.base.errors import StreamsegError


@contextlib.contextmanager
def writing(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StreamsegError(f"cannot write {path}: {error.strerror}") from None


def check_file(path: Path, overwrite: bool, suffixes: tuple[str, ...]) -> None:
    with writing(path):
        if path.is_dir():
            raise StreamsegError(f"cannot write {path}: it is a folder")
        if not path.exists():
            check_folder(path.parent)
        elif not os.access(path, os.W_OK):
            raise StreamsegError(f"cannot write {path}: Permission denied")
        elif path.is_file() and not overwrite:
            raise StreamsegError(f"{path} exists; pass --overwrite to replace it")
    if suffixes and path.suffix.lower() not in suffixes:
        raise StreamsegError(f"cannot write {path}: its name must end in {', '.join(suffixes)}")


def check_folder(path: Path) -> None:
    """The folder takes new files, or can be made."""
    with writing(path):
        nearest = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()


def next_part(path: Path) -> Path:
    """Where a recording goes on after a restart: the first free of out.mp4, out.2.mp4, ..."""
    parts = (path.with_suffix(f".{number}{path.suffix}") for number in itertools.count(2))
    return next(part for part in itertools.chain([path], parts) if not part.exists())
