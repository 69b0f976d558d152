"""Paints labels over a picture."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Ids, Image
from streamseg.base.kernels import i64, kernel
from streamseg.base.results import Runs

FILL = 104  # out of 256
_TINTS, _CHUNK = 64, 384  # ids, and bytes


def _id_colours() -> ByteMap:
    """A BGR colour for every id. Steps of the golden ratio keep nearby ids far apart in hue."""
    ids = np.arange(1 << 16)
    hsv = np.stack((ids * 0.618034 % 1 * 255, 255 - ids % 3 * 45, 255 - ids // 3 % 2 * 60), axis=1)
    return cv2.cvtColor(hsv.astype(np.uint8)[None], cv2.COLOR_HSV2BGR_FULL)[0]


ID_COLOURS = _id_colours()


def overlay(picture: Image, runs: Runs) -> Image:
    """Each region tinted and outlined in its id's colour. Id 0 is left as it is."""
    painted = _tinted(picture, runs.ids, runs.lengths, ID_COLOURS)
    _outline(painted, runs.ids, runs.lengths, ID_COLOURS, 1 + max(picture.shape) // 1500)
    return painted


@kernel
def _tinted(picture: Image, ids: Ids, lengths: Ids, colours: ByteMap) -> Image:
    plain, painted = picture.ravel(), np.empty(picture.size, np.uint8)
    # A few ids' colours, repeated, so that the inner loop vectorises.
    tints, held = np.zeros((_TINTS, _CHUNK), np.uint16), np.zeros(_TINTS, np.uint16)
    start = 0
    for run in range(len(ids)):
        own, stop = ids[run], start + 3 * i64(lengths[run])
        tint, kept = tints[own % _TINTS], np.uint16(256 - FILL * (own != 0))
        if held[own % _TINTS] != own:
            held[own % _TINTS] = own
            for i in range(_CHUNK):
                tint[i] = colours[own, i % 3] * FILL * (own != 0)
        for first in range(start, stop, _CHUNK):
            old, new = plain[first : min(first + _CHUNK, stop)], painted[first:]
            for i in range(len(old)):
                new[i] = np.uint16(old[i] * kept + tint[i]) >> 8
        start = stop
    return painted.reshape(picture.shape)


@kernel
def _outline(image: Image, ids: Ids, lengths: Ids, colours: ByteMap, width: int) -> None:
    """Paint each pixel that has another id `width` pixels to a side, above it or below it."""
    rows, columns = image.shape[:2]
    ends, firsts = np.empty(len(ids), np.int64), np.zeros(rows + 1, np.int64)
    x = y = 0
    for run in range(len(ids)):
        x = ends[run] = x + lengths[run]
        if x == columns:
            x, y = 0, y + 1
            firsts[y] = run + 1
    for y in range(rows):
        for down, right in ((-width, 0), (width, 0), (0, -width), (0, width)):
            row = min(max(y + down, 0), rows - 1)
            run, other, x = firsts[y], firsts[row], 0
            while x < columns:
                their_end = columns if other + 1 == firsts[row + 1] else ends[other] - right
                stop = max(x, min(ends[run], their_end))
                if ids[run] and ids[run] != ids[other]:
                    for u in range(x, stop):
                        for channel in range(3):
                            image[y, u, channel] = colours[ids[run], channel]
                x, run, other = stop, run + (ends[run] <= stop), other + (their_end <= stop)
