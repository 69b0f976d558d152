"""What a user's own detector saw."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from streamseg.base.errors import StreamsegError


@dataclass(frozen=True, eq=False)
class Detection:
    """One thing in one frame."""

    box: Sequence[float] | np.ndarray  # x, y, width, height
    label: str | int | None = None  # a class's name or number
    score: float = 1.0  # 0 to 1
    mask: np.ndarray | None = None  # boolean, of the frame's size


def detection_rows(detections: Any) -> list[dict[str, object]]:
    """A list of Detection, or a `supervision.Detections`, as the `update` command takes them."""
    if hasattr(detections, "xyxy"):
        names = detections.data.get("class_name", [None] * len(detections))
        return [
            _row(Detection((*xyxy[:2], *(xyxy[2:] - xyxy[:2])), name, score, mask), class_id)
            for (xyxy, mask, score, class_id, *_), name in zip(detections, names, strict=True)
        ]
    if not isinstance(detections, Iterable):
        raise StreamsegError(f"give a list of detections, not a {type(detections).__name__}")
    return [_row(each, None) for each in detections]


def _row(detection: object, class_id: Any) -> dict[str, object]:
    if not isinstance(detection, Detection):
        raise StreamsegError(f"a {type(detection).__name__} is not a streamseg.Detection")
    label = detection.label
    if isinstance(label, int | np.integer):
        label, class_id = None, label
    try:
        box = np.asarray(detection.box, float).reshape(4).tolist()
        score = 1.0 if detection.score is None else float(detection.score)
    except (TypeError, ValueError):
        raise StreamsegError(
            f"a detection has a box of 4 numbers and a score, not {detection.box!r} and "
            f"{detection.score!r}"
        ) from None
    return {
        "box": box,
        "label": str(label) if isinstance(label, str) else label,
        "score": score,
        "class_id": None if class_id is None else int(class_id),
        "mask_png": None if detection.mask is None else _png(np.asarray(detection.mask)),
    }


def _png(mask: np.ndarray) -> bytes:
    is_whole = mask.dtype.kind in "biu" or (mask.dtype.kind == "f" and np.isin(mask, (0, 1)).all())
    if mask.ndim != 2 or not mask.size or not is_whole:
        raise StreamsegError(
            f"a detection's mask is (rows, columns) of booleans, not {mask.dtype} {mask.shape}"
        )
    return cv2.imencode(".png", (mask != 0).view(np.uint8), [cv2.IMWRITE_PNG_BILEVEL, 1])[
        1
    ].tobytes()
