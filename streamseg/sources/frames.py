"""What every reader yields, and the limit that every frame must meet."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from streamseg.base.errors import StreamsegError
from streamseg.base.metres import Intrinsics
from streamseg.base.results import LONGEST_SIDE, Header

MOST_PIXELS = 8192 * 4320
_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}

# 8-bit BGR; or 16-bit BGR or grey (rows, columns) in any range, which the source tone-maps.
Pixels = np.ndarray[Any, np.dtype[Any]]


class Decoded(NamedTuple):
    image: Pixels  # upright, with square pixels
    time: float  # seconds since the first frame
    name: str | None = None
    header: Header | None = None
    intrinsics: Intrinsics | None = None


def check_size(width: int, height: int, what: object) -> None:
    if max(width, height) > LONGEST_SIDE or width * height > MOST_PIXELS:
        raise StreamsegError(f"{what} is {width}x{height}; the limit is 8K (8192x4320)")


def is_one_image(source: object) -> bool:
    """As against a stack of frames. Refuses an array that could be either."""
    if not isinstance(source, np.ndarray) or source.ndim > 3:
        return False
    if source.ndim == 3 and source.shape[0] in (3, 4) and source.shape[2] > 4:
        raise StreamsegError(
            f"the array {_channels_first(source)}, or pass list(array) if these are grey frames"
        )
    return source.ndim < 3 or source.shape[2] <= 4


def to_bgr(array: object, what: str) -> Pixels:
    """A copy of grey, BGR or BGRA of 8 or 16 bits, with its depth. Transparency shows black."""
    if not isinstance(array, np.ndarray):
        raise StreamsegError(f"{what} is a {type(array).__name__}, not a NumPy array")
    channels = array.shape[2] if array.ndim == 3 else 1
    if channels > 4 and array.shape[0] in (1, 3, 4):
        raise StreamsegError(f"{what} {_channels_first(array)}")
    if array.ndim not in (2, 3) or channels not in (1, 3, 4) or not array.size:
        raise StreamsegError(f"{what} has shape {array.shape}, not (rows, columns[, 1, 3 or 4])")
    if array.dtype.kind != "u" or array.itemsize > 2:
        raise StreamsegError(
            f"{what} holds {array.dtype}, whose range is unknown; use uint8 or uint16"
        )
    check_size(array.shape[1], array.shape[0], what)
    image = np.array(array, f"u{array.itemsize}", order="C")
    if channels == 4:
        return _without_alpha(image)
    if channels == 3:
        return image
    grey = image.reshape(image.shape[:2])
    return grey if array.itemsize == 2 else cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)


def rotate(image: Pixels, degrees: int) -> Pixels:
    """Clockwise, for a camera that is mounted on its side or upside down."""
    return cv2.rotate(image, _TURNS[degrees]) if degrees else image


def _channels_first(array: np.ndarray) -> str:
    return (
        f"has shape {array.shape}, which looks like (channels, rows, columns); "
        "put the channels last with array.transpose(1, 2, 0)"
    )


def _without_alpha(image: np.ndarray) -> Pixels:
    colour, alpha = cv2.cvtColor(image, cv2.COLOR_BGRA2BGR), cv2.extractChannel(image, 3)
    if alpha.min() == alpha.max():  # opaque, or only padding, as in BGRX
        return colour
    return cv2.multiply(colour, cv2.merge([alpha] * 3), scale=1 / np.iinfo(image.dtype).max)
