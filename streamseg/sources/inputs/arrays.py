"""Frames that the calling program hands over, in place of a uri."""

from collections.abc import Iterable

from streamseg.runtime.node import Gap
from streamseg.sources.frames import Decoded, to_bgr
from streamseg.sources.inputs.base import Frames, StoredInput
from streamseg.sources.settings import SourceSettings


class ArrayInput(StoredInput):
    def __init__(self, settings: SourceSettings, arrays: Iterable[object]) -> None:
        super().__init__(settings)
        self._arrays = arrays

    def frames(self) -> Frames:
        for index, array in enumerate(self._arrays):
            if isinstance(array, Decoded | Gap):  # pushed, with a time of its own
                yield array
            else:
                yield Decoded(to_bgr(array, f"frame {index}"), index / self.settings.fps)
