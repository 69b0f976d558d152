"""One video's output, which gets its name only once it is whole, and the record of that."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from streamseg.base.errors import StreamsegError
from streamseg.outputs.claims import claiming
from streamseg.outputs.destinations import writing
from streamseg.outputs.label_images import is_our_png

FileState = tuple[int, int]  # its size, and when it was modified
_RECORD = ".streamseg"


class Record(msgspec.Struct):
    inputs: str = ""  # a digest of the state of the files that were read
    options: str = ""  # and one of the graph
    files: dict[str, FileState] = {}  # by their path from the record's folder
    version: int = 1


def state_of(path: Path) -> FileState | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def recorded_in(folder: Path) -> set[str]:
    """The names of an archive's outputs in this folder. A copy may have lost their times."""
    return {
        name
        for record in folder.glob(f".*{_RECORD}")
        for name, (size, _) in _read(record).files.items()
        if "/" not in name and (state := state_of(folder / name)) and state[0] == size
    }


@dataclass
class Output:
    path: Path
    is_folder: bool
    overwrite: bool
    inputs: str
    options: str

    @property
    def draft(self) -> Path:
        """Where the run writes. Further parts, such as out.2.mkv, land beside it."""
        return self.path.with_name(f".{self.path.name}.unfinished") / self.path.name

    @property
    def _record(self) -> Path:
        return self.path.with_name(f".{self.path.name}{_RECORD}")

    def is_finished(self) -> bool:
        record = _read(self._record)
        is_same_work = (record.inputs, record.options) == (self.inputs, self.options)
        is_whole = len(self._untouched(record)) == len(record.files)
        return is_same_work and is_whole and not self.overwrite

    @contextlib.contextmanager
    def claim(self) -> Iterator[None]:
        with writing(self.path):  # or a failed video's claim would remove it under the others
            self.path.parent.mkdir(parents=True, exist_ok=True)
        with claiming(self.path, self.is_folder):
            try:
                yield
            finally:
                for folder in (self.draft, self.draft.parent):
                    with contextlib.suppress(OSError):
                        folder.rmdir()

    def check(self) -> None:
        """Without `overwrite`, only what the same work wrote before may be replaced."""
        record = _read(self._record)
        with writing(self.path):
            there = set(self.path.glob("*.png")) if self.is_folder else {self.path}
            there |= {self.path.parent / name for name in self._drafted()}
            there = set(filter(os.path.lexists, there))
            if odd := [path for path in there if not path.is_file()]:
                raise StreamsegError(f"cannot write {min(odd)}: it is not an ordinary file")
        if self.overwrite:
            return
        ours = self._untouched(record)
        if foreign := there - ours:
            cause = f"{min(foreign)} exists, and is not as an archive run left it"
        elif ours and record.inputs != self.inputs:
            cause = f"{self.path} was made from other input, or the input has changed"
        elif ours and record.options != self.options:
            cause = f"{self.path} was made with other options"
        else:
            return
        raise StreamsegError(f"{cause}; remove it, or pass --overwrite")

    def clear_draft(self) -> None:
        with writing(self.path), contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self.draft.parent)

    def publish(self) -> None:
        """The record goes first, so that after a kill each file under its name is known as ours."""
        drafts, folder = self.draft.parent, self.path.parent
        with writing(self.path):
            files = {name: state for name in self._drafted() if (state := state_of(drafts / name))}
            for name in () if self.is_folder else files:
                with (drafts / name).open("rb") as file:
                    os.fsync(file.fileno())  # a power cut must not spare the record alone
            labels = filter(is_our_png, self.path.glob("*.png")) if self.is_folder else ()
            for path in {*labels, *self._untouched(_read(self._record))}:
                path.unlink()
            drafts.mkdir(exist_ok=True)
            record = drafts / _RECORD
            record.write_bytes(msgspec.json.encode(Record(self.inputs, self.options, files)))
            record.replace(self._record)
            for name in files:
                (drafts / name).replace(folder / name)
        self.clear_draft()

    def _drafted(self) -> list[str]:
        drafts = self.draft.parent
        paths = self.draft.glob("*.png") if self.is_folder else drafts.glob("*")
        shown = (path for path in paths if path.name[0] != "." or path == self.draft)
        return [str(path.relative_to(drafts)) for path in shown]

    def _untouched(self, record: Record) -> set[Path]:
        states = {self.path.parent / name: state for name, state in record.files.items()}
        beside = (self.path.parent, self.path)  # whatever a record says, nothing else is removed
        return {p for p, state in states.items() if p.parent in beside and state_of(p) == state}


def _read(path: Path) -> Record:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Record)
    except (OSError, ValueError):
        return Record()
