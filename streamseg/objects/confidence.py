"""The chance that a mask is on the right thing, from a few signs and a logistic model.

The cues learn whatever the mask covers, so after a slip they are soon as sure as before. These
signs compare with an anchor that hardly learns, or remember the slip itself.
"""

import math

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Matrix
from streamseg.objects.appearance import Appearance
from streamseg.objects.parameters import FINDING, LIFE, MEMORY, TRUST, WEIGHTING, Signs
from streamseg.vision.averaging import blend


class Trust:
    """Follows one object from the last mask that was given for it."""

    def __init__(self, anchor: Appearance) -> None:
        self.anchor = anchor
        self.restart(LIFE.given)

    @property
    def chance(self) -> float:
        return _chance(self._odds)

    def restart(self, chance: float) -> None:
        self._odds = math.log(chance / (1 - chance))
        self._continuity, self._wholeness = 1.0, 0.0
        self._now = np.array([1.0, 0.0])  # the same two, of the last few frames

    def observe(self, recent: Appearance, seen: Appearance, pixels: float, seconds: float) -> None:
        """Take in a mask that was followed from the last one."""
        now = np.array([recent.correlation(seen), math.log(seen.area / recent.area)])
        is_shock = now[0] < self._now[0] - LIFE.shock
        self._now = now if is_shock else blend(self._now, now, seconds, LIFE.trust_seconds)
        correlation, growth = self._now.tolist()
        self._continuity = min(correlation, blend(self._continuity, 1.0, seconds, MEMORY.slip))
        self._wholeness = min(growth, blend(self._wholeness, 0.0, seconds, MEMORY.slip))
        signs = self._signs(seen, pixels, self._continuity, self._wholeness, 0.0)
        odds = _log_odds(signs, TRUST)
        self._odds = odds if is_shock else blend(self._odds, odds, seconds, LIFE.trust_seconds)
        if self.chance > LIFE.sure:
            self.anchor = self.anchor.blended(seen, seconds, MEMORY.original)

    def judge(
        self, last: Appearance, seen: Appearance, pixels: float, separation: float, doubt: float
    ) -> float:
        """The chance that a find is the object, which looked like `last`. `doubt` is log-odds."""
        resizing = -abs(math.log(seen.area / last.area))
        signs = self._signs(seen, pixels, last.correlation(seen), resizing, separation)
        return _chance(_log_odds(signs, FINDING) - doubt)

    def _signs(
        self,
        seen: Appearance,
        pixels: float,
        continuity: float,
        wholeness: float,
        separation: float,
    ) -> Signs:
        likeness = self.anchor.distance(seen), self.anchor.correlation(seen)
        size = min(math.log(pixels / LIFE.usual_pixels), 2)
        return Signs(*likeness, continuity, wholeness, size, separation, 1.0)


def separation(mask: ByteMap, odds: Matrix) -> float:
    """How well a mask stands out: its mean evidence, less that around it."""
    clipped = odds.clip(-WEIGHTING.surest, WEIGHTING.surest)
    around = cv2.dilate(mask, None, iterations=4) - mask
    return cv2.mean(clipped, mask)[0] - cv2.mean(clipped, around)[0]


def _log_odds(signs: Signs, weights: Signs) -> float:
    return sum(sign * weight for sign, weight in zip(signs, weights, strict=True))


def _chance(odds: float) -> float:
    return (1 + math.tanh(odds / 2)) / 2
