"""The names of an output's parts."""

import itertools
import os
import re
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

from streamseg.base.errors import StreamsegError
from streamseg.base.paths import user_path

_FIELD = re.compile(r"%[%aAbBdFGHIjmMpsSTuUVwWyYzZ]")


class Names:
    """A fixed folder, and below it a pattern for strftime."""

    def __init__(self, value: str, is_folder: bool, dated: bool) -> None:
        if dated and "%" in _FIELD.sub("", value):
            raise StreamsegError(f"{value} has a % that is no date field; write %% for the sign")
        steps = Path(value).parts
        first = next((n for n, step in enumerate(steps) if dated and "%" in step), None)
        if first is None:
            path = user_path(value)
            if path.name in ("", ".."):
                raise StreamsegError(f"parts need a name, as in {path / 'NAME'}")
            self.root, self._pattern = path.parent, path.name.replace("%", "%%")
        else:
            self.root, self._pattern = user_path(str(Path(*steps[:first]))), "/".join(steps[first:])
        if ".." in self._pattern.split("/"):
            raise StreamsegError(f"{value} has .. after a date field")
        self.is_folder = is_folder
        self.shown = self.root / self._pattern
        self.claimed = self.root / self._pattern.replace("/", "%")  # in a folder that stays
        self.ledger = self.root / f".streamseg-{zlib.crc32(os.fsencode(self._pattern)):x}.parts"
        self.draft = self.ledger.with_suffix(f".new{self.shown.suffix}")

    def at(self, wall_time: float) -> str:
        """Below `root`, in local time."""
        moment = time.localtime(wall_time)
        return _FIELD.sub(lambda field: time.strftime(field[0], moment), self._pattern)

    def free(self, name: str, first: int) -> Iterator[tuple[Path, int]]:
        """Those of NAME, NAME.2 and so on that do not exist, with their numbers."""
        plain = self.root / name
        stem, suffix = (plain.name, "") if self.is_folder else (plain.stem, plain.suffix)
        for number in itertools.count(first):
            path = plain if number == 1 else plain.with_name(f"{stem}.{number}{suffix}")
            if not os.path.lexists(path):
                yield path, number

    def take(self, path: Path) -> bool:
        """Make the folder, or give the draft this name. False if someone else was faster."""
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            if self.is_folder:
                path.mkdir()
            else:
                _rename(self.draft, path)
        except FileExistsError:
            return False
        except FileNotFoundError:
            if not (self.is_folder or self.draft.exists()):
                raise
            return False  # another camera has just removed the empty folder
        return True


def _rename(old: Path, new: Path) -> None:
    """Unlike a plain rename, it replaces nothing."""
    try:
        new.hardlink_to(old)
    except OSError:  # FAT has no links
        if os.path.lexists(new):
            raise FileExistsError from None
        old.rename(new)
    else:
        old.unlink()
