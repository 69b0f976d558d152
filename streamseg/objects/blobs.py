"""The connected parts of a frame's movers. Places are in pixels of the reduced frame."""

from collections.abc import Sequence

import cv2
import numpy as np

from streamseg.arrays import ByteMap
from streamseg.objects.appearance import Appearance
from streamseg.objects.crop import LEAST_SIDE, MOST_SIDE, Box, Crop, window_around
from streamseg.objects.frame import VideoFrame
from streamseg.objects.parameters import LIFE
from streamseg.objects.starts import Start
from streamseg.objects.trail import Patch

_MOST_BLOBS = 128  # the largest are kept


class Blobs:
    """Numbered from 0, the largest first."""

    def __init__(self, frame: VideoFrame, mask: ByteMap) -> None:
        self.frame, self._looks = frame, dict[int, Appearance]()
        count, self._labels, stats = 1, mask, np.zeros((1, 5))
        if cv2.countNonZero(mask):
            count, self._labels, stats, _ = cv2.connectedComponentsWithStats(mask, ltype=cv2.CV_16U)
        self._values = 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable")[:_MOST_BLOBS]
        self._count = count
        self.boxes, self.areas = stats[self._values, :4].astype(float), stats[self._values, 4]

    def __len__(self) -> int:
        return len(self.areas)

    def patch(self, numbers: Sequence[int]) -> Patch:
        """Of these blobs together."""
        boxes = self.boxes[list(numbers)].astype(int)
        first, last = boxes[:, :2].min(axis=0), (boxes[:, :2] + boxes[:, 2:]).max(axis=0)
        box, chosen = Box(*first, *(last - first)), np.zeros(self._count, np.uint8)
        chosen[self._values[list(numbers)]] = 1
        return Patch(np.array(box, float), chosen.take(self._labels[box.slices]))

    def under(self, patch: Patch) -> np.ndarray:
        """The share of a mask that lies on each blob. It has one value for each pixel."""
        x, y = patch.box[:2].round().astype(int).tolist()
        mask = patch.mask[max(-y, 0) :, max(-x, 0) :]
        labels = self._labels[max(y, 0) :, max(x, 0) :][: mask.shape[0], : mask.shape[1]]
        inside = labels[mask[: labels.shape[0], : labels.shape[1]] > 0]
        return np.bincount(inside, minlength=self._count)[self._values] / patch.mask.sum()

    def appearance(self, number: int) -> Appearance:
        if number not in self._looks:
            self._looks[number] = Appearance.of(*start_of(self.frame, self.patch([number])))
        return self._looks[number]


def start_of(frame: VideoFrame, patch: Patch) -> Start:
    """On a crop that is about as fine as the reduced frame."""
    box = patch.box * np.tile(frame.scale, 2)
    window = window_around(box[:2] + box[2:] / 2, box[2:], frame.shape)
    columns, rows = (window.size / frame.scale).round().clip(LEAST_SIDE, MOST_SIDE).astype(int)
    crop = Crop(frame, window, (int(rows), int(columns)))
    mask = Patch(box, patch.mask).within(window, crop.shape)
    return crop, mask if mask.any() else np.ones_like(mask)


def patch_of(crop: Crop, mask: ByteMap) -> Patch | None:
    """The way back. None if nothing is left of it."""
    reduced = crop.on_reduced(mask)
    return Patch.of(reduced) if reduced.any() else None


def centre_of(box: np.ndarray) -> np.ndarray:
    return box[..., :2] + box[..., 2:] / 2


def gaps(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Between boxes, along x and y; negative where they overlap."""
    return np.abs(centre_of(others) - centre_of(box)) - (others[..., 2:] + box[2:]) / 2


def sides_at_edge(box: np.ndarray, frame: VideoFrame) -> np.ndarray:
    """Left and top, then right and bottom."""
    whole = frame.size / frame.scale
    return np.array([box[:2], whole - box[:2] - box[2:]]) < LIFE.edge * whole
