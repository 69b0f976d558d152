"""Steers a round robot to a goal by a LaserScan and its odometry, as a small navigation stack."""

from typing import Any

import numpy as np
from scipy.ndimage import distance_transform_edt, minimum_filter1d
from skimage.graph import route_through_array
from world import Pose

RADIUS = 0.2  # metres
SPEED, TURN_RATE = 0.7, 1.0  # metres and radians a second
_CELL, _MARGIN = 0.1, 3.5  # the map's cells, and how far it reaches past the start and the goal
_REACH = 4.0  # further hits are not mapped
_KEEP_OFF = RADIUS + 0.12
_LOOK_AHEAD = 6  # cells
_LOYALTY = 0.7  # the last path costs less, or two equal ways round a thing would take turns


class Pilot:
    """It remembers what it has seen, since the camera is blind close by and to the sides."""

    def __init__(self, goal: tuple[float, float]) -> None:
        self._goal = complex(*goal)
        xs, ys = (np.arange(min(0, n) - _MARGIN, max(0, n) + _MARGIN, _CELL) for n in goal)
        self._centres = xs[:, None] + 1j * ys
        self._blocked = np.zeros(self._centres.shape, bool)
        self._path = [self._cell(self._goal)]

    def steer(self, scan: Any, pose: Pose) -> tuple[float, float]:
        """The speed and the turn rate."""
        here, heading = complex(pose.x, pose.y), np.exp(1j * pose.yaw)
        ranges = np.array(scan.ranges, float)
        angles = scan.angle_min + scan.angle_increment * np.arange(len(ranges))
        self._map(scan, ranges, angles, here, heading)
        room = np.full(self._blocked.shape, np.inf)
        if self._blocked.any():
            room = distance_transform_edt(~self._blocked) * _CELL
        costs = 1 + 30 * np.clip(0.75 - room, 0, None) + 1e4 * (room < _KEEP_OFF)
        costs[tuple(np.transpose(self._path))] *= _LOYALTY
        path, _ = route_through_array(costs, self._cell(here), self._cell(self._goal))
        self._path = path
        error = np.angle((self._centres[path[:_LOOK_AHEAD][-1]] - here) / heading)
        ahead = room[self._cell(here + 0.15 * heading)]
        is_closing_in = ahead < min(_KEEP_OFF, room[self._cell(here)])
        is_blind = np.isnan(ranges[np.abs(angles) < 0.1]).all()
        speed = 0.0 if is_closing_in or is_blind else SPEED * max(0, 1 - abs(error) / 0.6)
        return speed, float(np.clip(3 * error, -TURN_RATE, TURN_RATE))

    def _map(
        self, scan: Any, ranges: np.ndarray, angles: np.ndarray, here: complex, heading: complex
    ) -> None:
        """Clear, then mark, as Nav2's obstacle layer does. Nothing in the blind zone is cleared."""
        seen = (self._centres - here) / heading
        free = np.nan_to_num(ranges, nan=0, posinf=scan.range_max)
        free = minimum_filter1d(free, 9, mode="constant")  # a cell is wider than a beam
        limits = np.interp(np.angle(seen), angles, free, left=0, right=0) - _CELL
        self._blocked &= ~((np.abs(seen) > 1.5 * scan.range_min) & (np.abs(seen) < limits))
        is_hit = (ranges >= scan.range_min) & (ranges < min(_REACH, scan.range_max))
        for hit in here + heading * ranges[is_hit] * np.exp(1j * angles[is_hit]):
            self._blocked[self._cell(hit)] = True

    def _cell(self, place: complex) -> tuple[int, int]:
        offset = (place - self._centres[0, 0]) / _CELL
        x, y = np.clip(np.round([offset.real, offset.imag]), 0, np.array(self._blocked.shape) - 1)
        return int(x), int(y)
