"""Masks from boxes and points. SAM looks at a crop around each thing, which is cheap and sharp."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Image

if TYPE_CHECKING:
    from streamseg.models.sam import Encoding, Sam

_View = Callable[[np.ndarray, float], "Encoding"]  # around a box, so many times its size

_SMALL, _MEDIUM, _LARGE, _FINEST = 256, 384, 512, 768  # sides of SAM's input
# Lengths of a thing, in pixels, from which it gets the medium and the large one.
_LENGTHS, _LENGTHS_IN_A_CROWD = (64, 128), (96, 256)
_CROWD = 4  # prompts on one frame
_SHARING_LENGTH = 0.3  # of the frame: such things in a crowd do as well on one view of all of it
_CROP, _POINTS_CROP = 1.5, 1.6  # times the thing's size
_OVERHANG = 1.2  # times its box, which a mask may fill
_LEAST_SCORE, _SURE_SCORE = 0.5, 0.75  # the IoU that SAM expects
_LEAST_FIT = 0.35  # the IoU of the mask's box and the prompt's
_SCENERY = 0.6  # of the frame: a mask that is larger is the last resort for a point
# SAM's measure, the IoU of a mask at two thresholds. More is asked where one of its masks is sure.
_LEAST_STABILITIES = 0.3, 0.45
_STEADY = 0.8  # the stability below which a mask is speckled
_BORNE_OUT = 1 / 3  # of a doubtful mask's area, which a crop must also give
_MOST_CROPS = 3
_SPECK = 0.1  # of the largest piece's area


class Cue(NamedTuple):
    """What is known of one thing, in the image's pixels."""

    box: Sequence[float] | None = None  # x, y, width, height
    points: Sequence[Sequence[float]] = ()
    not_points: Sequence[Sequence[float]] = ()


class Shape(NamedTuple):
    """A mask and the place of its top left pixel."""

    x: int
    y: int
    mask: ByteMap

    @property
    def corners(self) -> np.ndarray:
        return np.array([self.x, self.y, self.x + self.mask.shape[1], self.y + self.mask.shape[0]])

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    def holds(self, point: Sequence[float], reach: int = 0) -> bool:
        x, y = int(point[0]) - self.x, int(point[1]) - self.y
        rows = slice(max(y - reach, 0), max(y + reach + 1, 0))
        return bool(self.mask[rows, max(x - reach, 0) : max(x + reach + 1, 0)].any())

    def covers(self, other: "Shape") -> float:
        """The share of the other's pixels."""
        shift = np.array([[1, 0, self.x - other.x], [0, 1, self.y - other.y]], float)
        placed = cv2.warpAffine(self.mask, shift, other.mask.shape[::-1], flags=cv2.INTER_NEAREST)
        return np.count_nonzero(placed & other.mask) / other.area

    def obeys(self, cue: Cue) -> bool:
        """A point may be a little off, as on a thin thing."""
        reach = max(2, max(self.mask.shape) // 50)
        is_on = all(self.holds(point, reach) for point in cue.points)
        return is_on and not any(map(self.holds, cue.not_points))


class _Guess(NamedTuple):
    shape: Shape
    score: float
    is_sensible: bool


class Outliner:
    """If it `has_time`, a speckled mask of a large thing gets a second, finer look."""

    def __init__(self, sam: "Sam", has_time: bool = False) -> None:
        self._sam, self._has_time = sam, has_time
        self._to_look_at: Image | None = None

    def outline(self, image: Image, cues: Sequence[Cue]) -> list[Shape | None]:
        """A mask for each cue, or None where SAM is unsure or its mask does not fit the cue."""
        frame = np.array([0, 0, *image.shape[1::-1]])
        boxes = [_corners(cue, frame) for cue in cues]
        is_crowd = len(cues) >= _CROWD
        large = [
            box is not None and (_size(box) / frame[2:]).max() >= _SHARING_LENGTH for box in boxes
        ]
        are_sharing = is_crowd and sum(large) > 1
        whole, self._to_look_at = None, image if self._has_time and not is_crowd else None
        if are_sharing or any(cue.points and cue.box is None for cue in cues):
            whole = self._sam.encode(image, frame, _LARGE)

        def view(box: np.ndarray, times: float) -> "Encoding":
            lengths = _LENGTHS_IN_A_CROWD if is_crowd else _LENGTHS
            side = (_SMALL, _MEDIUM, _LARGE)[np.searchsorted(lengths, _size(box).max(), "right")]
            return self._sam.encode(image, _around(box, times, frame), side)

        shapes: list[Shape | None] = []
        for cue, box, is_large in zip(cues, boxes, large, strict=True):
            shape = None
            if box is not None:
                seen = whole if whole and are_sharing and is_large else view(box, _CROP)
                shape = self._in_box(seen, box, cue)
            elif whole and cue.points and cue.box is None:
                shape = self._at_points(whole, view, cue)
            shapes.append(shape)
        return shapes

    def _in_box(self, seen: "Encoding", box: np.ndarray, cue: Cue) -> Shape | None:
        """SAM's single answer, or else the best of its three that will do."""
        limit = _around(box, _OVERHANG, seen.window)
        for several in (False, True):
            logits, scores = self._sam.decode(seen, box, cue.points, cue.not_points, several)
            is_speckled = not several and seen.side == _LARGE and _stability(logits) < _STEADY
            if is_speckled and self._to_look_at is not None:
                finer = self._sam.encode(self._to_look_at, seen.window, _FINEST)
                second, scores = self._sam.decode(finer, box, cue.points, cue.not_points, several)
                logits = second + cv2.resize(logits[0], second.shape[1:])
            for index in np.argsort(-scores)[: np.count_nonzero(scores >= _LEAST_SCORE)]:
                shape = _shape(logits[index], seen.window, limit)
                # A point that is not on the thing may well cut most of its box away.
                if shape and shape.obeys(cue) and (cue.not_points or _fits(shape.corners, box)):
                    return shape
        return None

    def _at_points(self, whole: "Encoding", view: _View, cue: Cue) -> Shape | None:
        """The whole frame shows roughly what is meant, and a crop around that shows it better."""
        rough = _likeliest(self._guesses(whole, cue))
        if not rough:
            return None
        for _ in range(_MOST_CROPS):
            seen = view(rough.shape.corners, _POINTS_CROP)
            guesses = self._guesses(seen, cue)
            closer = _likeliest(guesses) or rough
            corners = np.array([rough.shape.corners, closer.shape.corners])
            # For a thing of a few pixels, the whole frame gives much of its surroundings.
            extent = max((each.shape.area for each in guesses), default=rough.shape.area)
            is_too_wide = rough.score < _LEAST_SCORE and extent < _BORNE_OUT * rough.shape.area
            is_cut = ((corners[1] == seen.window) & (seen.window != whole.window)).any()
            rough = closer
            if not (is_too_wide or (is_cut and closer.score >= _SURE_SCORE)):
                break
        if is_too_wide:
            return None
        box = np.concatenate([corners[:, :2].min(0), corners[:, 2:].max(0)])
        for asked in (Cue(not_points=cue.not_points), cue):
            shape = self._in_box(seen, box, asked)
            if shape and shape.obeys(cue) and shape.covers(closer.shape) >= _LEAST_FIT:
                return shape
        return closer.shape if closer.score >= _SURE_SCORE else None

    def _guesses(self, seen: "Encoding", cue: Cue) -> list[_Guess]:
        """Those of SAM's three masks that obey the points."""
        guesses, most = [], _SCENERY * _size(seen.window).prod()
        answers = self._sam.decode(seen, None, cue.points, cue.not_points)
        least_stability = _LEAST_STABILITIES[int(answers[1].max() >= _SURE_SCORE)]
        for logits, score in zip(*answers, strict=True):
            if (shape := _shape(logits, seen.window, seen.window)) and shape.obeys(cue):
                is_sensible = bool(_stability(logits) >= least_stability and shape.area <= most)
                guesses.append(_Guess(_without_specks(shape, cue), score, is_sensible))
        return guesses


def _likeliest(guesses: list[_Guess]) -> _Guess | None:
    """A click means a whole thing. SAM's own favourite is mostly a part, such as a shirt."""
    return max(guesses, key=lambda each: (each.is_sensible, each.shape.area), default=None)


def _stability(logits: np.ndarray) -> float:
    return float((logits > 1).sum() / max(int((logits > -1).sum()), 1))


def _size(corners: np.ndarray) -> np.ndarray:
    return corners[2:] - corners[:2]


def _corners(cue: Cue, frame: np.ndarray) -> np.ndarray | None:
    """Of the cue's box, grown to hold its points. None if no part of a box is in the frame."""
    if cue.box is None:
        return None
    places = np.array([cue.box[:2], np.add(cue.box[:2], cue.box[2:]), *cue.points], float)
    corners = np.concatenate([places.min(0), places.max(0)]).clip(0, np.tile(frame[2:], 2))
    return corners if (_size(corners) > 0).all() else None


def _around(box: np.ndarray, times: float, limit: np.ndarray) -> np.ndarray:
    """Whole pixels within `limit`. A thin thing gets more room beside it."""
    centre, size = (box[:2] + box[2:]) / 2, _size(box)
    half = np.maximum(size * times, size + (times - 1) * size.max() / 2) / 2 + 1
    corners = np.concatenate([np.floor(centre - half), np.ceil(centre + half)])
    return corners.clip(np.tile(limit[:2], 2), np.tile(limit[2:], 2)).astype(int)


def _fits(first: np.ndarray, second: np.ndarray) -> bool:
    extent = np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])
    shared = extent.clip(0).prod()
    return bool(shared >= _LEAST_FIT * (_size(first).prod() + _size(second).prod() - shared))


def _shape(logits: np.ndarray, window: np.ndarray, limit: np.ndarray) -> Shape | None:
    """The part within `limit` of a mask over `window`."""
    mask = cv2.resize(logits, _size(window).tolist(), interpolation=cv2.INTER_CUBIC) > 0
    left, top, right, bottom = limit - np.tile(window[:2], 2)
    return _trimmed(limit[0], limit[1], mask[top:bottom, left:right].astype(np.uint8))


def _trimmed(x: int, y: int, mask: ByteMap) -> Shape | None:
    left, top, width, height = cv2.boundingRect(mask)
    part = mask[top : top + height, left : left + width].copy()
    return Shape(int(x + left), int(y + top), part) if width else None


def _without_specks(shape: Shape, cue: Cue) -> Shape:
    """They would stretch its box."""
    _, pieces, measures, _ = cv2.connectedComponentsWithStats(shape.mask)
    areas = measures[1:, cv2.CC_STAT_AREA]
    kept = np.concatenate([[False], areas >= _SPECK * areas.max()]).astype(np.uint8)
    trimmed = _trimmed(shape.x, shape.y, kept[pieces])
    return trimmed if trimmed and trimmed.obeys(cue) else shape
