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
    central_weight: float = 0.1  # of a sample in the plane's fit; 1 more at the frame's side
    mover_weight: float = 0.05  # the factor for one that moved a frame ago
    depth_percentile: float = 3.0  # of the scene's parallax, left out at either end
    depth_margin: float = 1.5  # a still thing may show this much more parallax
    memory: float = 0.1  # seconds
    peak_share: float = 0.35  # of a thing's speed, at its outline
    sure: float = 2.0  # the strength that a thing must reach
    slip: float = 0.2  # of a still thing's parallax: the flow may be off by this much
    better: float = 1.5  # times, and `least_texture` more, that a cell's own flow must fit
    least_proof: float = 0.17  # the share of a thing's cells in which it does
    hysteresis: float = 0.5  # the share of both that a known thing is spared
    least_area: float = 0.001  # of the frame
    most_area: float = 0.5


TUNING = Tuning()
_SMALLEST_SIDE = 32  # DIS refuses less
_SAMPLES = np.s_[1::4, 1::4]  # the cells that the scene's flow is fitted to, if they are corners
_LEAST_SAMPLES = 16


class Measured(NamedTuple):
    """One frame's flow, cell by cell."""

    origin: Field  # where each cell was a frame ago
    scene: Field  # the nearest place to it from which a still thing could have come
    apart: Matrix  # the speed against the surroundings on all sides; parallax may give some too
    strength: Matrix  # the speed that is its own, over the least that counts


class OwnMotion:
    """Follows one stream. `measured` is of its last frame, and None for a first or blank one."""

    _mask: ByteMap
    _strength: Matrix
    _proof: Matrix
    _frames: int  # in those two averages
    _time: float

    def __init__(self) -> None:
        self._flow = FlowFinder()
        self._grey: ByteMap | None = None
        self.measured: Measured | None = None

    def update(self, image: Image, time: float) -> ByteMap:
        """1 where something moves against the scene, in a reduced BGR frame."""
        grey, previous = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), self._grey
        self._grey, self.measured = grey, None
        if previous is None or previous.shape != grey.shape or min(grey.shape) < _SMALLEST_SIDE:
            self._lay_out(grey.shape)
            return self._forget(time, grey)
        size = self._grid.shape[1::-1]
        flow, now, before = (
            cv2.resize(each, size, interpolation=cv2.INTER_AREA)
            for each in (self._flow(grey, previous), grey, previous)
        )
        corners = cv2.cornerHarris(now, 3, 3, TUNING.harris) > (TUNING.least_texture / 255) ** 4
        self.measured = measured = self._measure(flow, corners)
        if not measured:
            return self._forget(time, grey)
        proof = corners & _fits_better(now, before, measured)
        self._frames += 1
        share = max(1 / self._frames, learning_rate(abs(time - self._time), TUNING.memory))
        self._strength, self._proof = (
            cv2.addWeighted(new, share, fetch(old, measured.origin), 1 - share, 0, dtype=cv2.CV_32F)
            for new, old in ((measured.strength, self._strength), (proof.view("B"), self._proof))
        )
        known = fetch(self._mask, measured.origin)
        self._mask, self._time = _things(self._strength, self._proof, known), time
        return cv2.resize(self._mask, grey.shape[::-1], interpolation=cv2.INTER_NEAREST)

    def _lay_out(self, shape: tuple[int, ...]) -> None:
        rows, columns = (shape[0] + 1) // 2, (shape[1] + 1) // 2
        self._grid = np.dstack(np.meshgrid(np.arange(columns), np.arange(rows))).astype(np.float32)
        self._places = (2 * self._grid - np.array([columns, rows], "f")) / max(rows, columns)
        self._terms = plane_terms(self._places)
        self._rim = np.ones((rows, columns), np.uint8)
        self._rim[2:-2, 2:-2] = 0

    def _forget(self, time: float, grey: ByteMap) -> ByteMap:
        self._mask = np.zeros_like(self._rim)
        self._strength = self._proof = np.zeros(self._rim.shape, np.float32)
        self._time, self._frames = time, 0
        return np.zeros_like(grey)

    def _measure(self, flow: Field, corners: np.ndarray) -> Measured | None:
        def pick(values: np.ndarray) -> np.ndarray:
            return values[_SAMPLES][corners[_SAMPLES]]

        places = pick(self._places)
        if len(places) < _LEAST_SAMPLES:
            return None
        # What a camera follows is central, and may be large.
        weights = TUNING.central_weight + (places**2).sum(axis=1)
        weights[pick(self._mask) > 0] *= TUNING.mover_weight
        plane = fit_plane(pick(self._terms), pick(flow), weights, TUNING.noise)
        left = flow - (self._terms.reshape(-1, 8) @ plane).reshape(flow.shape)
        speed = _length(left)
        enclosed = _enclosure(left, speed, self._rim)
        is_scene = pick(enclosed) < np.maximum(pick(speed) / 2, TUNING.noise)
        if is_scene.sum() < _LEAST_SAMPLES:
            return None
        epipole = fit_epipole(places[is_scene], pick(left)[is_scene], TUNING.noise)
        (x, y), (u, v) = cv2.split(epipole[2] * self._places - epipole[:2]), cv2.split(left)
        nearness = (x * u + y * v) / (x * x + y * y + 1e-3)
        ends = TUNING.depth_percentile, 100 - TUNING.depth_percentile
        low, high = (TUNING.depth_margin * np.percentile(pick(nearness)[is_scene], ends)).tolist()
        nearness = nearness.clip(min(low, 0), max(high, 0))
        parallax = cv2.merge([nearness * x, nearness * y])
        own = left - parallax
        own_speed = _length(own)
        unexplained = float(np.percentile(pick(own_speed)[is_scene], 80))
        own_speed = (own_speed - TUNING.slip * _length(parallax)).clip(min=0)
        least = TUNING.least_speed + TUNING.spread * unexplained
        strength = (np.minimum(own_speed, enclosed) / least).astype(np.float32)
        origin = cv2.scaleAdd(flow, 0.5, self._grid)
        return Measured(origin, origin - own / 2, np.minimum(speed, enclosed), strength)


def _length(field: Field) -> Matrix:
    return cv2.magnitude(*cv2.split(field))


def fetch(values: np.ndarray, origin: Field) -> np.ndarray:
    """A map of the last frame's cells, carried into this frame."""
    return cv2.remap(values, origin, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


def _enclosure(flow: Field, speed: Matrix, rim: ByteMap) -> Matrix:
    """How much the flow must change on the easiest way to the frame's rim."""
    scale = 127 / max(float(speed.max()), 2.0)
    levels = cv2.split(cv2.convertScaleAbs(flow, alpha=scale, beta=128))
    return barrier_distance(cv2.merge([*levels, np.zeros_like(rim)]), rim) / np.float32(scale)


def _fits_better(now: ByteMap, before: ByteMap, measured: Measured) -> np.ndarray:
    own, scene = (
        cv2.blur(cv2.absdiff(now, fetch(before, each)), (3, 3))
        for each in (measured.origin, measured.scene)
    )
    return scene > np.float32(TUNING.better) * own + TUNING.least_texture


def _things(strength: Matrix, proof: Matrix, known: ByteMap) -> ByteMap:
    """One that is `known` from the last frame needs less, so that it does not flicker."""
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
        ease = 1 - TUNING.hysteresis * known[box][inside].mean()
        if peak > ease * TUNING.sure and proof[box][inside].mean() > ease * TUNING.least_proof:
            mask[box] |= inside
    return mask
