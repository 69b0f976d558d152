"""An object's first mask: as given, from a box, from a point, or found without help."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Matrix
from streamseg.objects.colour import LocalColourModel, log_odds
from streamseg.objects.crop import GRID, SIDE, Box, Crop, window_around
from streamseg.objects.cut import cut_within
from streamseg.objects.method import Cue
from streamseg.objects.movement import FlowFinder, MotionCue, own_motion
from streamseg.objects.scene import Scene
from streamseg.objects.search import colour_shares
from streamseg.vision.barrier import barrier_distance

Start = tuple[Crop, ByteMap]
Learners = Sequence[Callable[[], Cue]]  # more cues to refine a start with

# Gains and biases are in log-odds.
BOX_GAIN = 1.5
BARRIER_MIDDLE = 0.42  # of the mean barrier inside the box
BOX_BIAS = 0.45
BOX_MIDDLE = 3.0  # a learner's evidence above which it speaks for the object
POINT_REACH = 0.44  # of the frame's shorter side
POINT_BIAS = 0.73
POINT_MOTION = 0.35
POINT_MIDDLE = 1.0
COLOUR_GAIN = 1.8
CUE_GAIN = 0.73
START_SMOOTHNESS = 5.8
_ROUNDS = 3


def from_mask(scene: Scene, mask: ByteMap) -> Start:
    box = Box(*cv2.boundingRect(mask))
    crop = Crop(scene, window_around(box.centre, box.size, mask.shape))
    small = crop.sample(mask)
    if not small.any():  # too fine for the crop
        cover = cv2.resize(
            np.float32(mask[crop.window.slices]), (SIDE, SIDE), interpolation=cv2.INTER_AREA
        )
        small = (cover >= cover.max()).view(np.uint8)
    return crop, small


def from_box(
    scene: Scene,
    box: Box,
    later: Scene | None = None,
    learners: Learners = (),
    hint: Matrix | None = None,
) -> Start:
    """What in the box is cut off from its surroundings by edges, and differs from them in colour.

    With a `later` frame, motion counts too. `hint` is more evidence, as log-odds over the
    whole frame at any size.
    """
    crop = Crop(scene, window_around(box.centre, box.size, scene.shape))
    inside = crop.sample(np.ones((1, 1), np.uint8), box)
    inside[tuple(_on_crop(crop, box.centre)[::-1])] = 1
    if inside.all():
        return crop, inside
    barrier = barrier_distance(crop.lab, 1 - inside)
    enclosed = np.log((barrier + 3) / (BARRIER_MIDDLE * barrier[inside > 0].mean() + 3))
    offset = (
        ((GRID + 0.5) * (crop.window.size / SIDE) + crop.window[:2] - box.centre) / box.size * 2
    )
    prior = BOX_GAIN * (enclosed + BOX_BIAS - (offset**2).sum(axis=2))
    if later:
        speed = _own_speed(crop, later, inside == 0)
        prior += BOX_GAIN * _moving_odds(
            speed, float(np.percentile(speed[inside > 0], 80)), inside == 0
        )
    if hint is not None:
        prior += crop.sample(hint)
    mask = _refine(crop, prior + _opinion(crop, inside, learners, BOX_MIDDLE), inside)
    # Where nothing stands out, the user still meant the box.
    return crop, mask if mask.sum() > 0.05 * inside.sum() else inside


def from_point(
    scene: Scene, x: int, y: int, later: Scene | None = None, learners: Learners = ()
) -> Start:
    """What is easier to reach from the point than from afar, and moves with it."""
    point = np.array([x + 0.5, y + 0.5])
    size = np.full(2, POINT_REACH * scene.size.min())
    crop = Crop(scene, window_around(point, size, scene.shape))
    seed = cv2.circle(np.zeros_like(crop.grey), _on_crop(crop, point).tolist(), 2, 1, -1)
    rim = np.ones_like(seed)
    rim[1:-1, 1:-1] = 0
    rim[cv2.dilate(seed, np.ones((41, 41), np.uint8)) > 0] = 0
    to_seed, to_rim = barrier_distance(crop.lab, seed), barrier_distance(crop.lab, rim)
    prior = np.log((to_rim + 3) / (to_seed + 3)) + POINT_BIAS
    if later:
        speed = _own_speed(crop, later, cv2.dilate(rim, np.ones((31, 31), np.uint8)) > 0)
        prior += POINT_MOTION * _moving_odds(speed, speed[seed > 0].mean(), rim > 0)
    prior += _opinion(crop, (prior > 0).view(np.uint8), learners, POINT_MIDDLE) / 2
    parts = cv2.connectedComponents(_refine(crop, prior, 1 - rim) | seed)[1]
    mask = (parts == parts[seed > 0][0]).view(np.uint8)
    return crop, mask


def _own_speed(crop: Crop, later: Scene, background: np.ndarray) -> Matrix:
    crop.flow = FlowFinder()(crop.grey, Crop(later, crop.window).grey)
    return cv2.magnitude(*cv2.split(own_motion(crop.flow, background)))


def _moving_odds(speed: Matrix, typical: float, background: np.ndarray) -> np.ndarray:
    """Nothing, unless the thing moves clearly more than the background seems to."""
    noise = 2 * np.median(speed[background]) + 0.1 if background.any() else np.inf
    odds = np.log((speed + 0.1) / (2 * typical + 0.1)).clip(min=-2)
    return odds * np.clip(typical / noise - 1, 0, 1)


def _on_crop(crop: Crop, point: np.ndarray) -> np.ndarray:
    return ((point - crop.window[:2]) / crop.window.size * SIDE).astype(int).clip(0, SIDE - 1)


def _opinion(crop: Crop, rough: ByteMap, learners: Learners, middle: float) -> np.ndarray:
    """Fitted to a rough mask, a learner doubts the parts that look like what is outside it."""
    total = np.zeros(rough.shape, np.float32)
    for make in learners:
        cue = make()
        cue.learn(crop, rough, 0.0)
        total += cue.evidence(crop, rough) - middle
    return total


def _refine(crop: Crop, prior: np.ndarray, allowed: ByteMap) -> ByteMap:
    """Alternate between colour histograms and the cut."""
    mask = (prior > 0).view(np.uint8) & allowed
    for _ in range(_ROUNDS):
        colour = log_odds(colour_shares(crop, mask), 0.0002).clip(-4, 4).take(crop.colours)
        odds = (prior + COLOUR_GAIN * colour).astype(np.float32)
        for cue in (LocalColourModel(), MotionCue()):
            cue.learn(crop, mask, 0.0)
            odds += CUE_GAIN * cue.evidence(crop, mask).clip(-4, 4)
        mask = cut_within(odds, crop.image, np.zeros_like(mask), allowed, START_SMOOTHNESS, 0.1)
    return mask
