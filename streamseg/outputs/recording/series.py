"""Writes one output as a series of parts, each with a writer of its own.

A file begins as a hidden draft, and gets its name once it can be read and the ledger knows it.
So a kill at any moment leaves no part that does not open, and none that would never be deleted.
"""

import contextlib
import math
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from streamseg.arrays import Image
from streamseg.base.errors import StreamsegError
from streamseg.base.results import Result
from streamseg.outputs.destinations import writing
from streamseg.outputs.label_images import PARTIAL
from streamseg.outputs.recording import proofs
from streamseg.outputs.recording.ledger import Ledger, Part
from streamseg.outputs.recording.names import Names
from streamseg.outputs.recording.plan import Plan
from streamseg.outputs.recording.retention import Retention, remove_empty_folders
from streamseg.outputs.writer import Target, Writer
from streamseg.runtime.node import SourceState

# Seconds that deleting may take: with a frame, and at a run's start and end.
_A_MOMENT, _A_WHILE = 0.01, 0.3
_NOTE_SECONDS = 10  # between notes of a folder's size, which are all that a kill leaves
_CLOCK_SLACK = 1.0  # seconds by which a camera's clock may gain on ours within a part


class Series(Writer):
    def __init__(self, kind: Any, target: Target, names: Names, plan: Plan) -> None:
        self._kind, self._target, self._names, self._split = kind, target, names, plan.split
        self._writer: Writer | None = None
        self._part: Part | None = None  # the open one, once it has its name
        self._size = 0
        with writing(names.shown):
            names.draft.unlink(missing_ok=True)
            self._ledger = Ledger(names.ledger)
            self._retention = Retention(self._ledger, names, plan.keep)
            self._retention.work(0, _A_WHILE)  # first, since the disk may be full
            for part in self._ledger.unfinished():
                self._recover(part)

    def write(self, result: Result, picture: Image | None) -> None:
        with self._failing():
            if self._writer and not (self._goes_on(result) and self._writer.takes(result)):
                self.end_part()
            writer = self._writer or self._begin_part(result)
            writer.write(result, picture)
            self._measure(writer)
        self.tidy()

    def notice(self, state: SourceState) -> None:
        self.tidy()  # parts grow old while a camera is lost, too

    def tidy(self, seconds: float = _A_MOMENT) -> None:
        with writing(self._names.shown):
            self._retention.work(self._size, seconds)

    def end_part(self) -> None:
        writer, self._writer = self._writer, None
        if not writer:
            return
        with self._failing():
            is_ours = self._is_in_place()
            try:
                writer.close()
                if not self._part and self._kind.salvage(self._names.draft):
                    self._name_part()
            finally:
                part, size, self._part, self._size = self._part, self._size, None, 0
                self._names.draft.unlink(missing_ok=True)
                if part:
                    self._finish(part._replace(size=size) if is_ours else part, is_ours)

    def close(self) -> None:
        with contextlib.closing(self._ledger):
            self.end_part()
            self.tidy(_A_WHILE)

    def _slot(self, result: Result) -> tuple[float, int]:
        """A camera's parts end on the hour, or its like, by the local clock."""
        if not self._target.live or self._split.seconds == math.inf:
            return result.media_time // self._split.seconds, 0
        offset = time.localtime(result.wall_time).tm_gmtoff
        return (result.wall_time + offset) // self._split.seconds, offset

    def _goes_on(self, result: Result) -> bool:
        slot, began = self._began
        return (
            slot == self._slot(result)
            and result.media_time - began < self._split.seconds + _CLOCK_SLACK  # clocks go back
            and self._size < self._split.size
            and self._is_in_place()
        )

    def _is_in_place(self) -> bool:
        """Not moved, removed, replaced or emptied."""
        if not self._part:
            return True
        try:
            status = self._part.path.lstat()
        except FileNotFoundError:
            return False
        is_whole = self._names.is_folder or status.st_size >= self._size
        return is_whole and os.path.samestat(status, self._status)

    def _begin_part(self, result: Result) -> Writer:
        self._name, self._run = self._names.at(result.wall_time), result.run
        self._began = self._slot(result), result.media_time
        path = self._name_part() if self._names.is_folder else self._names.draft
        writer: Writer = self._kind(
            replace(self._target, value=str(path.absolute()), resume=False, is_part=True)
        )
        self._writer = writer
        return writer

    def _name_part(self) -> Path:
        names, name = self._names, self._name
        proof = self._run if names.is_folder else proofs.of_growing(names.draft, self._size)
        for path, number in names.free(name, self._ledger.next_number(name)):
            part = self._ledger.add(path, name, number, self._size, proof)
            if names.take(path):
                break
            self._ledger.remove(part)
        self._part, self._status, self._noted = part, path.lstat(), time.monotonic()
        return path

    def _measure(self, writer: Writer) -> None:
        if not self._part:
            before, self._size = self._size, self._names.draft.stat().st_size
            if self._size > before and self._kind.salvage(self._names.draft):
                self._name_part()
        elif self._names.is_folder:
            self._size = writer.bytes_written
            if time.monotonic() - self._noted > _NOTE_SECONDS:
                self._noted = time.monotonic()
                self._ledger.update(self._part._replace(size=self._size))
        else:
            with contextlib.suppress(FileNotFoundError):
                self._size = max(self._size, self._part.path.lstat().st_size)

    def _recover(self, part: Part) -> None:
        """Finish what a killed process was writing."""
        if self._names.is_folder:
            with contextlib.suppress(OSError):
                (part.path / PARTIAL).unlink()
            remove_empty_folders(part.path, self._names.root)
            self._finish(part, part.path.is_dir())
        else:
            self._finish(part, proofs.of_growing(part.path, part.size) == part.proof)

    def _finish(self, part: Part, is_ours: bool) -> None:
        if not is_ours:
            self._ledger.remove(part)
            return
        if not self._names.is_folder:
            with contextlib.suppress(PermissionError):
                self._kind.salvage(part.path)
            part = part._replace(size=part.path.stat().st_size, proof=proofs.of_finished(part.path))
        self._ledger.update(part._replace(ended=self._ledger.now()))

    @contextlib.contextmanager
    def _failing(self) -> Iterator[None]:
        """A writer knows its file only by the draft's name."""
        draft, shown = str(self._names.draft.absolute()), self._names.shown
        try:
            with writing(shown):
                yield
        except StreamsegError as error:
            raise StreamsegError(str(error).replace(draft, str(shown))) from None
