"""All the objects of one stream: their ids, their starts, and one label image without overlaps."""

from collections.abc import Callable, Container, Mapping, Sequence
from functools import partial
from itertools import takewhile

import cv2
import numpy as np

from streamseg.arrays import ByteMap, LabelMap
from streamseg.base.errors import StreamsegError
from streamseg.objects import corrections, masks, records, starts
from streamseg.objects.appearance import VECTOR_SIZE, Appearance
from streamseg.objects.background import Background
from streamseg.objects.catch_up import CatchUp, begin, note, teach
from streamseg.objects.config import TrackerConfig
from streamseg.objects.crop import Box
from streamseg.objects.crowd import advance
from streamseg.objects.frame import VideoFrame
from streamseg.objects.history import History
from streamseg.objects.masks import MOST_OBJECTS
from streamseg.objects.matching import colours_of
from streamseg.objects.records import RECORDS_SIZE, Record
from streamseg.objects.requests import Request, Requests
from streamseg.objects.track import Track
from streamseg.objects.trail import Patch

_TINY = 16  # reduced pixels; a smaller object may move unnoticed at that size
_MOST_REMOVED = 8  # that can be restored
# A checkpoint is the last id given, then a row an object: id, birth, and appearance.
_ROW = 2 + VECTOR_SIZE
CHECKPOINT_SIZE = 1 + MOST_OBJECTS * _ROW


class MultiTracker:
    """Given the checkpoints of one that died, it starts with that one's objects, all lost.

    Evidence may be about any frame that is held. If it is refused, nothing has changed.
    """

    def __init__(
        self,
        config: TrackerConfig,
        checkpoint: np.ndarray | None = None,
        saved_records: np.ndarray | None = None,
        has_slow_models: bool = False,
        is_live: bool = False,
    ) -> None:
        self._config = config
        self._is_paced = has_slow_models and is_live  # no one frame may pay for a model's answer
        self._checkpoint = np.zeros(CHECKPOINT_SIZE) if checkpoint is None else checkpoint
        self._rows = self._checkpoint[1:].reshape(MOST_OBJECTS, _ROW)
        self.history, self._background = History(has_slow_models), Background()
        self.requests = Requests()  # whoever has a model to answer them sends them
        self.given: LabelMap | None = None  # a mask given for the newest frame, to echo exactly
        self.tracks = {
            int(row[0]): Track(config, Appearance.from_vector(row[2:].copy()), int(row[1]))
            for row in takewhile(lambda row: row[0], self._rows)
        }
        self._saved = np.zeros(RECORDS_SIZE, np.uint8) if saved_records is None else saved_records
        restored = records.restore(self._saved)
        self.records = {each: restored.get(each) or Record(is_mover=True) for each in self.tracks}
        self._removed: dict[int, tuple[Track, Record]] = {}
        self._catch_up = CatchUp(config, self.history, self.tracks, self._is_paced)

    @property
    def has_begun(self) -> bool:
        return bool(self._checkpoint[0])

    @property
    def present(self) -> dict[int, Track]:
        """The tracks that are being followed, and have reached the newest frame."""
        return {
            object_id: track
            for object_id, track in self.tracks.items()
            if self.records[object_id].dormant_since is None
            and not self._catch_up.is_behind(object_id)
        }

    @property
    def may_rest(self) -> bool:
        """Whether a frame with no change at the reduced size can alter nothing."""
        pixels = self.history.at(None).small[..., 0].size
        return not self._catch_up and all(
            track.state == "tracked"
            and not track.is_moving
            and track.appearance.area * pixels > _TINY
            for track in self.present.values()
        )

    def frame(self, index: int | None) -> VideoFrame:
        return self.history.at(index)

    def holds(self, index: int) -> bool:
        return self.history.holds(index)

    def interrupt(self) -> None:
        self.history.clear()
        self.requests.clear()
        self._background = Background()
        for object_id, track in self.tracks.items():
            self._catch_up.drop(object_id)
            self.records[object_id].forget_places()
            track.interrupt()
        for track, record in self._removed.values():
            record.forget_places()
            track.interrupt()

    def update(self, frame: VideoFrame) -> None:
        present = self.receive(frame)
        frame.differences = self._background.compare(frame)
        self.follow(present)
        shown = (track.tracker for track in present.values() if track.state == "tracked")
        self._background.learn((each.crop, each.mask) for each in shown if each)

    def receive(self, frame: VideoFrame) -> dict[int, Track]:
        """The first half of `update`. Returns the tracks that are to be moved on to the frame."""
        if not frame.is_hurried:
            self._catch_up.step()
        self.history.append(frame)
        self.given = None
        return self.present

    def follow(self, present: Mapping[int, Track], guided: Container[int] = ()) -> None:
        """The second half. Those that are `guided` have been moved on already."""
        frame = self.history.at(None)
        advance(present, frame, guided)
        for object_id, track in present.items():
            if object_id not in self._catch_up:
                note(track, self.records[object_id].trail, frame)
        for object_id, record in list(self.records.items()):
            if self.tracks[object_id].has_expired or record.is_retired(frame.time):
                self.remove(object_id)
        self._save()

    def add_mask(
        self, mask: LabelMap, index: int | None = None, own_ids: bool = False
    ) -> list[int]:
        """One object per value. With `own_ids` the values are the ids."""
        frame = self.history.at(index)
        masks.check_mask(mask, frame.shape)
        values = np.unique(mask[mask > 0]).tolist()
        self._check_room(len(values))
        ids = [
            self.add(starts.from_mask(frame, (mask == value).view(np.uint8)), value * own_ids)
            for value in values
        ]
        self.given = mask if own_ids else None
        return ids

    def add_box(self, box: Sequence[float], index: int | None = None) -> int:
        frame = self.history.at(index)
        fitted = Box(*masks.fit_box(box, frame.shape))
        object_id = self._add_by(starts.from_box, frame, fitted)
        self.requests.add(Request(object_id, frame.index, fitted, is_start=True))
        return object_id

    def add_point(self, point: Sequence[float], index: int | None = None) -> int:
        frame = self.history.at(index)
        pixel = masks.fit_point(point, frame.shape)
        object_id = self._add_by(starts.from_point, frame, pixel)
        self.requests.add(Request(object_id, frame.index, points=[pixel], is_start=True))
        return object_id

    def _add_by(self, begin: Callable[..., starts.Start], frame: VideoFrame, place: object) -> int:
        start = partial(begin, frame, place, learner=self._config.learner)
        if later := self._next(frame):
            return self.add(start(later=later))
        return self.add(start(), again=lambda later: start(later=later))

    def add(
        self,
        start: starts.Start,
        object_id: int = 0,
        again: Callable[[VideoFrame], starts.Start] | None = None,
        is_mover: bool = False,
    ) -> int:
        self._check_room(1)
        track = begin(self._config, start)
        track.reconsider = again
        while not object_id or object_id in self.tracks:
            object_id = max(object_id, int(self._checkpoint[0])) % 65535 + 1
            self._checkpoint[0] = object_id
        self._checkpoint[0] = max(self._checkpoint[0], object_id)
        self.tracks[object_id], self.given = track, None
        self.records[object_id] = Record(is_mover=is_mover, is_vouched_for=not is_mover)
        self._carry(object_id, start, is_placed=True)
        self._save()
        return object_id

    def correct(
        self,
        object_id: int,
        index: int | None = None,
        *,
        mask: ByteMap | None = None,
        box: Sequence[float] | None = None,
        points: Sequence[Sequence[float]] = (),
        not_points: Sequence[Sequence[float]] = (),
    ) -> None:
        """A mask or a box comes first, and the points then amend it."""
        frame, trail = self.history.at(index), self._record(object_id).trail
        if is_exact := mask is not None:
            masks.check_mask(mask, frame.shape)
        fitted = Box(*masks.fit_box(box, frame.shape)) if box else None
        wanted, unwanted = (
            [masks.fit_point(point, frame.shape) for point in each] for each in (points, not_points)
        )
        self._catch_up.reach(frame)
        shown, aids = trail.at(frame.time), self._aids(frame)
        if fitted and not corrections.agrees(shown, fitted):
            mask = corrections.on_frame(corrections.by_box(frame, fitted, shown, [], *aids))
        if mask is None and not (shown or wanted):
            raise StreamsegError(f"object {object_id} does not show in frame {frame.index}")
        if mask is None:
            mask = shown.on_frame(frame.shape) if shown else np.zeros(frame.shape, np.uint8)
        mask = corrections.by_points(frame, mask, wanted, unwanted, *aids)
        if not mask.any():
            raise StreamsegError(f"that would leave nothing of object {object_id}")
        self._carry(object_id, starts.from_mask(frame, mask))
        self.requests.cancel(object_id)
        if not is_exact:
            around = fitted or Box(*cv2.boundingRect(mask))
            self.requests.add(Request(object_id, frame.index, around, wanted, unwanted))

    def answer(self, ticket: int, patch: Patch) -> None:
        """A slow model's mask for one of the `requests`."""
        if not (request := self.requests.answered(ticket)) or not self.holds(request.frame_index):
            return
        frame, object_id = self.history.at(request.frame_index), request.object_id
        mask, record = patch.on_frame(frame.shape), self.records[object_id]
        if not mask.any() or record.dormant_since is not None:
            return
        self._carry(object_id, starts.from_mask(frame, mask), replaces=request.is_start)

    def remove(self, object_id: int) -> None:
        self._record(object_id)
        self._catch_up.drop(object_id)
        self.requests.cancel(object_id)
        del self.tracks[object_id], self.records[object_id]
        self._save()

    def set_aside(self, object_id: int) -> None:
        """Remove it so that it can be restored."""
        record = self._record(object_id)
        self._removed[object_id] = self.tracks[object_id], record
        self._removed = dict(list(self._removed.items())[-_MOST_REMOVED:])
        self.remove(object_id)

    def restore(self, object_id: int) -> None:
        if object_id not in self._removed or object_id in self.tracks:
            raise StreamsegError(f"object {object_id} is not among those that were last removed")
        self._check_room(1)
        track, self.records[object_id] = self._removed.pop(object_id)
        self.tracks[object_id] = track
        if track.state == "tracked" and track.tracker:
            self._carry(object_id, (track.tracker.crop, track.tracker.mask), is_placed=True)
        else:
            track.skip()
        self._save()

    def _record(self, object_id: int) -> Record:
        if object_id not in self.records:
            raise StreamsegError(f"there is no object {object_id}")
        return self.records[object_id]

    def _aids(self, frame: VideoFrame) -> tuple[VideoFrame | None, starts.Learner]:
        """What helps to make a mask: the next frame, which shows what moves, and a learner."""
        return self._next(frame), self._config.learner

    def _next(self, frame: VideoFrame) -> VideoFrame | None:
        history = self.history
        return next(history.after(frame.index), None) if history.leads_on_from(frame) else None

    def _carry(
        self, object_id: int, start: starts.Start, is_placed: bool = False, replaces: bool = False
    ) -> None:
        record, (crop, mask) = self.records[object_id], start
        if record.dormant_since is not None:  # its track is as old, and nothing to show meanwhile
            teach(self.tracks[object_id], start)
            record.dormant_since, is_placed = None, True
        self._background.forget(crop, mask, self.history.after(crop.frame.index))
        patch = Patch.of(mask, crop.window)
        box = Box(*np.ceil(patch.box - (0.99, 0.99, 0, 0)).astype(int).tolist())
        record.confirm(crop.frame.time, patch.box, colours_of(crop.frame, box, patch))
        self._catch_up.carry(object_id, start, record.trail, is_placed, replaces)

    def _check_room(self, count: int) -> None:
        if len(self.tracks) + count > MOST_OBJECTS:
            raise StreamsegError(f"the limit is {MOST_OBJECTS} objects")

    def _save(self) -> None:
        for row, (object_id, track) in zip(self._rows, self.tracks.items(), strict=False):
            row[:2], row[2:] = (object_id, track.born), track.appearance.vector()
        self._rows[len(self.tracks) : len(self.tracks) + 1, 0] = 0  # which ends them
