"""The list of an output's parts, which outlives the run. Only what is in it is ever deleted."""

import contextlib
import logging
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from streamseg.base.errors import StreamsegError

# The journal stays, so that its room is there when the disk is full.
_SCHEMA = """
PRAGMA journal_mode = PERSIST;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS parts (id INTEGER PRIMARY KEY, name, size, proof, ended);
CREATE TABLE IF NOT EXISTS state (id INTEGER PRIMARY KEY, name, number, clock, wall_time);
"""

log = logging.getLogger(__name__)


class Part(NamedTuple):
    id: int
    path: Path
    size: int
    proof: str  # tells it from whatever may take its place
    ended: float | None  # by the ledger's clock


class Ledger:
    """Its clock is steady during a run, and between runs adds what the wall clock has gained.

    So a wall clock that is set while it runs, as on a board without a battery, ages no part.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._opened = path, time.monotonic()
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._failing():
            try:
                self._load()
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    raise
                log.warning("%s is damaged, so the parts until now will not be deleted", path)
                self.close()
                path.unlink()
                self._load()

    def now(self) -> float:
        return self._clock + time.monotonic() - self._opened

    def next_number(self, name: str) -> int:
        """Numbers go on rising when the first ones have been deleted."""
        return self._number + 1 if os.fsencode(name) == self._name else 1

    def add(self, path: Path, name: str, number: int, size: int, proof: str) -> Part:
        self._name, self._number = os.fsencode(name), number
        below = os.fsencode(path.relative_to(self._path.parent))
        row = self._change("INSERT INTO parts VALUES (NULL, ?, ?, ?, NULL)", below, size, proof)
        return Part(row, path, size, proof, None)

    def update(self, part: Part) -> None:
        """A part that has ended is updated no more."""
        self._change("UPDATE parts SET size=?, proof=?, ended=? WHERE id=?", *part[2:], part.id)
        self.size += 0 if part.ended is None else part.size

    def remove(self, part: Part) -> None:
        self._change("DELETE FROM parts WHERE id=?", part.id)
        self.size -= 0 if part.ended is None else part.size

    def finished(self, count: int, after: int = 0) -> list[Part]:
        """The oldest, in the order of writing, whatever their names and dates say."""
        return self._select("ended NOT NULL AND id > ? ORDER BY id LIMIT ?", after, count)

    def unfinished(self) -> list[Part]:
        return self._select("ended IS NULL")

    def close(self) -> None:
        self._database.close()

    def _load(self) -> None:
        # The run's claim keeps others out, and SQLite's own locks fail on some network shares.
        database = sqlite3.connect(
            f"{self._path.absolute().as_uri()}?nolock=1", uri=True, check_same_thread=False
        )
        self._database = database
        database.executescript(_SCHEMA)
        state = database.execute("SELECT name, number, clock, wall_time FROM state").fetchone()
        self._name, self._number, clock, wall_time = state or (b"", 0, 0.0, time.time())
        self._wall_time = max(wall_time, time.time())
        self._clock: float = clock + self._wall_time - wall_time
        total = database.execute("SELECT total(size) FROM parts WHERE ended NOT NULL").fetchone()
        self.size: float = total[0]  # of the finished parts

    def _select(self, condition: str, *values: object) -> list[Part]:
        with self._failing():
            rows = self._database.execute(f"SELECT * FROM parts WHERE {condition}", values)
            return [
                Part(n, self._path.parent / os.fsdecode(name), *rest) for n, name, *rest in rows
            ]

    def _change(self, statement: str, *values: object) -> int:
        wall_time = max(time.time(), self._wall_time + time.monotonic() - self._opened)
        state = self._name, self._number, self.now(), wall_time
        with self._failing(), self._database:
            self._database.execute("REPLACE INTO state VALUES (1, ?, ?, ?, ?)", state)
            return self._database.execute(statement, values).lastrowid or 0

    @contextlib.contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise StreamsegError(f"cannot write {self._path}: {error}") from None
