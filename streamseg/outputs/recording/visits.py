"""Records only while things are in view, and for a margin before and after."""

import logging
import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from streamseg.arrays import Image
from streamseg.base.results import Result
from streamseg.net import published
from streamseg.outputs.recording.series import Series
from streamseg.outputs.writer import Writer
from streamseg.runtime.node import SourceState

MOST_HELD = 16 << 20  # bytes
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 85]
_CATCH_UP = 3  # held frames that are written with each new one; all at once would stall a camera

log = logging.getLogger(__name__)


class _Held(NamedTuple):
    media_time: float
    result: bytes
    jpeg: bytes

    @property
    def size(self) -> int:
        return len(self.result) + len(self.jpeg)


class Visits(Writer):
    """Each visit begins a part in every one of `outputs`."""

    def __init__(self, outputs: Sequence[Series], margin: float, with_pictures: bool) -> None:
        self._outputs, self._margin, self._with_pictures = outputs, margin, with_pictures
        self._before: deque[_Held] = deque()  # written only if something comes
        self._owed: deque[_Held | None] = deque()  # None is the end of a visit
        self._size = 0  # of both
        self._last_seen = -math.inf
        self._is_recording = self._has_warned = False

    def write(self, result: Result, picture: Image | None) -> None:
        now = result.media_time
        while self._before and self._before[0].media_time < now - self._margin:
            self._size -= self._before.popleft().size
        if result.regions or (result.counts and result.counts.blind):  # then there may be things
            self._last_seen, self._is_recording = now, True
            self._owed += self._before
            self._before.clear()
        elif self._is_recording and now > self._last_seen + self._margin:
            self._is_recording = False
            self._owed.append(None)
        self._pay(_CATCH_UP)
        if self._is_recording and not self._owed:
            for output in self._outputs:
                output.write(result, picture)
        elif self._margin:
            self._hold(result, picture)
        if not self._is_recording:
            for output in self._outputs:
                output.tidy()

    def notice(self, state: SourceState) -> None:
        if state != "streaming":
            self._pay(_CATCH_UP)
        for output in self._outputs:
            output.notice(state)

    def close(self) -> None:
        self._pay(len(self._owed))

    def _hold(self, result: Result, picture: Image | None) -> None:
        jpeg = b""
        if self._with_pictures and picture is not None:
            jpeg = cv2.imencode(".jpg", picture, _JPEG)[1].tobytes()
        held = _Held(result.media_time, published.encode(result), jpeg)
        (self._owed if self._is_recording else self._before).append(held)
        self._size += held.size
        while self._size > MOST_HELD and self._owed:
            self._pay(1)
        while self._size > MOST_HELD:
            oldest = self._before.popleft()
            self._size -= oldest.size
            if not self._has_warned:
                self._has_warned, seconds = True, held.media_time - oldest.media_time
                log.warning("--only-things has room for %.1f s before a thing comes", seconds)

    def _pay(self, count: int) -> None:
        owed, self._owed = self._owed, deque()  # after a failure, `close` must not write on
        for _ in range(min(count, len(owed))):
            if (held := owed.popleft()) is None:
                for output in self._outputs:
                    output.end_part()
                continue
            self._size -= held.size
            result, jpeg = published.decode(held.result), np.frombuffer(held.jpeg, np.uint8)
            assert isinstance(result, Result)
            picture = cv2.imdecode(jpeg, cv2.IMREAD_COLOR) if held.jpeg else None
            for output in self._outputs:
                output.write(result, picture)
        self._owed = owed
