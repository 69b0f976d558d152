"""What starts from a box and from a point share: their evidence, and the way to a mask."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Field, Matrix
from streamseg.objects.colour import ColourModel, LocalColourModel
from streamseg.objects.config import Cue
from streamseg.objects.crop import Box, Crop
from streamseg.objects.cut import cut_within
from streamseg.objects.flow import MotionCue, own_motion
from streamseg.objects.frame import VideoFrame
from streamseg.objects.parameters import MOTION, STARTING, WEIGHTING


def own_speed(crop: Crop, later: VideoFrame, background: np.ndarray) -> Matrix:
    """Each pixel's speed against the background. The crop keeps the flow, for `refine`."""
    crop.flow = _sharp_flow(crop.grey, Crop(later, crop.window, crop.shape).grey)
    return cv2.magnitude(*cv2.split(own_motion(crop.flow, background)))


def _sharp_flow(grey: ByteMap, other: ByteMap) -> Field:
    """Slower than the tracker's, but it keeps to outlines, and a start has no shape to go by."""
    flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    flow.setFinestScale(0)
    flow.setPatchSize(6)
    flow.setPatchStride(3)
    return flow.calc(grey, other, None)


def moving_odds(speed: Matrix, typical: float, background: np.ndarray) -> np.ndarray:
    """Nothing, unless the thing moves clearly more than the background seems to."""
    noise = 2 * np.median(speed[background]) + MOTION.noise if background.any() else np.inf
    odds = np.log((speed + MOTION.noise) / (2 * typical + MOTION.noise)).clip(min=-2)
    return odds * np.clip(typical / noise - 1, 0, 1)


def barrier_odds(barrier: Matrix, other: Matrix | float) -> np.ndarray:
    return np.log((barrier + STARTING.least_barrier) / (other + STARTING.least_barrier))


def fitted_odds(cue: Cue, crop: Crop, rough: ByteMap) -> Matrix:
    """Fitted to a rough mask, a cue doubts the parts that look like what is outside it."""
    cue.learn(crop, rough, 0.0)
    return cue.evidence(crop, rough)


def refine(
    crop: Crop, prior: np.ndarray, allowed: ByteMap, rounds: int, trust: float, is_box: bool = False
) -> ByteMap:
    """Fit the cues to the mask and the mask to the cues in turn, then cut.

    `trust` is that in motion, from 0 to 1. With `is_box`, the object reaches across `allowed`
    and nothing outside belongs to it.
    """
    mask, odds, surest = (prior > 0).view(np.uint8) & allowed, prior, WEIGHTING.surest
    for done in range(rounds):
        others = fitted_odds(LocalColourModel(), crop, mask).clip(-surest, surest)
        if trust:
            others += trust * fitted_odds(MotionCue(), crop, mask).clip(-surest, surest)
        colour = fitted_odds(ColourModel(), crop, mask)
        # A colour as common outside as in the mask must not vouch for itself. Once such leaks
        # are out, the object may have back the parts that only resemble them.
        if is_box and done < rounds / 2:
            colour += np.log(np.maximum(1 - np.exp(-colour), STARTING.least_own))
        colour = colour.clip(-surest, surest)
        odds = prior.astype(np.float32) + STARTING.colour_gain * colour + STARTING.cue_gain * others
        if is_box:
            _stretch(odds[Box(*cv2.boundingRect(allowed)).slices])
        mask = (cv2.blur(odds, (3, 3)) > 0).view(np.uint8) & allowed
    empty = np.zeros_like(mask)
    return cut_within(odds, crop.image, empty, allowed, STARTING.smoothness, STARTING.flat_cost)


def _stretch(odds: Matrix) -> None:
    """Each row and column of a tight box holds some of the object: raise those that show none."""
    calm = cv2.blur(odds, (odds.shape[1] // 8 | 1, odds.shape[0] // 8 | 1))
    best = np.minimum(calm.max(axis=0), calm.max(axis=1)[:, None])
    odds += STARTING.box_stretch * (1 - best).clip(min=0)
