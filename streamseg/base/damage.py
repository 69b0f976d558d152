"""Frames that a source should have had, but that are missing or cannot be trusted."""

import logging
import math
import time
from typing import NamedTuple

_LOG_SECONDS = 10.0

log = logging.getLogger(__name__)


class Damaged(NamedTuple):
    """A reader yields this in place of frames. They get no result, but keep their indices."""

    reason: str  # a line for the log, which names the source
    frames: int = 1


class DamageLog:
    """Counts every damaged frame, and logs without flooding."""

    def __init__(self) -> None:
        self.frames = 0
        self._logged_at = -math.inf

    def note(self, damage: Damaged) -> None:
        self.frames += damage.frames
        if time.monotonic() - self._logged_at >= _LOG_SECONDS:
            self._logged_at = time.monotonic()
            log.warning("%s; damaged frames are skipped (%d so far)", damage.reason, self.frames)
