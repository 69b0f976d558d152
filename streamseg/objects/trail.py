"""Where an object has lately been, for evidence that is about an earlier frame."""

from bisect import bisect_left
from typing import NamedTuple

import cv2
import numpy as np

from streamseg.arrays import ByteMap
from streamseg.objects.crop import Box, Crop
from streamseg.objects.frame import VideoFrame
from streamseg.objects.history import MOST_FRAMES
from streamseg.objects.parameters import MATCHING


class Patch(NamedTuple):
    """A mask of any resolution, stretched over a box of the frame."""

    box: np.ndarray  # x, y, width, height
    mask: ByteMap

    @classmethod
    def of(cls, mask: ByteMap, window: Box | None = None) -> "Patch":
        """From a mask that is not empty, and covers the frame or `window`."""
        tight = Box(*cv2.boundingRect(mask))
        box = np.array(tight, float)
        if window:
            box *= np.tile(window.size / mask.shape[::-1], 2)
            box[:2] += window[:2]
        return cls(box, mask[tight.slices].copy())

    @property
    def area(self) -> float:
        return float(self.mask.mean() * self.box[2:].prod())

    def within(self, box: np.ndarray | Box, shape: tuple[int, ...]) -> ByteMap:
        """As a map of `shape` that covers `box`."""
        density = np.divide(shape[::-1], box[2:])
        scale = self.box[2:] / self.mask.shape[::-1] * density
        corner = (self.box[:2] - box[:2]) * density + scale / 2 - 0.5
        placing = np.column_stack((np.diag(scale), corner))
        return cv2.warpAffine(self.mask, placing, shape[::-1], flags=cv2.INTER_NEAREST)

    def on_frame(self, shape: tuple[int, int]) -> ByteMap:
        return self.within(Box(0, 0, *shape[::-1]), shape)

    def overlap(self, other: "Patch") -> float:
        """Intersection over union."""
        shared = (self.within(other.box, other.mask.shape) & other.mask).mean()
        shared = min(shared * other.box[2:].prod(), self.area)
        return float(shared / (self.area + other.area - shared))


class _Sighting(NamedTuple):
    time: float
    box: np.ndarray
    shape: tuple[int, ...]
    bits: np.ndarray | None  # None from the time at which it vanished


class Trail:
    """Sightings in order of time. The last ones of a hidden object stay."""

    def __init__(self) -> None:
        self._sightings: list[_Sighting] = []

    def __bool__(self) -> bool:
        return bool(self._sightings)

    def note(self, crop: Crop, mask: ByteMap) -> None:
        """What was noted of this frame and later ones no longer holds."""
        if not mask.any():
            return self.note_hidden(crop.frame)
        (box, tight), time, sightings = (
            Patch.of(mask, crop.window),
            crop.frame.time,
            self._sightings,
        )
        del sightings[self._find(time) :]
        sightings.append(_Sighting(time, box, tight.shape, np.packbits(tight)))
        del sightings[: -MOST_FRAMES - 1]

    def note_hidden(self, frame: VideoFrame) -> None:
        if self._sightings and (last := self._sightings[-1]).bits is not None:
            self._sightings.append(last._replace(time=max(frame.time, last.time), bits=None))

    def at(self, time: float) -> Patch | None:
        """Its mask, if it showed then. Between sightings, the nearer one is moved."""
        after = self._find(time)
        if after == len(self._sightings):
            return None
        first = last = self._sightings[after]
        if last.time > time:
            if not after:
                return None
            first = self._sightings[after - 1]
        if first.bits is None:
            return None
        share = (time - first.time) / (last.time - first.time or 1)
        near = last if share > 0.5 and last.bits is not None else first
        assert near.bits is not None
        mask: np.ndarray = np.unpackbits(near.bits, count=np.prod(near.shape)).reshape(near.shape)
        return Patch(first.box + share * (last.box - first.box), mask)

    def path_to(self, time: float) -> tuple[np.ndarray, np.ndarray]:
        """The box in which it last showed well, and that box moved on at the speed it had.

        The last slivers of a vanishing object tell neither its size nor its speed.
        """
        seen = [each for each in self._sightings[: self._find(time) + 1] if each.bits is not None]
        seen = [each for each in seen if each.time <= time] or seen[:1]
        recent = [each for each in seen if each.time >= seen[-1].time - MATCHING.path_seconds]
        usual = np.median([each.box[2:].prod() for each in recent])
        last = next(e for e in reversed(recent) if e.box[2:].prod() >= MATCHING.whole * usual)
        first = next(each for each in seen if each.time >= last.time - MATCHING.path_seconds)
        moved = last.box[:2] - first.box[:2] + (last.box[2:] - first.box[2:]) / 2
        velocity = moved / (last.time - first.time or 1)
        return last.box, last.box + np.append(velocity * (time - last.time), (0, 0))

    def _find(self, time: float) -> int:
        return bisect_left(self._sightings, time, key=lambda each: each.time)
