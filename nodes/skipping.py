"""Lets a node that keeps state pass over the frames that repeat an earlier one."""

from typing import Generic, TypeVar

from streamseg.base.results import Stamp

Inputs = TypeVar("Inputs")


class Skipper(Generic[Inputs]):
    def __init__(self) -> None:
        self._last: Stamp | None = None
        self._skipped: list[Inputs] = []

    def due(self, stamp: Stamp, inputs: Inputs, may_skip: bool = True) -> list[Inputs]:
        """The frames to work on now, if any.

        A change comes with the frame before it, or it would seem to have taken the whole pause.
        """
        if may_skip and stamp.is_like(self._last):
            self._skipped = [inputs]
            return []
        skipped, self._skipped, self._last = self._skipped, [], stamp
        return [*skipped, inputs] if stamp.has_changed else [inputs]
