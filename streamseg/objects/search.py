"""Knows what an object looks like, and finds it again in the whole frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Floats, Matrix
from streamseg.objects.colour import colour_shares, log_odds
from streamseg.objects.crop import Crop, window_around
from streamseg.objects.cut import graph_cut
from streamseg.objects.filters import FilterCue
from streamseg.objects.frame import VideoFrame
from streamseg.objects.parameters import HISTOGRAMS, LIFE, MEMORY, SEARCH, STARTING, WEIGHTING
from streamseg.vision.averaging import blend


@dataclass
class AppearanceModel:
    """What identifies an object. Sizes are shares of the frame, so they outlast a new size."""

    colours: Floats
    size: np.ndarray  # width, height
    area: float

    @classmethod
    def of(cls, crop: Crop, mask: ByteMap) -> "AppearanceModel":
        size = crop.box_of(mask)[1] / crop.frame.size
        return cls(colour_shares(crop, mask)[1], size, crop.area_of(mask) / crop.frame.area)

    def likeness(self, other: "AppearanceModel") -> float:
        return min(1.0, float(np.sqrt(self.colours * other.colours).sum()))

    def follow(self, seen: "AppearanceModel", seconds: float, pace: float) -> None:
        self.colours = blend(self.colours, seen.colours, seconds * pace, MEMORY.identity)
        self.size = blend(self.size, seen.size, seconds, MEMORY.recent)
        self.area = blend(self.area, seen.area, seconds, MEMORY.recent)


class Search:
    """A search for one object, begun at the last frame in which it was well seen."""

    def __init__(
        self, appearance: AppearanceModel, last: tuple[Crop, ByteMap] | None, velocity: np.ndarray
    ) -> None:
        self._appearance, self._velocity = appearance, velocity
        self._decoys: Matrix | None = None
        self._has_rival = False
        if last:
            crop, mask = last
            self._place, self._time = crop.centroid_of(mask), crop.frame.time
            own = crop.on_reduced(mask)
            self._decoys = self._response(crop.frame, own)
            peak = self._response(crop.frame, None).max()
            self._has_rival = self._decoys.max() > SEARCH.rivalry * peak

    def find(
        self, frame: VideoFrame, taken: ByteMap | None, verifier: FilterCue | None
    ) -> tuple[Crop, ByteMap] | None:
        """Colours propose a place. A `verifier` that has learnt the object helps to decide."""
        response = self._response(frame, taken)
        scale = frame.size / response.shape[::-1]
        if self._decoys is not None and self._decoys.shape == response.shape:
            response -= self._decoys / 2
            response *= self._within_reach(frame, scale)
        _, peak, _, place = cv2.minMaxLoc(response)
        if peak < SEARCH.least_response:
            return None
        size = self._appearance.size * frame.size
        crop = Crop(frame, window_around((np.array(place) + 0.5) * scale, size, frame.shape))
        rim = np.zeros_like(crop.grey)
        down, across = (side // 13 for side in crop.shape)
        rim[down:-down, across:-across] = 1
        around = (colour_shares(crop, rim)[0] + frame.colour_shares) / 2
        odds = log_odds(np.stack((around, self._appearance.colours))).take(crop.colours)
        surest = WEIGHTING.surest
        if verifier:
            odds = (odds.clip(-surest, surest) + 2 * verifier.evidence(crop, rim)) / 3
        if taken is not None:
            odds[crop.sample(taken) > 0] = -surest
        mask = largest_part(graph_cut(odds, crop.image, SEARCH.smoothness, STARTING.flat_cost))
        if not mask.any():
            return None
        found = AppearanceModel.of(crop, mask)
        fits = SEARCH.least_area < found.area / self._appearance.area < 1 / SEARCH.least_area
        likeness = found.likeness(self._appearance)
        if verifier and crop.is_grey:  # most things have the same greys
            likeness = min(likeness, verifier.likeness(crop, mask))
        elif verifier:
            likeness += verifier.likeness(crop, mask) - SEARCH.neutral_cosine
        return (crop, mask) if fits and likeness > SEARCH.least_likeness else None

    def _response(self, frame: VideoFrame, hidden: ByteMap | None) -> Matrix:
        """At each reduced pixel, how full of the object's colours a box of its size is."""
        colours = self._appearance.colours
        common = 2 * frame.colour_shares
        typical = (colours / (colours + common + HISTOGRAMS.least_share)).take(frame.colours)
        if hidden is not None:
            typical[hidden > 0] = 0
        box = np.maximum(1, SEARCH.core * self._appearance.size * typical.shape[::-1]).astype(int)
        return cv2.blur(typical, tuple(box.tolist()), borderType=cv2.BORDER_CONSTANT)

    def _within_reach(self, frame: VideoFrame, scale: np.ndarray) -> ByteMap:
        """Near the way that it was going. With a look-alike about, that stays a narrow lane."""
        seconds = frame.time - self._time
        reach = (self._appearance.size * frame.size).max()
        if not self._has_rival:
            reach += (SEARCH.reach + SEARCH.reach_per_second * seconds) * frame.size.max()
        ends = (self._place, self._place + self._velocity * min(seconds, LIFE.occluded_seconds))
        first, last = (tuple((end / scale).clip(-1e4, 1e4).astype(int).tolist()) for end in ends)
        lane = np.zeros(frame.colours.shape, np.uint8)
        return cv2.line(lane, first, last, 1, int(np.clip(2 * reach / scale[0], 1, 10_000)))


def largest_part(mask: ByteMap) -> ByteMap:
    count, parts, stats, _ = cv2.connectedComponentsWithStats(mask)
    return (
        mask if count <= 2 else (parts == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()).view(np.uint8)
    )
