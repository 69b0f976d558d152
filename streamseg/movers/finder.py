"""What moves in each frame: against the background model, or against a moving camera's motion."""

from typing import NamedTuple

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Field, Image
from streamseg.movers.alignment import align, shift_of
from streamseg.movers.background import BackgroundModel, planes_of
from streamseg.movers.blobs import settle, solid_mask, with_shadows
from streamseg.movers.own_motion import Measured, OwnMotion
from streamseg.movers.parameters import LIGHT
from streamseg.movers.steadiness import Steadiness

PARK_SECONDS = 120.0
_LONGEST_STEP = 1.0  # seconds
_SMALLEST_SIDE = 16


class Movers(NamedTuple):
    mask: ByteMap
    is_fixed: bool  # the camera is, so that the mask also holds things that have stopped
    restless: ByteMap  # 1 on leaves and water
    measured: Measured | None = None  # the flow behind a moving camera's mask


class MoverFinder:
    """Follows a stream of reduced BGR frames."""

    _mask: ByteMap  # the last one
    _covered: ByteMap  # the same in the model's view, with its rim and shadows

    def __init__(self, park_seconds: float = PARK_SECONDS, flow: bool = True) -> None:
        self._park_seconds, self._uses_flow = park_seconds, flow
        self._model: BackgroundModel | None = None
        self._own_motion: OwnMotion | None = None
        self._time = 0.0

    def update(self, image: Image, time: float) -> Movers:
        """The time may go back or leap, as after a reconnection: the background is kept."""
        nothing = np.zeros(image.shape[:2], np.uint8)
        if min(nothing.shape) < _SMALLEST_SIDE:
            return Movers(nothing, True, nothing)
        seconds, self._time = min(abs(time - self._time), _LONGEST_STEP), time
        mask = self._subtract(planes_of(image), seconds)
        if mask is not None and self._model and self._steadiness.is_fixed:
            self._own_motion = None
            return Movers(mask, True, self._model.restless)
        if not self._uses_flow:
            return Movers(nothing, False, nothing)
        self._own_motion = self._own_motion or OwnMotion()
        mask = self._own_motion.update(image, time)
        return Movers(mask, False, nothing, self._own_motion.measured)

    def _subtract(self, frame: Field, seconds: float) -> ByteMap | None:
        """None if there is no model that fits the view."""
        model = self._model
        if not model or model.expected.shape != frame.shape:
            self._begin(frame, after_motion=False)
            return None
        planes, warp, in_place = align(frame, model.expected, self._covered)
        self._steadiness.observe(in_place, shift_of(warp, frame.shape[1:]), seconds)
        if self._steadiness.has_failed:
            self._begin(frame, after_motion=True)
            return None
        if warp is not None and self._steadiness.has_drifted:
            model.move(warp, frame)
            planes, self._covered, warp = frame, _warped(self._covered, warp), None
        model.expect(planes, self._covered)
        odds = model.compare(planes)
        mask = solid_mask(odds, planes[0] - model.expected[0])
        is_sudden = self._steadiness.is_fixed and _is_sudden(mask, self._covered)
        if self._steadiness.is_jolted(is_sudden, cv2.mean(mask)[0], seconds):
            return self._mask
        if is_sudden:
            model.replace(planes, 1 - self._covered)
            mask &= self._covered
        settle(mask, planes, model, self._park_seconds)
        self._covered = with_shadows(mask, model.changed)
        model.learn(planes, odds, self._covered, seconds)
        self._mask = mask if warp is None else _warped(mask, warp)
        return self._mask

    def _begin(self, planes: Field, after_motion: bool) -> None:
        self._model, self._steadiness = BackgroundModel(planes), Steadiness(after_motion)
        self._covered = self._mask = np.zeros(planes.shape[1:], np.uint8)


def _is_sudden(mask: ByteMap, covered: ByteMap) -> bool:
    """Whether much has changed far from all movers, and from the rim at which new ones enter."""
    least = LIGHT.sudden * mask.size
    if cv2.countNonZero(mask) < least:
        return False
    reach = np.ones((int(LIGHT.reach * mask.size**0.5),) * 2, np.uint8)
    near = cv2.dilate(covered, reach, borderType=cv2.BORDER_CONSTANT, borderValue=1)
    return cv2.countNonZero(mask & (1 - near)) > least


def _warped(mask: ByteMap, warp: np.ndarray) -> ByteMap:
    return cv2.warpAffine(mask, warp, mask.shape[::-1], flags=cv2.INTER_NEAREST)
