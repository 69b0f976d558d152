"""What every reader yields, and the limit that every frame must meet."""

from typing import NamedTuple

import cv2
import numpy as np

from streamseg.arrays import Image
from streamseg.errors import StreamsegError
from streamseg.results import LONGEST_SIDE, Header

MOST_PIXELS = 8192 * 4320


class Decoded(NamedTuple):
    image: Image  # BGR, upright, with square pixels
    time: float  # seconds since the first frame
    name: str | None = None
    header: Header | None = None


def check_size(width: int, height: int, what: object) -> None:
    if max(width, height) > LONGEST_SIDE or width * height > MOST_PIXELS:
        raise StreamsegError(f"{what} is {width}x{height}; the limit is 8K (8192x4320)")


def to_bgr(array: object, what: str) -> Image:
    """A new 8-bit BGR image from grey, BGR or BGRA of 8 or 16 bits. Transparency shows black."""
    if not isinstance(array, np.ndarray):
        raise StreamsegError(f"{what} is a {type(array).__name__}, not a NumPy array")
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels not in (1, 3, 4) or not array.size:
        raise StreamsegError(f"{what} has shape {array.shape}, not (rows, columns[, 1, 3 or 4])")
    if array.dtype.kind != "u" or array.itemsize > 2:
        raise StreamsegError(f"{what} holds {array.dtype}, whose range is unknown; use uint8")
    check_size(array.shape[1], array.shape[0], what)
    image = np.array(array >> 8 if array.itemsize == 2 else array, np.uint8, order="C")
    if channels == 4:
        return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGBA2mRGBA), cv2.COLOR_BGRA2BGR)
    return image if channels == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
