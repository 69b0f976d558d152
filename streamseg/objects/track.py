"""One object's life: tracked while its mask can be trusted, sought while hidden, then expired.

tracked --doubt, or no mask--> occluded --3 s, or at the frame's edge--> lost --> expired
   ^------- a find, a correction, or doubt that clears within a moment -----'
"""

import math
from collections.abc import Callable

import numpy as np

from streamseg.arrays import ByteMap, Matrix
from streamseg.base.results import ObjectState
from streamseg.objects.appearance import Appearance
from streamseg.objects.confidence import Trust, separation
from streamseg.objects.config import TrackerConfig
from streamseg.objects.crop import Crop
from streamseg.objects.filters import FilterCue
from streamseg.objects.frame import VideoFrame
from streamseg.objects.mask_tracker import MaskTracker
from streamseg.objects.paper_tracker import PaperTracker
from streamseg.objects.parameters import LIFE, MEMORY
from streamseg.objects.search import Search, Sighting
from streamseg.vision.averaging import blend


class Track:
    """While `state` is "tracked", `tracker` holds the mask and `odds` the evidence for it."""

    odds: Matrix

    def __init__(self, config: TrackerConfig, appearance: Appearance, born: int) -> None:
        self._config, self.appearance, self.born = config, appearance, born
        self.state: ObjectState = "lost"
        self.found_at: int | None = None  # the frame in which a search last found it
        self.has_expired = False
        self.tracker: MaskTracker | None = None
        # A start from a box or a point is made again once a second frame shows what moves.
        self.reconsider: Callable[[VideoFrame], tuple[Crop, ByteMap]] | None = None
        self._trust = Trust(appearance)
        self._is_following = False  # which goes on unseen for a moment, in case doubt clears
        self._seen_at: float | None = None
        self._sought_at = -math.inf
        self._last_good: tuple[Appearance, Sighting] | None = None
        self._search: Search | None = None
        self.is_guided = False  # its mask came from the movers
        self.is_moving, self._pace = False, np.zeros(2)
        self._began = 0.0

    @property
    def seen_at(self) -> float:
        return self._seen_at or 0.0

    @property
    def confidence(self) -> float:
        return self._trust.chance if self.state == "tracked" else 0.0

    def place(self, crop: Crop, mask: ByteMap) -> None:
        """Follow it from here, as if for the first time."""
        self.tracker, self.appearance = None, Appearance.of(crop, mask)
        self._trust.anchor = self.appearance
        self._resume(crop, mask, LIFE.given)
        self._began = crop.frame.time

    def correct(self, crop: Crop, mask: ByteMap) -> None:
        """It is known to be here. The frame may be an old one: `update` then goes on from there."""
        self.reconsider, self.appearance = None, Appearance.of(crop, mask)
        self._trust.anchor = self.appearance
        self._resume(crop, mask, LIFE.given)

    def guide(self, crop: Crop, mask: ByteMap, confidence: float, is_alone: bool) -> None:
        """Movers have given its mask in the next frame. In a group, it learns nothing."""
        if self.state != "tracked":
            self.found_at = crop.frame.index
        if not self.tracker:
            self._resume(crop, mask, confidence)
        assert self.tracker
        seconds = crop.frame.time - self.tracker.crop.frame.time
        if is_alone:
            seen = Appearance.of(crop, mask)
            memory = min(MEMORY.recent, crop.frame.time - self._began + 1e-6)
            self.appearance = self._trust.anchor = self.appearance.blended(seen, seconds, memory)
        self.tracker.pass_by(crop, mask)
        self.odds, self.reconsider = mask.astype(np.float32), None
        self._trust.restart(confidence)
        self._is_following = self.is_guided = True
        self._show(is_good=is_alone)

    def hide(self, frame: VideoFrame, has_left: bool) -> None:
        """Movers show nothing of it in the next frame."""
        self._seen_at = frame.time if self._seen_at is None else self._seen_at
        self._is_following = False
        self._hide(has_left)

    def interrupt(self) -> None:
        """The next frame will not continue the last, so only the appearance still holds."""
        self.state, self.tracker, self.reconsider = "lost", None, None
        self._is_following, self._last_good, self._search = False, None, None

    def skip(self) -> None:
        """Many frames are missing before the next, so it is sought, first where it was."""
        self.state, self.reconsider = "lost", None
        self._is_following, self._seen_at = False, None

    def update(self, frame: VideoFrame, taken: ByteMap | None) -> None:
        """`taken` marks, at the reduced size, where the other objects were a frame ago."""
        self.is_guided = False
        if self.reconsider:
            start, self.reconsider = self.reconsider(frame), None
            self.place(*start)
        if self._seen_at is None:  # since a restart or a skip
            self._seen_at = frame.time
        share = self._follow(frame, taken) if self._is_following else 0.0
        away = frame.time - self._seen_at
        if away > LIFE.doubt_seconds:
            self._is_following = False
        if away > LIFE.occluded_seconds:
            self.state = "lost"
        self.has_expired = away > LIFE.expiry_seconds
        may_seek = (self._config.recover or not self.tracker) and not frame.is_hurried
        # The longer it is away, the less a frame's delay matters.
        if may_seek and share < LIFE.dwindled and frame.time - self._sought_at >= LIFE.pause * away:
            self._seek(frame, taken, share, away)

    def _follow(self, frame: VideoFrame, taken: ByteMap | None) -> float:
        """Returns how much of its usual area shows."""
        tracker = self.tracker
        assert tracker and self._seen_at is not None
        seconds, was_at_edge = frame.time - tracker.crop.frame.time, _is_at_edge(tracker)
        crop, mask, self.odds = tracker.propose(frame, taken)
        seen = Appearance.of(crop, mask) if mask.any() else None
        share = seen.area / self.appearance.area if seen else 0.0
        if not seen or (self._config.recover and share < LIFE.remnant):
            self._is_following = False
            self._hide(was_at_edge or not self._config.recover)
            return 0.0
        if tracker.learnt_at == frame.index:  # under a new light
            self.appearance = self.appearance._replace(bands=seen.bands, template=seen.template)
            self._trust.anchor = self.appearance
        self._trust.observe(self.appearance, seen, seen.area * frame.area, seconds)
        needed = LIFE.hide_below if self.state == "tracked" else LIFE.show_from
        if self._config.recover and self._trust.chance < needed:
            tracker.accept(crop, mask, 0.0)
            self._hide(was_at_edge)
            return 0.0
        pace = min(1.0, share) ** 2  # the last sliver of a hidden object says little about it
        tracker.accept(crop, mask, pace)
        looks = self.appearance.blended(seen, seconds * pace, MEMORY.identity)
        self.appearance = self.appearance.blended(seen, seconds, MEMORY.recent)._replace(
            bands=looks.bands, template=looks.template
        )
        self._show(share >= LIFE.healthy and self.confidence > LIFE.show_from)
        return share

    def _seek(self, frame: VideoFrame, taken: ByteMap | None, share: float, away: float) -> None:
        """A find must be the surer the longer the object was away, and the further from its way."""
        known, last = self._last_good or (self.appearance, None)
        self._search, self._sought_at = self._search or Search(known, last), frame.time
        cues = self.tracker.cues if self.tracker else {}
        filters = [cues[name] for name in ("context", "deep") if name in cues]
        candidate = self._search.propose(frame, taken, filters)
        if candidate is None:
            return
        crop, mask, odds, detour = candidate
        seen = Appearance.of(crop, mask)
        doubt = LIFE.doubt_per_second * away + LIFE.doubt_per_detour * math.log1p(detour)
        doubt += LIFE.doubt_per_rival * self._search.has_rival
        if isinstance(network := cues.get("deep"), FilterCue):
            # Once the trail is cold it may only object: to it, any two people in black are alike.
            shortfall = LIFE.neutral_cosine - network.likeness(crop, mask)
            doubt += LIFE.doubt_per_cosine * (
                shortfall if self._is_following else max(shortfall, 0)
            )
        chance = self._trust.judge(
            known, seen, seen.area * frame.area, separation(mask, odds), doubt
        )
        is_twin = self._search.has_rival and detour > LIFE.lane
        is_more = seen.area > LIFE.regrowth * share * self.appearance.area
        if is_more and not is_twin and chance > LIFE.find_from:
            self.found_at = self.found_at if self.state == "tracked" else frame.index
            self.appearance = known
            self._resume(crop, mask, chance)

    def _resume(self, crop: Crop, mask: ByteMap, confidence: float) -> None:
        if self.tracker:
            self.tracker.jump(crop, mask)
        else:
            kind = PaperTracker if self._config.is_paper else MaskTracker
            self.tracker = kind(self._config, crop, mask)
        self.odds, self.is_guided = mask.astype(np.float32), False
        self._trust.restart(confidence)
        self._is_following, self._sought_at = True, -math.inf
        self._show(is_good=True)

    def _show(self, is_good: bool) -> None:
        tracker = self.tracker
        assert tracker
        frame = tracker.crop.frame
        self._pace = blend(
            self._pace, tracker.velocity, abs(frame.time - self.seen_at), LIFE.pace_seconds
        )
        speed = math.hypot(*self._pace) / (self.appearance.area * frame.area) ** 0.5
        self.is_moving = speed > LIFE.moving / (1 + self.is_moving)
        self.state, self._seen_at, self.has_expired = "tracked", tracker.crop.frame.time, False
        if is_good:
            sighting = Sighting(tracker.crop, tracker.mask, tracker.velocity)
            self._last_good, self._search = (self.appearance, sighting), None

    def _hide(self, has_left: bool) -> None:
        if self.state == "tracked":
            self.state = "lost" if has_left else "occluded"


def _is_at_edge(tracker: MaskTracker) -> bool:
    centre, size = tracker.crop.box_of(tracker.mask)
    whole = tracker.crop.frame.size
    return bool((np.minimum(centre, whole - centre) - size / 2 < LIFE.edge * whole).any())
