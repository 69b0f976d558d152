"""The kinds of place that an output goes to, each checked before any work is done."""

import itertools
import os
import sys
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path

from streamseg.base.errors import StreamsegError, failing_to
from streamseg.base.paths import user_path
from streamseg.net import ros
from streamseg.net.broker import Broker
from streamseg.net.endpoints import zmq_endpoint

STANDARD_OUTPUT = Path("-")


def writing(path: object) -> AbstractContextManager[None]:
    return failing_to(f"write {path}")


def is_stream(path: Path) -> bool:
    """A device or a FIFO."""
    with writing(path):
        return path.exists() and not (path.is_file() or path.is_dir())


class Destination:
    """This base takes no value: its option is a switch."""

    metavar = ""
    is_folder = False
    opens_early = True  # before the first frame, so that a peer can connect meanwhile

    def path(self, value: str) -> Path | None:
        """What is written on disk, and so kept from inputs and other runs."""
        return None

    def prints(self, value: str) -> bool:
        """Whether it goes to standard output."""
        return False

    def check(self, value: str, overwrite: bool) -> None:
        """Raise StreamsegError if it cannot be written to."""

    def check_parts(self, root: Path, example: Path) -> None:
        """The same for a recording below `root`, which takes only names that are free."""
        _check_folder(root)
        _check_folder(example.parent)


class Endpoint(Destination):
    metavar = "ENDPOINT"

    def check(self, value: str, overwrite: bool) -> None:
        zmq_endpoint(value)


class BrokerUrl(Destination):
    metavar = "URL"

    def check(self, value: str, overwrite: bool) -> None:
        Broker.at(value)


class RosTopics(Destination):
    def check(self, value: str, overwrite: bool) -> None:
        ros.require("--ros")


class File(Destination):
    opens_early = False  # so that a run that never starts replaces nothing

    def __init__(self, *suffixes: str, or_stdout: bool = False) -> None:
        self._suffixes, self._or_stdout = suffixes, or_stdout
        self.metavar = "FILE" + (suffixes[0] if len(suffixes) == 1 else "") + "|-" * or_stdout

    def path(self, value: str) -> Path | None:
        return None if self.prints(value) else user_path(value)

    def prints(self, value: str) -> bool:
        return self._or_stdout and Path(value) == STANDARD_OUTPUT

    def check(self, value: str, overwrite: bool) -> None:
        path = self.path(value)
        if path is None:
            check_standard_output()
            return
        _check_not_a_folder(path)
        with writing(path):
            if not path.exists():
                _check_folder(path.parent)
            elif not os.access(path, os.W_OK, effective_ids=True):
                raise StreamsegError(f"cannot write {path}: Permission denied")
            elif path.is_file() and not overwrite:
                raise StreamsegError(f"{path} exists; pass --overwrite to replace it, or --append")
        self._check_suffix(path)

    def check_parts(self, root: Path, example: Path) -> None:
        super().check_parts(root, example)
        _check_not_a_folder(example)
        self._check_suffix(example)

    def _check_suffix(self, path: Path) -> None:
        suffixes = self._suffixes
        if suffixes and path.suffix.lower() not in suffixes:
            raise StreamsegError(f"cannot write {path}: its name must end in {', '.join(suffixes)}")


class PngFolder(Destination):
    metavar, is_folder, opens_early = "DIR", True, False

    def path(self, value: str) -> Path:
        return user_path(value)

    def check(self, value: str, overwrite: bool) -> None:
        folder = self.path(value)
        _check_folder(folder)
        if not overwrite and any(folder.glob("*.png")):
            raise StreamsegError(f"{folder} holds PNG files; pass --overwrite to replace them")


def check_standard_output() -> None:
    if sys.stdout is None:
        raise StreamsegError("cannot write standard output: it is closed")


def _check_not_a_folder(path: Path) -> None:
    with writing(path):
        if path.is_dir():
            raise StreamsegError(f"cannot write {path}: it is a folder")


def _check_folder(path: Path) -> None:
    """The folder takes new files, or can be made."""
    with writing(path):
        nearest = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()


def next_part(path: Path) -> Path:
    """Where a recording goes on after a restart: the first free of out.mp4, out.2.mp4, ..."""
    parts = (path.with_suffix(f".{number}{path.suffix}") for number in itertools.count(2))
    return next(part for part in itertools.chain([path], parts) if not part.exists())
