"""Whose each pixel is. Where objects overlap, the one with the stronger evidence is in front."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Floats, LabelMap, Matrix
from streamseg.base.kernels import inline, kernel, u32


class Owners:
    """`labels` holds the ids of the objects that have claimed their pixels so far."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.labels: LabelMap = np.zeros((shape[0], shape[1]), np.uint16)
        self._strengths: Matrix = np.empty_like(self.labels, np.float32)  # of the labelled

    def claim(self, object_id: int, mask: ByteMap, odds: Matrix, place: np.ndarray) -> None:
        """The mask and its log-odds, each of any size, cover x, y, width, height."""
        calm = cv2.blur(odds, (5, 5))
        _claim(self.labels, self._strengths, object_id, mask, calm, place.astype(np.float32))


@kernel
def _claim(
    labels: LabelMap, strengths: Matrix, object_id: int, mask: ByteMap, odds: Matrix, place: Floats
) -> None:
    left, top, width, height = place[0], place[1], place[2], place[3]
    first, last = max(int(left + 0.5), 0), min(int(left + width + 0.5), labels.shape[1])
    columns = np.empty(max(last - first, 0), np.uint32)
    for x in range(len(columns)):
        columns[x] = _nearest(first + x - left, width, mask.shape[1])
    for y in range(max(int(top + 0.5), 0), min(int(top + height + 0.5), len(labels))):
        inside, v = mask[_nearest(y - top, height, len(mask))], _nearest(y - top, height, len(odds))
        owners, held = labels[y, first:], strengths[y, first:]
        for x in range(len(columns)):
            if inside[columns[x]]:
                strength = odds[v, _nearest(first + x - left, width, odds.shape[1])]
                if owners[x] == 0 or strength > held[x]:
                    owners[x], held[x] = object_id, strength


@inline
def _nearest(offset: float, extent: float, side: int) -> int:
    return u32(min(max(int((offset + 0.5) * (side / extent)), 0), side - 1))
