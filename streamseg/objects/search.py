"""Proposes where a hidden object may be. Whether it is the object is for its track to judge."""

from typing import NamedTuple

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Matrix
from streamseg.objects.appearance import Appearance
from streamseg.objects.background import background_odds
from streamseg.objects.colour import colour_shares, log_odds
from streamseg.objects.config import Cue
from streamseg.objects.crop import Box, Crop, window_around
from streamseg.objects.cut import graph_cut
from streamseg.objects.frame import VideoFrame
from streamseg.objects.parameters import BACKGROUND, HISTOGRAMS, SEARCH, STARTING, WEIGHTING


class Sighting(NamedTuple):
    crop: Crop
    mask: ByteMap
    velocity: np.ndarray


class Candidate(NamedTuple):
    crop: Crop
    mask: ByteMap
    odds: Matrix
    detour: float  # from the way that it was going, in the object's own sizes


class Search:
    """A search for one object, begun at the last frame in which it was well seen."""

    def __init__(self, appearance: Appearance, last: Sighting | None) -> None:
        self._appearance, self._last = appearance, last
        self._decoys: Matrix | None = None
        self.has_rival = False  # a look-alike was in view beside it
        if last:
            frame = last.crop.frame
            self._decoys = self._response(frame, last.crop.on_reduced(last.mask))
            strongest = self._response(frame, None).max()
            self.has_rival = bool(self._decoys.max() > SEARCH.rivalry * strongest)

    def propose(
        self, frame: VideoFrame, taken: ByteMap | None, cues: list[Cue]
    ) -> Candidate | None:
        """Colours give the place. They, its shape and the `cues` that know it give the mask."""
        appearance, response = self._appearance, self._response(frame, taken)
        scale, size = frame.size / response.shape[::-1], appearance.size * frame.size
        detours = self._detours(frame, response.shape)
        if self._decoys is not None and self._decoys.shape == response.shape:
            response -= self._decoys / 2
        if response.max() < SEARCH.least_response:
            return None
        x, y = cv2.minMaxLoc(response / (1 + SEARCH.nearness * detours))[3]
        centre = np.array([x + 0.5, y + 0.5]) * scale
        crop = Crop(frame, window_around(centre, size, frame.shape))
        box = Box(*np.r_[centre - size / 2, np.maximum(size, 1)].round().astype(int).tolist())
        shape = crop.sample(appearance.template[..., 3] / np.float32(255), box)
        expected, surest = (shape > 0.5).view(np.uint8), WEIGHTING.surest
        around = (colour_shares(crop, expected)[0] + frame.colour_shares) / 2
        odds = log_odds(np.stack((around, appearance.colours))).take(crop.colours)
        each = [odds, *(cue.evidence(crop, expected) for cue in cues)]
        odds = np.clip(each, -surest, surest).mean(axis=0) + (shape - np.float32(0.5))
        if frame.differences is not None:
            odds += background_odds(crop)
        if taken is not None:
            odds[crop.sample(taken) > 0] = -surest
        mask = largest_part(graph_cut(odds, crop.image, SEARCH.smoothness, STARTING.flat_cost))
        return Candidate(crop, mask, odds, float(detours[y, x])) if mask.any() else None

    def _response(self, frame: VideoFrame, hidden: ByteMap | None) -> Matrix:
        """At each reduced pixel, how full of the object's colours a box of its size is."""
        colours = self._appearance.colours
        common = 2 * frame.colour_shares
        typical = (colours / (colours + common + HISTOGRAMS.least_share)).take(frame.colours)
        if frame.differences is not None:
            nearest = cv2.INTER_NEAREST
            shows = cv2.resize(frame.differences, typical.shape[::-1], interpolation=nearest)
            typical[shows < BACKGROUND.noise] = 0
        if hidden is not None:
            typical[hidden > 0] = 0
        box = np.maximum(1, SEARCH.core * self._appearance.size * typical.shape[::-1]).astype(int)
        return cv2.blur(typical, tuple(box.tolist()), borderType=cv2.BORDER_CONSTANT)

    def _detours(self, frame: VideoFrame, shape: tuple[int, ...]) -> Matrix:
        """How far each reduced pixel is from the way that it was going; 0 if that is not known."""
        if self._last is None:
            return np.zeros(shape, np.float32)
        crop, mask, velocity = self._last
        scale = shape[1] / frame.size[0]
        start = crop.centroid_of(mask) * scale
        way = velocity * (frame.time - crop.frame.time) * scale
        x, y = (
            np.arange(shape[1 - axis], dtype=np.float32) - np.float32(start[axis])
            for axis in (0, 1)
        )
        across, down = way.astype(np.float32)
        along = ((x * across + y[:, None] * down) / (across**2 + down**2 + 1)).clip(0, 1)
        side = np.float32(scale * (self._appearance.area * frame.area) ** 0.5)
        return cv2.magnitude(x - along * across, y[:, None] - along * down) / side


def largest_part(mask: ByteMap) -> ByteMap:
    count, parts, stats, _ = cv2.connectedComponentsWithStats(mask)
    return (
        mask if count <= 2 else (parts == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()).view(np.uint8)
    )
