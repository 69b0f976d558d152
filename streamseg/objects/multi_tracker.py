"""All the objects of one stream: their ids, their starts, and one label image without overlaps."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from streamseg.arrays import LabelMap
from streamseg.base.errors import StreamsegError
from streamseg.objects import masks, starts
from streamseg.objects.config import TrackerConfig
from streamseg.objects.crop import Box
from streamseg.objects.crowd import advance
from streamseg.objects.frame import VideoFrame
from streamseg.objects.history import History
from streamseg.objects.masks import MOST_OBJECTS
from streamseg.objects.search import AppearanceModel
from streamseg.objects.track import Track
from streamseg.vision.palette import COLOURS

# A checkpoint is the last id given, then a row an object: id, birth, width, height, area, colours.
_ROW = 5 + COLOURS
CHECKPOINT_SIZE = 1 + MOST_OBJECTS * _ROW


class MultiTracker:
    """Given the `checkpoint` of one that died, it starts with that one's objects, all lost."""

    def __init__(self, config: TrackerConfig, checkpoint: np.ndarray | None = None) -> None:
        self._config = config
        self._checkpoint = np.zeros(CHECKPOINT_SIZE) if checkpoint is None else checkpoint
        self._rows = self._checkpoint[1:].reshape(MOST_OBJECTS, _ROW)
        self._history = History()
        self.given: LabelMap | None = None  # a mask given for the newest frame, to echo exactly
        self.tracks = {
            int(row[0]): Track(
                config, AppearanceModel(row[5:].astype(np.float32), row[2:4], row[4]), int(row[1])
            )
            for row in self._rows.copy()
            if row[0]
        }

    @property
    def has_begun(self) -> bool:
        return bool(self._checkpoint[0])

    def interrupt(self) -> None:
        self._history = History()
        for track in self.tracks.values():
            track.interrupt()

    def update(self, frame: VideoFrame) -> None:
        self._history.append(frame)
        self.given = None
        advance(self.tracks, frame)
        self._save()

    def add_mask(
        self, mask: LabelMap, index: int | None = None, own_ids: bool = False
    ) -> list[int]:
        """One object per value. With `own_ids` the values are the ids."""
        frame = self._history.at(index)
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
        frame = self._history.at(index)
        return self._add_by(starts.from_box, frame, Box(*masks.fit_box(box, frame.shape)))

    def add_point(self, point: Sequence[float], index: int | None = None) -> int:
        frame = self._history.at(index)
        return self._add_by(starts.from_point, frame, masks.fit_point(point, frame.shape))

    def _add_by(self, begin: Callable[..., starts.Start], frame: VideoFrame, place: object) -> int:
        start = partial(begin, frame, place, learner=self._config.learner)
        return self.add(start(), again=start)

    def add(
        self,
        start: starts.Start,
        object_id: int = 0,
        again: Callable[[VideoFrame], starts.Start] | None = None,
    ) -> int:
        """An object that starts in an earlier frame is followed up to the newest at once."""
        self._check_room(1)
        began = start[0].frame
        track = Track(self._config, AppearanceModel.of(*start), began.index)
        track.place(*start)
        track.reconsider = again
        for frame in self._history.after(began.index):
            track.update(frame, None)
        while not object_id or object_id in self.tracks:
            object_id = max(object_id, int(self._checkpoint[0])) % 65535 + 1
            self._checkpoint[0] = object_id
        self._checkpoint[0] = max(self._checkpoint[0], object_id)
        self.tracks[object_id], self.given = track, None
        self._save()
        return object_id

    def remove(self, object_id: int) -> None:
        if self.tracks.pop(object_id, None) is None:
            raise StreamsegError(f"there is no object {object_id}")
        self._save()

    def _check_room(self, count: int) -> None:
        if len(self.tracks) + count > MOST_OBJECTS:
            raise StreamsegError(f"the limit is {MOST_OBJECTS} objects")

    def _save(self) -> None:
        for row, (object_id, track) in zip(self._rows, self.tracks.items(), strict=False):
            row[:5] = object_id, track.born, *track.appearance.size, track.appearance.area
            row[5:] = track.appearance.colours
        self._rows[len(self.tracks) :, 0] = 0
