"""Keeps a tracker supplied with one thing to follow: what moves, or else what stands out."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from streamseg.arrays import ByteMap
from streamseg.movers.finder import MoverFinder, Movers
from streamseg.objects.corrections import on_frame
from streamseg.objects.frame import VideoFrame
from streamseg.objects.multi_tracker import MultiTracker
from streamseg.objects.parameters import LIFE, NOTICING
from streamseg.objects.prominence import Candidate, Prominence, modelled, still_start
from streamseg.objects.starts import Start


@dataclass
class _Choice:
    object_id: int
    is_mover: bool  # if not, it only stands in until something moves
    by_model: bool  # a fixed camera's background model found it
    young_until: float
    outlined_at: float
    blob: ByteMap | None = None  # in that model, a frame ago
    area: float = 0.0  # of the frame, when its evidence last grew

    def is_young(self, frame: VideoFrame) -> bool:
        return frame.time < self.young_until


class AutoStart:
    """Give it every frame, after the tracker. It leaves alone what a user starts or corrects."""

    _first_seen: ByteMap

    def __init__(self) -> None:
        self._finder, self._is_fixed = MoverFinder(), False
        self._prominence: Prominence | None = None
        self._previous: VideoFrame | None = None
        self._choice: _Choice | None = None
        self._mover: ByteMap | None = None  # the last frame's, if it was not the object
        self._mover_since = self._look_at = self._tried_at = -math.inf

    def interrupt(self) -> None:
        """The next frame will not continue the last, and the tracker has forgotten all times."""
        self._previous, self._tried_at = None, -math.inf
        if choice := self._choice:
            choice.outlined_at = choice.young_until = -math.inf

    def update(self, tracker: MultiTracker, frame: VideoFrame) -> None:
        if self._previous is None or self._previous.small.shape != frame.small.shape:
            self._finder, self._prominence, self._mover = MoverFinder(), None, None
            self._look_at = frame.time + NOTICING.still_seconds
        if choice := self._choice:
            record = tracker.records.get(choice.object_id)
            if not record or record.confirmed_at != choice.outlined_at:
                self._choice = None
        if len(tracker.tracks) > bool(self._choice):
            self._previous = None
            return
        choice = self._choice
        is_settled = choice and not (choice.is_young(frame) or self._is_open(tracker))
        if is_settled and not self._is_fixed:  # nothing to look for, and no background to keep
            self._finder, self._prominence, self._previous = MoverFinder(), None, frame
            return
        movers = self._finder.update(frame.small, frame.time)
        self._is_fixed = movers.is_fixed
        # A thing that was there before the model has left its ghost in it.
        if movers.is_fixed and not (choice and choice.is_young(frame) and not choice.by_model):
            self._prominence = None
            self._by_model(tracker, frame, movers.mask)
        else:
            if choice:
                choice.blob = None
            self._by_prominence(tracker, frame, movers)
        self._previous = frame

    def _by_model(self, tracker: MultiTracker, frame: VideoFrame, movers: ByteMap) -> None:
        if choice := self._choice:
            shown = _shown(tracker, choice, movers.shape)
            near = choice.blob if shown is None else shown
            own = None if near is None else modelled(movers, near)
            # Someone who walks past the furniture is not the furniture.
            if own and (choice.is_mover or (shown is not None and _overlap(shown, own.blob) > 0.5)):
                choice.blob, choice.is_mover, self._mover = own.blob, True, None
                is_leaving = own.blob.mean() < LIFE.dwindled * choice.area  # or only its shadow
                if (shown is None or choice.is_young(frame)) and not is_leaving:
                    self._improve(tracker, choice, own, shown, frame)
                return
            choice.blob = None
            if shown is not None:  # it has parked, or the mask has slipped onto the background
                choice.is_mover = False
        found = modelled(movers)
        if self._has_lasted(found, frame.time) and found:
            # A change of light, or something that was put down, stays where it appeared.
            if _overlap(self._first_seen, found.blob) < NOTICING.unmoved and self._is_open(tracker):
                self._take(tracker, found.start(frame, self._previous), True, True)
        elif not (choice or found) and frame.time >= self._look_at:
            self._look_at = frame.time + NOTICING.still_seconds
            if start := still_start(frame):
                self._take(tracker, start, False, True)

    def _by_prominence(self, tracker: MultiTracker, frame: VideoFrame, movers: Movers) -> None:
        choice = self._choice
        self._prominence = self._prominence or Prominence()
        found = self._prominence.update(frame, movers)
        shown = _shown(tracker, choice, found.blob.shape) if choice and found else None
        if choice and found and shown is not None and _is_on(shown, found.blob):
            self._mover = None
            if found.is_mover and not choice.is_mover:  # only now does its extent show
                choice.is_mover, choice.young_until = True, frame.time + NOTICING.young_seconds
            if choice.is_young(frame):
                self._improve(tracker, choice, found, shown, frame)
            return
        is_due = self._has_lasted(found, frame.time) or not choice
        if found and is_due and self._is_open(tracker):
            self._take(tracker, found.start(frame, self._previous), found.is_mover, False)

    def _is_open(self, tracker: MultiTracker) -> bool:
        """Whether a mover may take the object's place."""
        choice = self._choice
        return not (choice and choice.is_mover) or tracker.tracks[choice.object_id].state == "lost"

    def _has_lasted(self, found: Candidate | None, time: float) -> bool:
        before, self._mover = self._mover, None
        if not (found and found.is_mover):
            return False
        self._mover = mover = found.blob
        if before is None or before.shape != mover.shape or not (before & mover).any():
            self._mover_since, self._first_seen = time, mover
        return time - self._mover_since >= NOTICING.lasting_seconds

    def _take(self, tracker: MultiTracker, start: Start, is_mover: bool, by_model: bool) -> None:
        if self._choice:
            tracker.remove(self._choice.object_id)
        self._tried_at = time = start[0].frame.time
        young_until = time + NOTICING.young_seconds
        self._choice = _Choice(tracker.add(start), is_mover, by_model, young_until, time)

    def _improve(
        self,
        tracker: MultiTracker,
        choice: _Choice,
        found: Candidate,
        shown: ByteMap | None,
        frame: VideoFrame,
    ) -> None:
        if found.blob.mean() > NOTICING.growth * choice.area:  # it is still coming into view
            choice.area, choice.young_until = found.blob.mean(), frame.time + NOTICING.young_seconds
        if frame.time < self._tried_at + NOTICING.retry_seconds:
            return
        self._tried_at = frame.time
        mask = on_frame(found.start(frame, self._previous))
        fit = 0.0 if shown is None else _overlap(shown, found.blob)
        if _overlap(_resized(mask, found.blob.shape), found.blob) > fit + NOTICING.better:
            tracker.correct(choice.object_id, mask=mask)
            choice.outlined_at = frame.time


def _shown(tracker: MultiTracker, choice: _Choice, shape: tuple[int, ...]) -> ByteMap | None:
    track = tracker.tracks[choice.object_id]
    if track.state != "tracked" or not track.tracker:
        return None
    return _resized(track.tracker.crop.on_reduced(track.tracker.mask), shape)


def _resized(mask: ByteMap, shape: tuple[int, ...]) -> ByteMap:
    return cv2.resize(mask, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _is_on(shown: ByteMap, blob: ByteMap) -> bool:
    """Either may be a part of the other."""
    return bool((shown & blob).sum() > min(shown.sum(), blob.sum()) / 2)


def _overlap(first: ByteMap, second: ByteMap) -> float:
    return np.count_nonzero(first & second) / np.count_nonzero(first | second)
