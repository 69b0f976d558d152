"""How much work each frame is worth: none for a repeat, and most for a keyframe."""

import math
import random

import msgspec

from streamseg.arrays import Image
from streamseg.base.results import Stamp
from streamseg.vision.change import ChangeDetector

REFRESH_SECONDS = 1.0  # so often a still picture is worked on, for the sake of all that keeps time
_SETTLE_SECONDS = 0.5  # the longest that work goes on after a change, while speeds fall to 0
_BUSY_SHARE = 0.5  # of the picture; if less changes, keyframes are further apart,
_LONGEST_STRETCH = 3.3  # by up to this factor
_DITHER = 0.4  # of the time between keyframes


class Schedule:
    """For one epoch. Cameras that are `one_of_many` must not all take keyframes at one moment."""

    def __init__(self, key_seconds: float, skips_still: bool, one_of_many: bool = False) -> None:
        self._key_seconds, self._skips_still = key_seconds, skips_still
        self._dither = _DITHER * key_seconds * one_of_many
        self._changes = ChangeDetector()
        self._worked_on: Stamp | None = None  # the last frame that was no repeat
        self._settling = self._towards_key = math.inf  # seconds
        self._turns = [0, 0]  # of other frames, and of keyframes

    def mark(self, stamp: Stamp, image: Image) -> Stamp:
        share, time, last = self._changes.measure(image), stamp.media_time, self._worked_on
        seconds = time - last.media_time if last else 0.0
        if share:  # a short change, such as a codec's keyframe, needs only a short look
            self._settling = min(self._settling + min(seconds, 0.1), _SETTLE_SECONDS)
        elif last and self._skips_still and self._settling <= 0 <= seconds < REFRESH_SECONDS:
            return self._marked(stamp, False, False, last.index)
        else:
            self._settling = max(self._settling - seconds, 0)
        self._worked_on = stamp
        self._towards_key += abs(seconds) * min(max(share / _BUSY_SHARE, 1 / _LONGEST_STRETCH), 1)
        if is_key := self._towards_key >= self._key_seconds:
            self._towards_key = random.uniform(-self._dither, self._dither) if self._dither else 0.0
        return self._marked(stamp, share > 0, is_key, None)

    def _marked(self, stamp: Stamp, has_changed: bool, is_key: bool, repeats: int | None) -> Stamp:
        self._turns[is_key] += 1
        turn = self._turns[is_key] - 1
        return msgspec.structs.replace(
            stamp, has_changed=has_changed, is_key=is_key, repeats=repeats, turn=turn
        )
