"""Seeded rooms with boxes and poles at known places, seen through a real lens.

The projection is OpenCV's and shares no code with streamseg's, so it can catch a wrong convention.
Axes follow REP 103, in metres and radians: x ahead, y to the left, z up.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numba
import numpy as np
from scipy.spatial.transform import Rotation

ROOM = (-2.0, -4.0, 12.0, 4.0)  # least x and y, then greatest
TEXEL = 0.01  # metres
BLURS = (0.4, 1.2, 3.0, 8.0)  # of the floor's texture, in texels: far pixels take a later one
FLOOR, SKY = -1, -2  # in place of a solid's index
GAP = 1.3  # between obstacles, so that a robot has a way through
FLOOR_COLOURS = ((95, 97, 100), (150, 152, 150), (85, 120, 160), (170, 185, 195), (105, 125, 95))
PAINTS = ((235, 235, 235), (50, 200, 230))
_PRECISELY = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 60, 1e-6)


class Pose(NamedTuple):
    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0  # to the left


@dataclass(frozen=True)
class Camera:
    size: tuple[int, int] = (640, 480)  # width, height
    k: tuple[float, ...] = (430.0, 0.0, 324.5, 0.0, 433.0, 235.0, 0.0, 0.0, 1.0)
    d: tuple[float, ...] = (-0.24, 0.07, 0.0012, -0.0009, -0.006)
    height: float = 0.6  # above the floor
    pitch: float = 20.0  # degrees, down
    roll: float = 0.0  # degrees, right side down
    model: str = "plumb_bob"

    def calibration(self) -> str:
        """The text of a ROS calibration file."""
        return (
            f"image_width: {self.size[0]}\nimage_height: {self.size[1]}\ncamera_name: rendered\n"
            f"camera_matrix:\n  rows: 3\n  cols: 3\n  data: {list(self.k)}\n"
            f"distortion_model: {self.model}\n"
            f"distortion_coefficients:\n  rows: 1\n  cols: {len(self.d)}\n  data: {list(self.d)}\n"
        )

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """Unit vectors in the robot's axes, through (n, 2) image points."""
        lens = pixels.reshape(-1, 1, 2).astype(float), np.reshape(self.k, (3, 3)), np.array(self.d)
        if self.model == "equidistant":
            flat = cv2.fisheye.undistortPoints(*lens)
        else:
            undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # OpenCV 4, 5
            flat = undistort(*lens, R=None, P=None, criteria=_PRECISELY)
        right, down = flat.reshape(-1, 2).T
        rays = np.column_stack([np.ones_like(right), -right, -down])
        rays = Rotation.from_euler("xy", (self.roll, self.pitch), degrees=True).apply(rays)
        return (rays / np.linalg.norm(rays, axis=1, keepdims=True)).astype(np.float32)


class Solid(NamedTuple):
    """An upright box that stands on the floor, or a round pole whose diameter is `length`."""

    x: float
    y: float
    length: float
    width: float
    height: float
    yaw: float = 0.0
    is_round: bool = False
    blue: float = 40.0
    green: float = 60.0
    red: float = 180.0
    texture: float = 0.05  # its contrast

    def outline(self) -> np.ndarray:
        """The corners of its footprint, in order."""
        if self.is_round:
            turns = np.linspace(0, 2 * np.pi, 24, endpoint=False)
            corners = np.exp(1j * turns) * self.length / 2
        else:
            corners = (
                np.array([1, -1, -1, 1]) * self.length + np.array([1j, 1j, -1j, -1j]) * self.width
            )
            corners *= np.exp(1j * self.yaw) / 2
        return np.column_stack([corners.real + self.x, corners.imag + self.y])

    def distance(self, x: float, y: float) -> float:
        """From a point to its footprint; negative inside."""
        return -cv2.pointPolygonTest(self.outline().astype(np.float32), (x, y), True)


class View(NamedTuple):
    image: np.ndarray  # BGR
    hits: np.ndarray  # at each pixel's centre: FLOOR, SKY or an index into `World.solids`

    @property
    def floor(self) -> np.ndarray:
        return self.hits == FLOOR


class World:
    """A walled room with a clear start at (0, 0) and a clear goal. The walls are the last solids.

    `obstacles` takes the place of the seeded ones.
    """

    def __init__(self, seed: int, obstacles: list[Solid] | None = None) -> None:
        self._random = random = np.random.default_rng(seed)
        self.goal = (9.0, random.uniform(-2, 2))
        self._colour = FLOOR_COLOURS[seed % len(FLOOR_COLOURS)] + random.uniform(-10, 10, 3)
        turn = random.uniform(0, 2 * np.pi)
        self._sun = np.array([np.cos(turn), np.sin(turn)])
        self._noise = random.uniform(1.5, 4)  # of the sensor, in grey levels
        self._grain = _clouds(random, (256, 256), 0.8)
        self._roughness = random.uniform(0.015, 0.06)
        self.solids = [*(self._obstacles() if obstacles is None else obstacles), *self._walls()]
        self._table = np.array(self.solids, np.float64)
        floor = (self._painted_floor() * self._light()).clip(0, 255).astype(np.uint8)
        self._floors = np.stack([cv2.GaussianBlur(floor, (0, 0), blur) for blur in BLURS])

    def render(self, camera: Camera, pose: Pose | None = None) -> View:
        """Each call has fresh sensor noise."""
        width, height = camera.size
        eye = np.array([*(pose or Pose()), camera.height, 1 / camera.k[0]])

        def cast(rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return _cast(
                rays, eye, self._table, self._floors, self._grain, self._roughness, self._sun
            )

        colours, hits = cast(_pixel_rays(camera))
        hits = hits.reshape(height, width)
        edges = np.flatnonzero(cv2.morphologyEx(hits, cv2.MORPH_GRADIENT, np.ones((3, 3))))
        if edges.size:  # anti-aliasing: nine rays for each pixel on an outline
            centres = np.column_stack([edges % width, edges // width])
            spread = np.mgrid[-1:2, -1:2].reshape(2, 9).T / 3
            colours[edges] = (
                cast(camera.rays(centres[:, None] + spread))[0].reshape(-1, 9, 3).mean(1)
            )
        image = cv2.GaussianBlur(colours.reshape(height, width, 3), (3, 3), 0.5)  # the lens
        image += self._random.standard_normal(image.shape, np.float32) * np.float32(self._noise)
        return View(image.clip(0, 255).round().astype(np.uint8), hits)

    def ranges(
        self, pose: Pose, angles: np.ndarray, solids: list[Solid] | None = None
    ) -> np.ndarray:
        """What a perfect laser on the floor would measure, at angles to the left of the heading."""
        beams = np.exp(1j * (pose.yaw + np.asarray(angles)))[:, None]
        here = complex(pose.x, pose.y)
        outlines = [solid.outline() @ (1, 1j) - here for solid in solids or self.solids]
        starts = np.concatenate(outlines)
        sides = np.concatenate([np.roll(outline, -1) - outline for outline in outlines])
        with np.errstate(divide="ignore", invalid="ignore"):
            across = (beams.conj() * sides).imag
            reach = (starts.conj() * sides).imag / across
            share = (starts.conj() * beams).imag / across
        return np.where((reach > 0) & (share >= 0) & (share <= 1), reach, np.inf).min(axis=1)

    def clearance(self, x: float, y: float) -> float:
        """To the nearest solid."""
        return min(solid.distance(x, y) for solid in self.solids)

    def _obstacles(self) -> list[Solid]:
        random = self._random
        placed: list[Solid] = []
        while len(placed) < 10:
            # The first two stand on the straight way to the goal.
            x = random.uniform(1.8, 8) if len(placed) < 2 else random.uniform(1.2, 11)
            y = self.goal[1] * x / self.goal[0] if len(placed) < 2 else random.uniform(-3.3, 3.3)
            is_round = len(placed) % 2 == 1
            length, width = (
                [random.uniform(0.03, 0.08)] * 2 if is_round else random.uniform(0.25, 0.8, 2)
            )
            height = random.uniform(0.7, 1.8) if is_round else random.uniform(0.2, 1.1)
            colour = random.uniform(25, 230) + random.uniform(-60, 60, 3)
            if random.random() < 0.3:
                colour = self._colour + random.uniform(-18, 18, 3)
            blue, green, red = colour.clip(10, 245)
            yaw, texture = random.uniform(0, np.pi), random.uniform(0.01, 0.15)
            solid = Solid(x, y, length, width, height, yaw, is_round, blue, green, red, texture)
            gaps = [other.distance(*corner) for other in placed for corner in solid.outline()]
            if min(solid.distance(0, 0), solid.distance(*self.goal), *gaps) > GAP:
                placed.append(solid)
        return placed

    def _walls(self) -> list[Solid]:
        left, bottom, right, top = ROOM
        x, y, long, wide = (left + right) / 2, (bottom + top) / 2, right - left, top - bottom
        places = (
            (x, bottom, long, 0.1),
            (x, top, long, 0.1),
            (left, y, 0.1, wide),
            (right, y, 0.1, wide),
        )
        blue, green, red = self._random.uniform(110, 220) + self._random.uniform(-25, 25, 3)
        return [Solid(*place, 2.5, 0, False, blue, green, red, 0.03) for place in places]

    def _painted_floor(self) -> np.ndarray:
        random = self._random
        stains = 1 + _clouds(random, _shape(), 40) * 0.04 + _clouds(random, _shape(), 3) * 0.025
        floor = np.empty((*_shape(), 3), np.uint8)
        floor[:] = self._colour
        if random.random() < 0.4:  # tiles
            side = random.integers(30, 80)
            floor[::side] = floor[:, ::side] = self._colour * 0.75
        for lengthwise in (True, True, False, False):
            x, y, slant = random.uniform(1, 9), random.uniform(-2.5, 2.5), random.normal(0, 0.15)
            way = np.array([1, slant] if lengthwise else [slant, 1])
            paint, half = PAINTS[random.integers(2)], random.uniform(0.025, 0.06)
            dash = random.choice([0.6, 1.2])  # of each 1.2 m
            for start in np.arange(-12, 12, 1.2):
                ends = np.array([x, y]) + np.outer([start, start + dash], way)
                side_way = np.array([-way[1], way[0]]) * half
                _fill(floor, np.vstack([ends + side_way, ends - side_way]), paint)
        return floor * stains[..., None]

    def _light(self) -> np.ndarray:
        """Each solid's hard and soft shadow, and those of things overhead. Shade is bluish."""
        random = self._random
        hard, soft = np.zeros((2, *_shape()), np.uint8)
        slope = random.uniform(0.5, 1.3)
        for solid in self.solids[:-4]:
            foot = solid.outline()
            _fill(hard, np.vstack([foot, foot - self._sun * solid.height * slope]), 255)
            _fill(soft, np.vstack([foot, foot + self._sun[::-1] * solid.height * 0.5]), 255)
        for shadows in (hard, hard, soft, soft):
            centre = random.uniform((1, -3), (10, 3))
            _fill(shadows, centre + random.uniform(-1, 1, (5, 2)), 255)
        shade = cv2.GaussianBlur(hard, (0, 0), 0.8) * np.float32(random.uniform(0.25, 0.55) / 255)
        dusk = cv2.blur(cv2.blur(soft, (21, 21)), (21, 21)) * np.float32(
            random.uniform(0.1, 0.3) / 255
        )
        tint = np.array([0.9, 1, 1.06], np.float32)
        return (1 - shade[..., None] * tint) * (1 - dusk[..., None])


def _shape() -> tuple[int, int]:
    return round((ROOM[3] - ROOM[1]) / TEXEL), round((ROOM[2] - ROOM[0]) / TEXEL)


def _fill(texture: np.ndarray, points: np.ndarray, colour: object) -> None:
    hull = cv2.convexHull(np.round((points - ROOM[:2]) / TEXEL * 16).astype(np.int32))
    cv2.fillConvexPoly(texture, hull, colour, cv2.LINE_AA, 4)


def _clouds(random: np.random.Generator, shape: tuple[int, int], size: float) -> np.ndarray:
    """Smooth noise of deviation 1, whose blobs are about `size` texels across."""
    coarse = random.standard_normal((int(shape[0] / size), int(shape[1] / size)), np.float32)
    clouds = cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)
    return clouds / clouds.std()


@cache
def _pixel_rays(camera: Camera) -> np.ndarray:
    return camera.rays(np.mgrid[: camera.size[1], : camera.size[0]][::-1].reshape(2, -1).T)


@numba.njit(cache=True, fastmath=True, error_model="numpy", inline="always")
def _tiled(grain: np.ndarray, u: float, v: float) -> float:
    u, v = u + 25600, v + 25600
    i, j = int(u), int(v)
    a, b = u - i, v - j
    upper = grain[j & 255, i & 255] * (1 - a) + grain[j & 255, (i + 1) & 255] * a
    lower = grain[(j + 1) & 255, i & 255] * (1 - a) + grain[(j + 1) & 255, (i + 1) & 255] * a
    return upper * (1 - b) + lower * b


@numba.njit(cache=True, error_model="numpy")
def _cast(
    rays: np.ndarray,
    eye: np.ndarray,
    solids: np.ndarray,
    floors: np.ndarray,
    grain: np.ndarray,
    roughness: float,
    sun: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each ray's colour, and what it hit. `eye` is x, y, yaw, height and a pixel's angle."""
    colours, hits = np.empty((len(rays), 3), np.float32), np.empty(len(rays), np.int16)
    x, y, yaw, z, pixel = eye
    cos, sin = np.cos(yaw), np.sin(yaw)
    turns = np.exp(1j * solids[:, 5])
    radii = np.hypot(solids[:, 2], solids[:, 3]) / 2
    for n in range(len(rays)):
        dx, dy = rays[n, 0] * cos - rays[n, 1] * sin, rays[n, 0] * sin + rays[n, 1] * cos
        dz = rays[n, 2]
        nearest, hit = (-z / dz, FLOOR) if dz < 0 else (np.inf, SKY)
        normal = 0j  # 0 on a top
        for s in range(len(solids)):
            ox, oy = x - solids[s, 0], y - solids[s, 1]
            aside = ox * dy - oy * dx
            if abs(aside) > radii[s]:
                continue
            if solids[s, 6]:
                level = dx * dx + dy * dy
                inside = level * solids[s, 2] ** 2 / 4 - aside * aside
                if inside <= 0:
                    continue
                middle, half = -(ox * dx + oy * dy) / level, np.sqrt(inside) / level
                enter, leave = middle - half, middle + half
                face = complex(ox + enter * dx, oy + enter * dy) * (2 / solids[s, 2])
            else:
                back = turns[s].conjugate()
                start, way = complex(ox, oy) * back, complex(dx, dy) * back
                mid_a, half_a = -start.real / way.real, abs(solids[s, 2] / 2 / way.real)
                mid_b, half_b = -start.imag / way.imag, abs(solids[s, 3] / 2 / way.imag)
                enter = max(mid_a - half_a, mid_b - half_b)
                leave = min(mid_a + half_a, mid_b + half_b)
                is_end = enter == mid_a - half_a
                face = turns[s] * (-np.sign(way.real) + 0j if is_end else -np.sign(way.imag) * 1j)
            if z + enter * dz > solids[s, 4]:
                if dz >= 0:
                    continue
                enter, face = (solids[s, 4] - z) / dz, 0j
            if 0 < enter < leave and enter < nearest:
                nearest, hit, normal = enter, s, face
        hits[n] = hit
        if hit == SKY:
            colours[n] = 225
            continue
        px, py = x + nearest * dx, y + nearest * dy
        span = nearest * pixel  # of a pixel, across the ray
        if hit == FLOOR:
            blur = span / np.sqrt(-dz) / TEXEL
            mip = int(blur > 1.5) + int(blur > 4) + int(blur > 10)
            u = min(max((px - ROOM[0]) / TEXEL, 0), floors.shape[2] - 1.001)
            v = min(max((py - ROOM[1]) / TEXEL, 0), floors.shape[1] - 1.001)
            i, j = int(u), int(v)
            a, b = u - i, v - j
            gain = 1 + roughness * _tiled(grain, px * 250, py * 250) / max(1, blur * 2.5)
            for c in range(3):
                upper = floors[mip, j, i, c] * (1 - a) + floors[mip, j, i + 1, c] * a
                lower = floors[mip, j + 1, i, c] * (1 - a) + floors[mip, j + 1, i + 1, c] * a
                colours[n, c] = (upper * (1 - b) + lower * b) * gain
        else:
            lit = 0.7 + 0.3 * max(normal.real * sun[0] + normal.imag * sun[1], -0.3)
            u, v = px * normal.imag - py * normal.real, z + nearest * dz
            if normal == 0:
                lit, u, v = 1.0, px, py
            elif solids[hit, 6]:
                u = np.angle(normal) * solids[hit, 2] / 2
            marks = _tiled(grain, u * 14, v * 9) + _tiled(grain, u * 70, v * 70) / max(
                1, span * 100
            )
            for c in range(3):
                colours[n, c] = solids[hit, 7 + c] * lit * (1 + solids[hit, 10] * marks * 0.7)
    return colours, hits
