"""Paints labels over a picture."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Image, LabelMap
from streamseg.base.kernels import kernel, u32

FILL = 104  # out of 256


def _id_colours() -> ByteMap:
    """A BGR colour for every id. Steps of the golden ratio keep nearby ids far apart in hue."""
    ids = np.arange(1 << 16)
    hsv = np.stack((ids * 0.618034 % 1 * 255, 255 - ids % 3 * 45, 255 - ids // 3 % 2 * 60), axis=1)
    return cv2.cvtColor(hsv.astype(np.uint8)[None], cv2.COLOR_HSV2BGR_FULL)[0]


ID_COLOURS = _id_colours()


def overlay(picture: Image, labels: LabelMap) -> Image:
    """Each region tinted and outlined in its id's colour. Id 0 is left as it is."""
    return _paint(picture, labels, ID_COLOURS, FILL, 1 + max(picture.shape) // 1500)


@kernel
def _paint(picture: Image, labels: LabelMap, colours: ByteMap, fill: int, line: int) -> Image:
    rows, columns = labels.shape
    painted = np.empty_like(picture)
    for y in range(rows):
        above, below = max(y - line, 0), min(y + line, rows - 1)
        for x in range(columns):
            own = labels[y, x]
            left, right = u32(max(x - line, 0)), u32(min(x + line, columns - 1))
            border = (own ^ labels[above, x]) | (own ^ labels[below, x])
            border |= (own ^ labels[y, left]) | (own ^ labels[y, right])
            share = 0 if own == 0 else 256 if border else fill
            for channel in range(3):
                mixed = picture[y, x, channel] * (256 - share) + colours[own, channel] * share
                painted[y, x, channel] = mixed >> 8
    return painted
