"""An object's first mask: as given, from a box, or from a point."""

from collections.abc import Callable

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Matrix
from streamseg.objects.colour import LocalColourModel, colour_shares, log_odds
from streamseg.objects.config import Cue
from streamseg.objects.crop import MOST_SIDE, Box, Crop, window_around
from streamseg.objects.cut import cut_within
from streamseg.objects.flow import FlowFinder, MotionCue, own_motion
from streamseg.objects.frame import VideoFrame
from streamseg.objects.parameters import MOTION, STARTING, WEIGHTING
from streamseg.vision.barrier import barrier_distance

Start = tuple[Crop, ByteMap]
Learner = Callable[[], Cue] | None  # one more cue to refine a start with

_ROUNDS = 3


def from_mask(frame: VideoFrame, mask: ByteMap) -> Start:
    box = Box(*cv2.boundingRect(mask))
    crop = Crop(frame, window_around(box.centre, box.size, mask.shape))
    small = crop.sample(mask)
    if not small.any():  # too fine for the crop
        cover = cv2.resize(
            np.float32(mask[crop.window.slices]), crop.shape[::-1], interpolation=cv2.INTER_AREA
        )
        small = (cover >= cover.max()).view(np.uint8)
    return crop, small


def from_box(
    frame: VideoFrame,
    box: Box,
    later: VideoFrame | None = None,
    learner: Learner = None,
    hint: Matrix | None = None,
) -> Start:
    """What in the box is cut off from its surroundings by edges, and differs from them in colour.

    With a `later` frame, motion counts too. `hint` is more evidence, as log-odds over the
    whole frame at any size.
    """
    crop = Crop(frame, window_around(box.centre, box.size, frame.shape))
    inside = crop.sample(np.ones((1, 1), np.uint8), box)
    inside[tuple(_on_crop(crop, box.centre)[::-1])] = 1
    if inside.all():
        return crop, inside
    barrier = barrier_distance(crop.lab, 1 - inside)
    enclosed = _barrier_odds(barrier, STARTING.box_barrier * barrier[inside > 0].mean())
    places = (crop.grid + 0.5) * crop.scale + crop.window[:2]
    offset = (places - box.centre) / box.size * 2
    prior = STARTING.box_gain * (enclosed + STARTING.box_bias - (offset**2).sum(axis=2))
    if later:
        speed = _own_speed(crop, later, inside == 0)
        typical = float(np.percentile(speed[inside > 0], 80))
        prior += STARTING.box_gain * _moving_odds(speed, typical, inside == 0)
    if hint is not None:
        prior += crop.sample(hint)
    if learner:
        prior += _learnt_odds(crop, inside, learner) - STARTING.box_neutral
    mask = _refine(crop, prior, inside)
    # Where nothing stands out, the user still meant the box.
    return crop, mask if mask.sum() > STARTING.least_fill * inside.sum() else inside


def from_point(
    frame: VideoFrame,
    pixel: tuple[int, int],
    later: VideoFrame | None = None,
    learner: Learner = None,
) -> Start:
    """What is easier to reach from the point than from afar, and moves with it."""
    point = np.add(pixel, 0.5)
    size = np.full(2, STARTING.point_reach * frame.size.min())
    crop = Crop(frame, window_around(point, size, frame.shape), (MOST_SIDE, MOST_SIDE))
    seed = cv2.circle(np.zeros_like(crop.grey), _on_crop(crop, point).tolist(), 2, 1, -1)
    rim = np.ones_like(seed)
    rim[1:-1, 1:-1] = 0
    rim[cv2.dilate(seed, np.ones((41, 41), np.uint8)) > 0] = 0
    to_seed, to_rim = barrier_distance(crop.lab, seed), barrier_distance(crop.lab, rim)
    prior = _barrier_odds(to_rim, to_seed) + STARTING.point_bias
    if later:
        speed = _own_speed(crop, later, cv2.dilate(rim, np.ones((31, 31), np.uint8)) > 0)
        prior += STARTING.point_motion * _moving_odds(speed, speed[seed > 0].mean(), rim > 0)
    if learner:
        rough = (prior > 0).view(np.uint8)
        prior += (_learnt_odds(crop, rough, learner) - STARTING.point_neutral) / 2
    parts = cv2.connectedComponents(_refine(crop, prior, 1 - rim) | seed)[1]
    return crop, (parts == parts[seed > 0][0]).view(np.uint8)


def _barrier_odds(barrier: Matrix, other: Matrix | float) -> np.ndarray:
    return np.log((barrier + STARTING.least_barrier) / (other + STARTING.least_barrier))


def _own_speed(crop: Crop, later: VideoFrame, background: np.ndarray) -> Matrix:
    crop.flow = FlowFinder()(crop.grey, Crop(later, crop.window, crop.shape).grey)
    return cv2.magnitude(*cv2.split(own_motion(crop.flow, background)))


def _moving_odds(speed: Matrix, typical: float, background: np.ndarray) -> np.ndarray:
    """Nothing, unless the thing moves clearly more than the background seems to."""
    noise = 2 * np.median(speed[background]) + MOTION.noise if background.any() else np.inf
    odds = np.log((speed + MOTION.noise) / (2 * typical + MOTION.noise)).clip(min=-2)
    return odds * np.clip(typical / noise - 1, 0, 1)


def _on_crop(crop: Crop, point: np.ndarray) -> np.ndarray:
    place = ((point - crop.window[:2]) / crop.scale).astype(int)
    return place.clip(0, np.subtract(crop.shape[::-1], 1))


def _learnt_odds(crop: Crop, rough: ByteMap, learner: Callable[[], Cue]) -> Matrix:
    """Fitted to a rough mask, a learner doubts the parts that look like what is outside it."""
    cue = learner()
    cue.learn(crop, rough, 0.0)
    return cue.evidence(crop, rough)


def _refine(crop: Crop, prior: np.ndarray, allowed: ByteMap) -> ByteMap:
    """Alternate between colour histograms and the cut."""
    mask = (prior > 0).view(np.uint8) & allowed
    surest, empty = WEIGHTING.surest, np.zeros_like(mask)
    for _ in range(_ROUNDS):
        colour = log_odds(colour_shares(crop, mask)).clip(-surest, surest).take(crop.colours)
        odds = (prior + STARTING.colour_gain * colour).astype(np.float32)
        for cue in (LocalColourModel(), MotionCue()):
            cue.learn(crop, mask, 0.0)
            odds += STARTING.cue_gain * cue.evidence(crop, mask).clip(-surest, surest)
        mask = cut_within(odds, crop.image, empty, allowed, STARTING.smoothness, STARTING.flat_cost)
    return mask
