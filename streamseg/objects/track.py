"""One object over time: followed while it shows, let go when it vanishes, and sought again."""

import copy
from collections.abc import Callable
from typing import cast

import numpy as np

from streamseg.arrays import ByteMap, Matrix
from streamseg.base.results import ObjectState
from streamseg.objects.config import TrackerConfig
from streamseg.objects.crop import Crop
from streamseg.objects.filters import FilterCue
from streamseg.objects.frame import VideoFrame
from streamseg.objects.mask_tracker import MaskTracker
from streamseg.objects.paper_tracker import PaperTracker
from streamseg.objects.parameters import LIFE
from streamseg.objects.search import AppearanceModel, Search


class Track:
    """While `state` is "tracked", `tracker` holds the mask and `odds` the evidence for it."""

    def __init__(self, config: TrackerConfig, appearance: AppearanceModel, born: int) -> None:
        self._config, self.appearance, self.born = config, appearance, born
        self.state: ObjectState = "lost"
        self.confidence = 0.0
        self.found_at: int | None = None  # the frame in which a search last found it
        self.has_expired = False
        self.tracker: MaskTracker | None = None
        # A start from a box or a point is made again once a second frame shows what moves.
        self.reconsider: Callable[[VideoFrame], tuple[Crop, ByteMap]] | None = None
        self._search: Search | None = Search(appearance, None, np.zeros(2))
        self._last_good: tuple[AppearanceModel, tuple[Crop, ByteMap], np.ndarray] | None = None

    def place(self, crop: Crop, mask: ByteMap) -> None:
        """Follow it from here."""
        kind = PaperTracker if self._config.is_paper else MaskTracker
        self.tracker = kind(self._config, crop, mask)
        self.odds: Matrix = mask.astype(np.float32)
        self._seen(crop, mask, AppearanceModel.of(crop, mask))

    def correct(self, crop: Crop, mask: ByteMap) -> None:
        """It is known to be here. The frame may be an old one: `update` then goes on from there."""
        self.reconsider, self._last_good = None, None
        self.appearance = AppearanceModel.of(crop, mask)
        self._resume(crop, mask)

    def interrupt(self) -> None:
        """The next frame will not continue the last, so only the appearance still holds."""
        self.state, self.confidence, self.tracker = "lost", 0.0, None
        self.reconsider = None
        self._search, self._last_good = Search(self.appearance, None, np.zeros(2)), None

    def update(self, frame: VideoFrame, taken: ByteMap | None) -> None:
        """`taken` marks, at the reduced size, where the other objects were a frame ago."""
        if self.reconsider:
            start, self.reconsider = self.reconsider(frame), None
            self.appearance, self._last_good = AppearanceModel.of(*start), None
            self.place(*start)
        share = self._follow(frame, taken) if self.state == "tracked" else 0.0
        if share >= LIFE.dwindled or (not self._config.recover and self.tracker):
            return
        if self._search is None and self._last_good:
            self._search = Search(copy.copy(self._last_good[0]), *self._last_good[1:])
        cues = self.tracker.cues if self.tracker else {}
        verifier = cast(
            FilterCue | None, cues.get("deep", cues.get("context") if frame.is_grey else None)
        )
        found = self._search.find(frame, taken, verifier) if self._search else None
        shown = share * self.appearance.area * frame.area
        if found and found[0].area_of(found[1]) > LIFE.regrowth * shown:
            self._resume(*found)
        elif self.state == "occluded" and frame.time - self._seen_at > LIFE.occluded_seconds:
            self.state = "lost"

    def _follow(self, frame: VideoFrame, taken: ByteMap | None) -> float:
        """Returns how much of its usual area shows."""
        assert self.tracker
        crop, mask, self.odds = self.tracker.propose(frame, taken)
        seen = AppearanceModel.of(crop, mask) if mask.any() else None
        if seen and self.tracker.learnt_at == frame.index:  # under a new light
            self.appearance.colours, self._last_good = seen.colours, None
        share = seen.area / self.appearance.area if seen else 0.0
        if seen and self._config.recover:
            is_alike = seen.likeness(self.appearance) > LIFE.least_likeness
            seen = seen if share > LIFE.remnant and is_alike else None
        if seen is None:
            left = _touches_frame_edge(self.tracker.crop, self.tracker.mask)
            self.state = "lost" if left or not self._config.recover else "occluded"
            self.confidence = 0.0
            self.appearance = copy.copy(self._last_good[0]) if self._last_good else self.appearance
            return 0.0
        pace = min(1.0, share) ** 2  # the last sliver of a hidden object says little about it
        self.tracker.accept(crop, mask, pace)
        self.appearance.follow(seen, frame.time - self._seen_at, pace)
        self._seen(crop, mask, seen)
        return share

    def _resume(self, crop: Crop, mask: ByteMap) -> None:
        if self.tracker is None:
            self.place(crop, mask)
            return
        self.tracker.jump(crop, mask)
        self.odds = mask.astype(np.float32)
        self._seen(crop, mask, AppearanceModel.of(crop, mask))
        self._search = None

    def _seen(self, crop: Crop, mask: ByteMap, seen: AppearanceModel) -> None:
        assert self.tracker
        share = seen.area / self.appearance.area
        self.state, self._seen_at = "tracked", crop.frame.time
        self.confidence = seen.likeness(self.appearance) * min(share, 1 / share) ** 0.5
        if share >= LIFE.healthy or self._last_good is None:
            self._last_good = copy.copy(self.appearance), (crop, mask), self.tracker.velocity
            self._search = None


def _touches_frame_edge(crop: Crop, mask: ByteMap) -> bool:
    centre, size = crop.box_of(mask)
    margin = LIFE.edge * crop.frame.size
    return bool((np.minimum(centre, crop.frame.size - centre) - size / 2 < margin).any())
