"""Finds what stands up by its flow, since only the ground obeys the ground's homography."""

from functools import lru_cache

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Field, Image, Matrix
from streamseg.ground.parameters import PARALLAX
from streamseg.vision.dense_flow import FlowFinder
from streamseg.vision.scaling import reduced_shape, shrink

_NO_POINTS = np.zeros((0, 1, 2), np.float32)


class Parallax:
    """Compares frames with a keyframe, once the ground has moved far enough to tell.

    Its answer stands until the next comparison, so a robot that stops does not forget.
    """

    def __init__(self) -> None:
        self._flow = FlowFinder()
        self._points = _NO_POINTS
        self._followed_at = -np.inf
        self._key: ByteMap
        self._key_ground: ByteMap
        self._homography: np.ndarray

    def update(self, image: Image, free: ByteMap, horizon: float, time: float) -> ByteMap:
        """1 where something stands up in `free`, the ground by appearance.

        `horizon` is a share of the height.
        """
        small = shrink(image, reduced_shape(image.shape, PARALLAX.pixels))
        grey = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
        if min(grey.shape) < PARALLAX.least_side:
            return np.zeros_like(free)
        ground = cv2.resize(free, grey.shape[::-1], interpolation=cv2.INTER_NEAREST)
        homography, moved = self._ground_motion(grey)
        if homography is not None:
            self._followed_at = time
            if moved >= PARALLAX.baseline:
                self._raised = self._compare(grey, homography, ground, horizon * len(grey))
        elif time - self._followed_at > PARALLAX.lost_seconds:
            self._raised = self._suspects = np.zeros_like(grey)
        if homography is None or moved >= PARALLAX.baseline:
            self._key, self._key_ground, self._homography = grey, ground, np.eye(3)
            self._points = _corners(grey, ground & ~self._raised)
        return cv2.resize(self._raised, free.shape[::-1], interpolation=cv2.INTER_NEAREST)

    def _ground_motion(self, grey: ByteMap) -> tuple[np.ndarray | None, float]:
        """From the keyframe to this one, and how many pixels that is for the nearer ground."""
        if len(self._points) < PARALLAX.least_points:
            return None, 0.0
        guess = cv2.perspectiveTransform(self._points, self._homography)
        found, is_found, _ = cv2.calcOpticalFlowPyrLK(
            self._key,
            grey,
            self._points,
            guess,
            winSize=(15, 15),
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        before, after = self._points[is_found > 0], found[is_found > 0]
        if len(before) < PARALLAX.least_points:
            return None, 0.0
        homography, fits = cv2.findHomography(before, after, cv2.RANSAC, 1.0, maxIters=200)
        if homography is None or fits.sum() < max(PARALLAX.least_points, len(before) / 2):
            return None, 0.0
        self._homography = homography
        return homography, float(np.quantile(np.hypot(*(after - before)[fits.ravel() > 0].T), 0.75))

    def _compare(
        self, grey: ByteMap, homography: np.ndarray, ground: ByteMap, horizon: float
    ) -> ByteMap:
        places = cv2.merge(list(np.indices(grey.shape, np.float32)[::-1]))
        came_from = cv2.perspectiveTransform(places, np.linalg.inv(homography))
        # What was hidden in either frame has no flow, and its neighbours would borrow a false one.
        both = ground & cv2.remap(self._key_ground, came_from, None, cv2.INTER_NEAREST)
        inner = cv2.erode(both, np.ones((5, 5)))
        inner[:, : PARALLAX.margin] = inner[:, -PARALLAX.margin :] = 0
        if np.count_nonzero(inner) < inner.size / 20:
            return np.zeros_like(grey)
        flat = np.where(both, _sampled(self._key, came_from), grey)
        flow = self._flow(grey, flat)
        bent = _smooth_part(flow, inner)
        misfits = [_misfit(grey, _sampled(flat, places + each), inner) for each in (bent, flow)]
        is_better = misfits[0] > PARALLAX.better * misfits[1] + PARALLAX.noise
        allowed = PARALLAX.least + PARALLAX.bending * cv2.magnitude(*cv2.split(came_from - places))
        excess = cv2.magnitude(*cv2.split(flow - bent)) / allowed
        raised = ((excess > 1) & is_better).view(np.uint8) & inner
        raised = cv2.morphologyEx(raised, cv2.MORPH_OPEN, np.ones((PARALLAX.speck,) * 2))
        # A turn moves the horizon as much as the ground. The rest of the flow is from travel.
        skyline = places[:1].copy()
        skyline[..., 1] = horizon
        turn = cv2.perspectiveTransform(skyline, np.linalg.inv(homography)) - skyline
        travel = came_from - places - turn
        suspects = _down_to_the_foot(raised, flow - bent, travel, horizon)
        # Flow errs along lines and in noise, but seldom twice running in one place.
        before = cv2.remap(self._suspects, came_from, None, cv2.INTER_NEAREST)
        count, blobs = cv2.connectedComponents(suspects)
        again = np.bincount(blobs[(before & suspects) > 0], minlength=count) / np.bincount(
            blobs.ravel()
        )
        self._suspects, things = suspects, (again > PARALLAX.again).view(np.uint8).take(blobs)
        if np.median(np.hypot(*turn.T)) > PARALLAX.baseline / 2:
            # A turn shows no parallax, which is no reason to forget.
            things |= cv2.remap(self._raised, came_from, None, cv2.INTER_NEAREST)
        return things


def _sampled(grey: ByteMap, places: np.ndarray) -> ByteMap:
    return cv2.remap(grey, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _smooth_part(flow: np.ndarray, where: ByteMap) -> np.ndarray:
    """A lens and a road's camber bend the ground's flow. A robust cubic takes that up."""
    terms = _cubic_terms(where.shape)
    chosen = np.flatnonzero(where)[::37]
    rows, seen = terms[chosen], flow.reshape(-1, 2)[chosen]
    model = np.zeros((terms.shape[1], 2), np.float32)
    for scale in (1.0, 0.5, 0.3, 0.3):
        weighted = rows.T / (1 + ((seen - rows @ model) ** 2).sum(axis=1) / scale**2) ** 2
        model = np.linalg.solve(weighted @ rows + 0.01 * np.eye(len(model)), weighted @ seen)
    return (terms @ model.astype(np.float32)).reshape(flow.shape)


@lru_cache(maxsize=4)
def _cubic_terms(shape: tuple[int, ...]) -> Matrix:
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij")
    terms = [x**i * y**j for i in range(4) for j in range(4 - i)]
    return np.dstack(terms).reshape(x.size, -1).astype(np.float32)


def _corners(grey: ByteMap, ground: ByteMap) -> np.ndarray:
    """Spread over the ground, away from its edges, which are those of other things."""
    inner = cv2.erode(ground, np.ones((11, 11)))
    corners = cv2.goodFeaturesToTrack(grey, PARALLAX.points, 0.002, grey.shape[1] / 20, mask=inner)
    return _NO_POINTS if corners is None else corners


def _misfit(grey: ByteMap, other: ByteMap, where: ByteMap) -> Matrix:
    """The local variance of their difference, to which a change of exposure adds nothing."""
    weight = (where > 0).astype(np.float32)
    difference = cv2.subtract(grey, other, dtype=cv2.CV_32F) * weight
    share = cv2.blur(weight, (7, 7)) + 1e-3
    return cv2.blur(difference**2, (7, 7)) / share - (cv2.blur(difference, (7, 7)) / share) ** 2


def _down_to_the_foot(raised: ByteMap, parallax: Field, travel: Field, horizon: float) -> ByteMap:
    """Parallax vanishes at a thing's foot, but its size higher up tells where that is.

    Flow from travel goes with nearness. So a pixel y rows below the horizon, whose flow is k times
    the ground's there, is as near as the ground in row k y.
    """
    count, blobs, boxes, _ = cv2.connectedComponentsWithStats(raised)
    things = np.zeros_like(raised)
    for blob in range(1, count):
        left, top, width, height, area = boxes[blob]
        if area < PARALLAX.least_area:
            continue
        box = np.s_[top : top + height, left : left + width]
        inside = blobs[box] == blob
        own, ground = parallax[box][inside], travel[box][inside]
        depths = top + np.nonzero(inside)[0] - horizon
        weights = (ground**2).sum(axis=1) + 1e-6
        feet = depths * (1 + (own * ground).sum(axis=1) / weights)
        foot = np.quantile(feet, 0.5, weights=weights, method="inverted_cdf")
        if foot - depths.min() > PARALLAX.least_height * foot > 0:
            things[box] |= inside
            under = np.s_[top : max(round(horizon + foot), top), left : left + width]
            things[under] |= np.logical_or.accumulate(blobs[under] == blob)
    return things
