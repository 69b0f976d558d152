"""First masks as annotation tools save them, and boxes and points as users type them."""

from collections.abc import Sequence

import cv2
import numpy as np

from streamseg.arrays import LabelMap
from streamseg.base.errors import StreamsegError
from streamseg.objects.parameters import LIFE

MOST_OBJECTS = 64


def object_ids(values: np.ndarray, what: str, lossy: bool = False) -> LabelMap:
    """From the values of a label image (grey levels, indices or 0xRRGGBB) to ids."""
    levels = np.unique(values[values > 0])
    if not len(levels):
        raise StreamsegError(f"{what} is empty: every pixel is 0")
    if levels[-1] <= 65535 and (lossy or _is_anti_aliased(values.astype(np.uint16), levels)):
        return np.where(values > levels[-1] // 2, levels[-1], 0).astype(np.uint16)
    if len(levels) > MOST_OBJECTS:
        raise StreamsegError(
            f"{what} has {len(levels)} values; the limit is {MOST_OBJECTS} objects"
        )
    return values.astype(np.uint16)


def _is_anti_aliased(values: np.ndarray, levels: np.ndarray) -> bool:
    """Whether it is one object, whose lesser values only form the slope of its rim."""
    could_be_ids = len(levels) <= MOST_OBJECTS
    if len(levels) == 1 or levels[-1] not in (255, 65535):
        return False
    between = (values > 0) & (values < levels[-1])
    lowest, highest = cv2.erode(values, None)[between], cv2.dilate(values, None)[between]
    if could_be_ids and (lowest == highest).any():  # a lesser value has an inside of its own
        return False
    return np.mean((lowest < values[between]) & (values[between] < highest)) > 0.5


def check_mask(mask: np.ndarray, shape: Sequence[int]) -> None:
    if mask.shape != tuple(shape[:2]):
        raise StreamsegError(
            f"the mask is {mask.shape[1]}x{mask.shape[0]}, but the frame is {shape[1]}x{shape[0]}"
        )


def fit_box(
    box: Sequence[float], shape: Sequence[int], may_overhang: float = LIFE.edge
) -> tuple[int, int, int, int]:
    """X, Y, W, H in whole pixels, trimmed if it hangs a little over the frame's edge."""
    corner, limit = np.array(box[:2], float), np.array([shape[1], shape[0]])
    far, shown = corner + box[2:], ",".join(f"{value:g}" for value in box)
    if not (far - corner >= 1).all():
        raise StreamsegError(f"the box {shown} needs a width and a height of at least 1")
    first, last = corner.clip(0, limit).round(), far.clip(0, limit).round()
    overhang = np.maximum(-corner, far - limit)
    if (overhang > may_overhang * limit).any() or (last <= first).any():
        raise StreamsegError(
            f"the box {shown} (X,Y,W,H) is outside the {limit[0]}x{limit[1]} frame"
        )
    (x, y), (width, height) = first.astype(int).tolist(), (last - first).astype(int).tolist()
    return x, y, width, height


def fit_point(point: Sequence[float], shape: Sequence[int]) -> tuple[int, int]:
    x, y = point
    if not (0 <= x < shape[1] and 0 <= y < shape[0]):
        raise StreamsegError(f"the point {x:g},{y:g} is outside the {shape[1]}x{shape[0]} frame")
    return int(x), int(y)
