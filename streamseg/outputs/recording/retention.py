"""Deletes the oldest parts, a little at a time."""

import contextlib
import itertools
import logging
import os
import time
from collections.abc import Iterator
from pathlib import Path

from streamseg.outputs.label_images import is_sealed
from streamseg.outputs.recording import proofs
from streamseg.outputs.recording.ledger import Ledger, Part
from streamseg.outputs.recording.names import Names
from streamseg.outputs.recording.plan import Limit

_AUDITED = 100  # parts that are looked for before each deletion

log = logging.getLogger(__name__)


class Retention:
    def __init__(self, ledger: Ledger, names: Names, keep: Limit) -> None:
        self._ledger, self._names, self._keep = ledger, names, keep
        self._steps: Iterator[bool] = iter(())
        self._audited = 0  # the id of the last

    def work(self, growing: int, seconds: float) -> None:
        """Go on for about so long. `growing` is the size of the part that is being written."""
        self._growing, deadline = growing, time.monotonic() + seconds
        while self._keep != Limit():
            if not next(self._steps, False):
                if not self._due():
                    return
                self._steps = self._delete_oldest()
            elif time.monotonic() > deadline:
                return

    def _due(self) -> Part | None:
        for part in self._ledger.finished(1):
            is_old = self._ledger.now() - (part.ended or 0) > self._keep.seconds
            if is_old or self._ledger.size + self._growing > self._keep.size:
                return part
        return None

    def _delete_oldest(self) -> Iterator[bool]:
        # Parts that the user has taken away must not count against those that are left.
        batch = self._ledger.finished(_AUDITED, self._audited)
        self._audited = batch[-1].id if len(batch) == _AUDITED else 0
        for each in batch:
            if not os.path.lexists(each.path):
                self._ledger.remove(each)
                yield True
        if part := self._due():
            try:
                yield from self._delete(part)
            except OSError as error:  # no reason to stop recording
                log.warning("cannot delete %s: %s", part.path, error.strerror)
            self._ledger.remove(part)
            remove_empty_folders(part.path, self._names.root)
        yield True

    def _delete(self, part: Part) -> Iterator[bool]:
        if not self._names.is_folder:
            if proofs.of_finished(part.path) == part.proof:
                part.path.unlink()
            elif os.path.lexists(part.path):
                log.warning("%s has been changed, so it is not deleted", part.path)
        elif part.path.is_dir() and not part.path.is_symlink():
            with os.scandir(part.path) as entries:
                for entry in entries:
                    path = Path(entry)
                    if entry.is_file(follow_symlinks=False) and is_sealed(path, part.proof):
                        path.unlink()
                    yield True


def remove_empty_folders(path: Path, root: Path) -> None:
    """Those that a part was, or was in."""
    for folder in itertools.takewhile(lambda each: each != root, (path, *path.parents)):
        with contextlib.suppress(OSError):
            folder.rmdir()
