"""An object's first mask: as given, from a box, or from a point."""

from collections.abc import Callable

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Matrix
from streamseg.objects.clicks import best_guess, part_at, place_on, seed_at
from streamseg.objects.config import Cue
from streamseg.objects.crop import Box, Crop, signed_distance, window_around
from streamseg.objects.frame import VideoFrame
from streamseg.objects.parameters import CLICKING, MOTION, STARTING
from streamseg.objects.refining import barrier_odds, fitted_odds, moving_odds, own_speed, refine
from streamseg.vision.barrier import barrier_distance

Start = tuple[Crop, ByteMap]
Learner = Callable[[], Cue] | None  # one more cue to refine a start with

_ROUNDS = 4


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
    whole frame at any size: about 2 for the object's earlier mask, and -4 for another's.
    """
    crop = Crop(frame, window_around(box.centre, box.size, frame.shape))
    inside = crop.sample(np.ones((1, 1), np.uint8), box)
    inside[tuple(place_on(crop, box.centre)[::-1])] = 1
    if inside.all():
        return crop, inside
    prior, trust = _box_odds(crop, box, inside), 0.0
    if hint is not None:
        prior += crop.sample(hint)
    if later:
        odds, trust = _box_motion(crop, later, inside > 0)
        prior += trust * odds
    if learner:
        prior += fitted_odds(learner(), crop, inside) - STARTING.box_neutral
    mask = refine(crop, prior, inside, _ROUNDS, trust, is_box=True)
    # Where nothing stands out, the user still meant the box.
    return crop, mask if mask.sum() > STARTING.least_fill * inside.sum() else inside


def from_point(
    frame: VideoFrame,
    pixel: tuple[int, int],
    later: VideoFrame | None = None,
    learner: Learner = None,
) -> Start:
    """The best guess at what lies around the point, outlined again in a window that fits it."""
    point = np.add(pixel, 0.5)
    wide, rough, _ = best_guess(frame, point, later)
    crop = Crop(frame, window_around(*wide.box_of(rough), frame.shape))
    seed = seed_at(crop, point)
    rough = crop.sample(rough, wide.window) | seed
    prior = CLICKING.hold * signed_distance(rough) / np.sqrt(rough.sum())
    if later:
        own_speed(crop, later, rough == 0)
    if learner:
        prior += (fitted_odds(learner(), crop, rough) - CLICKING.neutral) / 2
    mask = refine(crop, prior, np.ones_like(rough), _ROUNDS, bool(later))
    return crop, part_at(mask, seed) if (mask & seed).any() else rough


def _box_odds(crop: Crop, box: Box, inside: ByteMap) -> np.ndarray:
    """For what is enclosed and central. A slim box has less room for background."""
    barrier = barrier_distance(crop.lab, 1 - inside)
    enclosed = barrier_odds(barrier, float(barrier[inside > 0].mean()))
    offset = ((crop.grid + 0.5) * crop.scale + crop.window[:2] - box.centre) / box.size * 2
    central = STARTING.box_bias - (offset**2).sum(axis=2)
    slim = np.log(box.size.max() / box.size.min())
    return STARTING.box_barrier * enclosed + STARTING.box_gain * central + slim


def _box_motion(crop: Crop, later: VideoFrame, inside: np.ndarray) -> tuple[np.ndarray, float]:
    """The log-odds, and the trust in them: none in a crowd, where as much moves outside the box."""
    speed = own_speed(crop, later, ~inside)
    typical, around = float(np.percentile(speed[inside], 80)), np.percentile(speed[~inside], 90)
    trust = np.log((typical + 1e-6) / (around + MOTION.noise)) + 0.5
    odds = STARTING.box_gain * (moving_odds(speed, typical, ~inside) + 0.5)
    return odds, float(trust.clip(0, 1))
