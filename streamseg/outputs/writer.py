"""What the sink asks of every output's writer."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from streamseg.arrays import Image
from streamseg.base.paths import user_path
from streamseg.base.results import Result
from streamseg.outputs.destinations import next_part
from streamseg.runtime.node import Context, Delivery, SourceState


@dataclass(frozen=True)
class Target:
    """Where a writer writes, and in what kind of run."""

    value: str  # of the output's setting
    settings: Any  # all of the sink's
    source: str
    live: bool
    resume: bool  # the sink was restarted, so what is there belongs to this run
    context: Context | None = None  # the sink's
    is_part: bool = False  # of a recording: `value` is new, and a file will be renamed

    @property
    def path(self) -> Path:
        return user_path(self.value)

    def first_part(self) -> Path:
        """For a recording that cannot be appended to."""
        return next_part(self.path) if self.resume else self.path


class Writer:
    """Made from a `Target`, in the sink's process."""

    bytes_written = 0  # a writer of folders counts them, for --split and --keep

    @staticmethod
    def salvage(path: Path) -> bool:
        """Mend a part's file, which may have been cut off. False if nothing is in it."""
        return path.stat().st_size > 0

    def takes(self, result: Result) -> bool:
        """False if this result needs a new file."""
        return True

    def write(self, result: Result, picture: Image | None) -> None:
        """`picture` is there if the output is registered with `needs_picture`."""
        raise NotImplementedError

    def notice(self, state: SourceState) -> None:
        """What a live source is doing, a few times a second."""

    def delivery(self) -> Delivery | None:
        """For an output that may give events up. Asked after `close` too."""
        return None

    def close(self) -> None:
        """Called after failures too."""
