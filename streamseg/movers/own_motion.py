"""What moves by itself, seen from a camera that may move too.

Three tests must agree. A mover's flow is none that the still scene could have, at any of its
depths. It breaks off all around the mover, whereas a still thing's runs on into the ground that
it stands on. And it explains the picture better than the scene's flow does.
"""

from typing import NamedTuple

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Field, Image, Matrix
from streamseg.movers.parallax import fit_epipole, fit_plane, plane_terms
from streamseg.vision.averaging import learning_rate
from streamseg.vision.barrier import barrier_distance
from streamseg.vision.dense_flow import FlowFinder


class Tuning(NamedTuple):
    """Speeds are in pixels a frame. A cell is 2 by 2 pixels."""

    noise: float = 0.1  # of the flow
    least_speed: float = 0.25
    spread: float = 2.0  # a mover's speed, over what is left unexplained in the scene
    least_texture: float = 2.0  # grey levels a pixel, from which a cell's flow is measured
    harris: float = 0.08  # its k, which keeps out lines: their flow is measured only across
    depth_percentile: float = 3.0  # of the scene's parallax, left out at either end
    depth_margin: float = 1.5  # a still thing may show this much more parallax
    memory: float = 0.1  # seconds
    peak_share: float = 0.35  # of a thing's speed, at its outline
    sure: float = 2.0  # the strength that a thing must reach
    slip: float = 0.2  # of a still thing's parallax: the flow may be off by this much
    better: float = 1.5  # times, and `least_texture` more, that a cell's own flow must fit
    least_proof: float = 0.17  # the share of a thing's cells in which it does
    least_area: float = 0.001  # of the frame
    most_area: float = 0.5


TUNING = Tuning()
_SMALLEST_SIDE = 32  # DIS refuses less
_SAMPLES = np.s_[1::4, 1::4]


class OwnMotion:
    """Follows one stream. `strength` is each cell's speed over the least that counts."""

    strength: Matrix

    def __init__(self) -> None:
        self._flow = FlowFinder()
        self._grey: ByteMap | None = None

    def update(self, image: Image, time: float) -> ByteMap:
        """1 where something moves against the scene, in a reduced BGR frame."""
        grey, previous = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), self._grey
        self._grey = grey
        if previous is None or previous.shape != grey.shape or min(grey.shape) < _SMALLEST_SIDE:
            self._begin(grey.shape, time)
            return np.zeros_like(grey)
        size = self._grid.shape[1::-1]
        flow = cv2.resize(self._flow(grey, previous), size, interpolation=cv2.INTER_AREA)
        now, before = (cv2.resize(x, size, interpolation=cv2.INTER_AREA) for x in (grey, previous))
        origin = self._grid + flow / 2
        corners = cv2.cornerHarris(now, 3, 3, TUNING.harris) > (TUNING.least_texture / 255) ** 4
        strength, scene = self._strength(flow, corners, _fetch(self._mask, origin))
        proof = _proof(corners, now, _fetch(before, origin), _fetch(before, self._grid + scene / 2))
        self._frames += 1
        share = max(1 / self._frames, learning_rate(abs(time - self._time), TUNING.memory))
        self.strength = cv2.addWeighted(
            strength, share, _fetch(self.strength, origin), 1 - share, 0
        )
        self._proof = cv2.addWeighted(proof, share, _fetch(self._proof, origin), 1 - share, 0)
        self._mask, self._time = _things(self.strength, self._proof), time
        return cv2.resize(self._mask, grey.shape[::-1], interpolation=cv2.INTER_NEAREST)

    def _begin(self, shape: tuple[int, ...], time: float) -> None:
        rows, columns = (shape[0] + 1) // 2, (shape[1] + 1) // 2
        self._grid = np.dstack(np.meshgrid(np.arange(columns), np.arange(rows))).astype(np.float32)
        self._places = (2 * self._grid - np.float32([columns, rows])) / max(rows, columns)
        self._terms = plane_terms(self._places)
        self._rim = np.ones((rows, columns), np.uint8)
        self._rim[2:-2, 2:-2] = 0
        self._mask = np.zeros_like(self._rim)
        self.strength = self._proof = np.zeros((rows, columns), np.float32)
        self._time, self._frames = time, 0

    def _strength(self, flow: Field, corners: np.ndarray, moved: ByteMap) -> tuple[Matrix, Field]:
        """And the nearest flow that a still thing could have."""
        is_measured = corners[_SAMPLES]
        if is_measured.sum() < 16:
            return np.zeros_like(self.strength), flow

        def pick(values: np.ndarray) -> np.ndarray:
            return values[_SAMPLES][is_measured]

        places = pick(self._places)
        # What a camera follows is central, and may be large.
        weights = (0.1 + (places**2).sum(axis=1)) * np.where(pick(moved), 0.05, 1)
        plane = fit_plane(pick(self._terms), pick(flow), weights, TUNING.noise)
        left = flow - (self._terms.reshape(-1, 8) @ plane).reshape(flow.shape)
        speed = _length(left)
        enclosed = _enclosure(left, speed, self._rim)
        is_scene = pick(enclosed) < np.maximum(pick(speed) / 2, TUNING.noise)
        if is_scene.sum() < 16:
            return np.zeros_like(self.strength), flow
        epipole = fit_epipole(places[is_scene], pick(left)[is_scene], TUNING.noise)
        ray = epipole[2] * self._places - epipole[:2]
        (x, y), (u, v) = cv2.split(ray), cv2.split(left)
        depth = (x * u + y * v) / (x * x + y * y + 1e-3)
        ends = TUNING.depth_percentile, 100 - TUNING.depth_percentile
        low, high = (TUNING.depth_margin * np.percentile(pick(depth)[is_scene], ends)).tolist()
        depth = depth.clip(min(low, 0), max(high, 0))
        own = cv2.merge([u - depth * x, v - depth * y])
        own_speed = _length(own)
        unexplained = float(np.percentile(pick(own_speed)[is_scene], 80))
        least = TUNING.least_speed + TUNING.spread * unexplained
        own_speed = (own_speed - TUNING.slip * _length(left - own)).clip(min=0)
        return np.minimum(own_speed, enclosed) / least, flow - own


def _length(field: Field) -> Matrix:
    return cv2.magnitude(*cv2.split(field))


def _fetch(values: np.ndarray, origin: Field) -> np.ndarray:
    return cv2.remap(values, origin, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


def _enclosure(flow: Field, speed: Matrix, rim: ByteMap) -> Matrix:
    """How much the flow must change on the easiest way to the frame's rim."""
    scale = 127 / max(float(speed.max()), 2.0)
    levels = cv2.split(cv2.convertScaleAbs(flow, alpha=scale, beta=128))
    return barrier_distance(cv2.merge([*levels, np.zeros_like(rim)]), rim) / np.float32(scale)


def _proof(corners: np.ndarray, now: ByteMap, by_flow: ByteMap, by_scene: ByteMap) -> Matrix:
    """1 where only the cell's own flow explains it. Along a line or in a flat area, any does."""
    own, scene = (cv2.blur(cv2.absdiff(now, each), (3, 3)) for each in (by_flow, by_scene))
    return (corners & (scene > np.float32(TUNING.better) * own + TUNING.least_texture)).astype(
        np.float32
    )


def _things(strength: Matrix, proof: Matrix) -> ByteMap:
    mask = np.zeros(strength.shape, np.uint8)
    count, parts, stats, _ = cv2.connectedComponentsWithStats((strength > 1).view(np.uint8))
    for part in range(1, count):
        x, y, width, height, area = stats[part]
        if not TUNING.least_area < area / mask.size < TUNING.most_area:
            continue
        box = np.s_[y : y + height, x : x + width]
        inside = parts[box] == part
        peak = np.percentile(strength[box][inside], 90)
        inside &= strength[box] > TUNING.peak_share * peak
        if peak > TUNING.sure and proof[box][inside].mean() > TUNING.least_proof:
            mask[box] |= inside
    return mask
