"""What a point may mean. It says nothing of size, so windows of all sizes each make a guess."""

from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from streamseg.arrays import ByteMap
from streamseg.objects.colour import bin_shares
from streamseg.objects.crop import Box, Crop
from streamseg.objects.frame import VideoFrame
from streamseg.objects.parameters import CLICKING, MOTION
from streamseg.objects.refining import barrier_odds, moving_odds, own_speed, refine
from streamseg.vision import palette
from streamseg.vision.barrier import barrier_distance

_SIDE = 64  # of a guess's crop
_WINDOWS = 1.0, 0.62, 0.38, 0.22, 0.12, 0.06  # of the frame's shorter side
_LEAST_WINDOW = 16  # pixels of the frame
_ROUNDS = 2


class Guess(NamedTuple):
    crop: Crop
    mask: ByteMap
    merit: float


def best_guess(frame: VideoFrame, point: np.ndarray, later: VideoFrame | None) -> Guess:
    """A true outline is found again in a closer window, while a leak or a part changes with it."""
    guesses = [_guess(frame, point, share, later) for share in _WINDOWS]
    agreements = [_agreement(*pair) for pair in pairwise(guesses)]
    merits = np.add([guess.merit for guess in guesses], [*agreements, agreements[-1]])
    return guesses[(merits - CLICKING.width * np.log(_WINDOWS)).argmax()]


def seed_at(crop: Crop, point: np.ndarray) -> ByteMap:
    return cv2.circle(np.zeros(crop.shape, np.uint8), place_on(crop, point).tolist(), 2, 1, -1)


def place_on(crop: Crop, point: np.ndarray) -> np.ndarray:
    place = ((point - crop.window[:2]) / crop.scale).astype(int)
    return place.clip(0, np.subtract(crop.shape[::-1], 1))


def part_at(mask: ByteMap, seed: ByteMap) -> ByteMap:
    parts = cv2.connectedComponents(mask | seed, connectivity=4)[1]
    return (parts == parts[seed > 0][0]).view(np.uint8)


def _guess(frame: VideoFrame, point: np.ndarray, share: float, later: VideoFrame | None) -> Guess:
    """What is easier to reach from the point than from the window's rim, and moves with it."""
    extent = np.minimum(max(round(share * frame.size.min()), _LEAST_WINDOW), frame.size)
    corner = np.clip((point - extent / 2).round(), 0, frame.size - extent)
    crop = Crop(frame, Box(*(int(value) for value in (*corner, *extent))), (_SIDE, _SIDE))
    seed = seed_at(crop, point)
    rim = np.pad(np.zeros((_SIDE - 2, _SIDE - 2), np.uint8), 1, constant_values=1)
    rim[_grown(seed, _SIDE // 8) > 0] = 0  # the thing may lie on the frame's edge
    away = ((crop.grid - place_on(crop, point)) ** 2).sum(axis=2) / (_SIDE / 2) ** 2
    prior = barrier_odds(barrier_distance(crop.lab, rim), barrier_distance(crop.lab, seed))
    prior += CLICKING.bias - away
    speed = np.zeros(crop.shape, np.float32)
    if later:
        speed = own_speed(crop, later, _grown(rim, _SIDE // 10) > 0)
        prior += CLICKING.motion * moving_odds(speed, float(speed[seed > 0].mean()), rim > 0)
    mask = part_at(refine(crop, prior + 8 * seed, 1 - rim, _ROUNDS, bool(later)), seed)
    return Guess(crop, mask, _merit(crop, mask, seed, rim, speed))


def _merit(crop: Crop, mask: ByteMap, seed: ByteMap, rim: ByteMap, speed: np.ndarray) -> float:
    """A thing lies around the point, ends within the window, and looks and moves its own way."""
    side = np.sqrt(mask.sum())
    depth = min(cv2.distanceTransform(mask, cv2.DIST_L2, 3)[seed > 0].max(), side) / side
    cut_off = (_grown(mask, 2) & rim).sum() / side
    shares = bin_shares(_grown(mask, 4) + mask, 3, crop.colours, palette.COLOURS)
    alike = np.sqrt(palette.smooth(shares[1:]).prod(axis=0)).sum()
    own, rest = np.median(speed[mask > 0]), np.percentile(speed[mask == 0], 75)
    moving = np.log((own + MOTION.noise) / (rest + MOTION.noise)).clip(0, 1.5)
    return float(CLICKING.form * (np.log(depth) + moving - cut_off) - CLICKING.alike * alike)


def _agreement(wide: Guess, close: Guess) -> float:
    """Their intersection over union."""
    shared = close.crop.area_of(close.crop.sample(wide.mask, wide.crop.window) & close.mask)
    return shared / (wide.crop.area_of(wide.mask) + close.crop.area_of(close.mask) - shared)


def _grown(mask: ByteMap, pixels: int) -> ByteMap:
    return cv2.dilate(mask, np.ones((2 * pixels + 1,) * 2, np.uint8))
