"""All the objects of one stream: their ids, their starts, and one label image without overlaps."""

from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np

from streamseg.arrays import ByteMap, LabelMap
from streamseg.base.errors import StreamsegError
from streamseg.objects import masks, starts
from streamseg.objects.crop import Box
from streamseg.objects.history import History
from streamseg.objects.masks import MOST_OBJECTS
from streamseg.objects.method import Method
from streamseg.objects.scene import Scene
from streamseg.objects.search import AppearanceModel
from streamseg.objects.target import Target
from streamseg.vision.palette import COLOURS

# A ledger is the last id given, then a row an object: id, birth, width, height, area, colours.
_ROW = 5 + COLOURS
LEDGER_SIZE = 1 + MOST_OBJECTS * _ROW


class ObjectGroup:
    """Given the `ledger` of a group that died, it starts with that group's objects, all lost."""

    def __init__(self, method: Method, ledger: np.ndarray | None = None) -> None:
        self._method = method
        self._ledger = np.zeros(LEDGER_SIZE) if ledger is None else ledger
        self._rows = self._ledger[1:].reshape(MOST_OBJECTS, _ROW)
        self._history = History()
        self.given: LabelMap | None = None  # a mask given for the newest frame, to echo exactly
        self.targets = {
            int(row[0]): Target(
                method, AppearanceModel(row[5:].astype(np.float32), row[2:4], row[4]), int(row[1])
            )
            for row in self._rows.copy()
            if row[0]
        }

    @property
    def has_begun(self) -> bool:
        return bool(self._ledger[0])

    def interrupt(self) -> None:
        self._history = History()
        for target in self.targets.values():
            target.interrupt()

    def update(self, scene: Scene) -> None:
        self._history.append(scene)
        self.given = None
        held = self._footprints() if len(self.targets) > 1 else {}
        for object_id, target in self.targets.items():
            others = [footprint for owner, footprint in held.items() if owner != object_id]
            target.update(scene, np.bitwise_or.reduce(others) if others else None)
        self._save()

    def add_mask(
        self, mask: LabelMap, index: int | None = None, own_ids: bool = False
    ) -> list[int]:
        """One object per value. With `own_ids` the values are the ids."""
        scene = self._history.at(index)
        masks.check_mask(mask, scene.shape)
        values = np.unique(mask[mask > 0]).tolist()
        self._check_room(len(values))
        ids = [
            self.add(starts.from_mask(scene, (mask == value).view(np.uint8)), value * own_ids)
            for value in values
        ]
        self.given = mask if own_ids else None
        return ids

    def add_box(self, box: Sequence[float], index: int | None = None) -> int:
        scene = self._history.at(index)
        return self._add_by(starts.from_box, scene, Box(*masks.fit_box(box, scene.shape)))

    def add_point(self, point: Sequence[float], index: int | None = None) -> int:
        scene = self._history.at(index)
        return self._add_by(starts.from_point, scene, masks.fit_point(point, scene.shape))

    def _add_by(self, begin: Callable[..., starts.Start], scene: Scene, place: object) -> int:
        start = partial(begin, scene, place, learner=self._method.learner)
        return self.add(start(), again=start)

    def add(
        self,
        start: starts.Start,
        object_id: int = 0,
        again: Callable[[Scene], starts.Start] | None = None,
    ) -> int:
        """An object that starts in an earlier frame is followed up to the newest at once."""
        self._check_room(1)
        began = start[0].scene
        target = Target(self._method, AppearanceModel.of(*start), began.index)
        target.place(*start)
        target.reconsider = again
        for scene in self._history.after(began.index):
            target.update(scene, None)
        while not object_id or object_id in self.targets:
            object_id = max(object_id, int(self._ledger[0])) % 65535 + 1
            self._ledger[0] = object_id
        self._ledger[0] = max(self._ledger[0], object_id)
        self.targets[object_id], self.given = target, None
        self._save()
        return object_id

    def remove(self, object_id: int) -> None:
        if self.targets.pop(object_id, None) is None:
            raise StreamsegError(f"there is no object {object_id}")
        self._save()

    def _check_room(self, count: int) -> None:
        if len(self.targets) + count > MOST_OBJECTS:
            raise StreamsegError(f"the limit is {MOST_OBJECTS} objects")

    def _footprints(self) -> dict[int, ByteMap]:
        """Where each object surely was; its rim may well be another's by now."""
        return {
            object_id: cv2.erode(follower.crop.on_reduced(follower.mask), None)
            for object_id, target in self.targets.items()
            if target.state == "tracked" and (follower := target.follower)
        }

    def _save(self) -> None:
        for row, (object_id, target) in zip(self._rows, self.targets.items(), strict=False):
            row[:5] = object_id, target.born, *target.appearance.size, target.appearance.area
            row[5:] = target.appearance.colours
        self._rows[len(self.targets) :, 0] = 0
