"""Cues from optical flow: the shape that it carries over, and motion against the background."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Field, Image, LabelMap, Matrix
from streamseg.base.kernels import f32, i32, inline, kernel, u32
from streamseg.objects.crop import Crop, signed_distance
from streamseg.objects.parameters import MOTION, SHAPE
from streamseg.vision.motion import SAME_LAYOUT, layout_correlation

_BINS = 17  # an axis


def carry_shape(crop: Crop, previous: Crop, mask: ByteMap) -> tuple[ByteMap, Matrix]:
    """The previous mask moved by the flow, and its log-odds, weak where the flow fits badly."""
    assert crop.flow is not None
    origin = crop.grid + crop.flow
    moved = cv2.remap(mask * np.uint8(255), origin, None, cv2.INTER_LINEAR)
    expected = (moved > 127).view(np.uint8)
    before = cv2.remap(previous.image, origin, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    mismatch = cv2.blur(cv2.absdiff(crop.image, before), (3, 3))
    return expected, _shape_odds(signed_distance(expected), mismatch)


def keeps_layout(crop: Crop, previous: Crop) -> bool:
    """Whether the flow explains the crop's pattern of light and dark, whatever its colours."""
    assert crop.flow is not None
    before = cv2.remap(
        previous.grey, crop.grid + crop.flow, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    return layout_correlation(crop.grey, before) > SAME_LAYOUT


class MotionCue:
    """Histograms of what is left of the flow once the background's own motion is taken out."""

    def evidence(self, crop: Crop, expected: ByteMap) -> Matrix:
        if crop.flow is None:
            return np.zeros(expected.shape, np.float32)
        near = cv2.dilate(expected, np.ones((5, 5), np.uint8))
        bins = _motion_bins(_own_motion(crop.flow, 1 - near), MOTION.step)
        return _motion_odds(bins, expected, near)

    def learn(self, crop: Crop, mask: ByteMap, seconds: float) -> None:
        pass


def own_motion(flow: Field, background: np.ndarray) -> Field:
    """The flow, less the affine motion that best explains most of the `background` pixels."""
    return _own_motion(flow, np.ascontiguousarray(background, np.uint8))


@kernel
def _own_motion(flow: Field, background: ByteMap) -> Field:
    rows, columns = background.shape
    samples, count = np.empty((4, (rows // 5 + 1) * (columns // 5 + 1)), np.float32), 0
    for y in range(2, rows, 5):
        for x in range(2, columns, 5):
            samples[0, count], samples[1, count] = flow[y, x, 0], flow[y, x, 1]
            samples[2, count], samples[3, count] = x, y
            count += background[y, x] != 0
    if count < 12:
        return flow
    model = np.zeros((2, 3), np.float32)  # for each axis: per x, per y, and constant
    for axis in range(2):
        model[axis, 2] = np.median(samples[axis, :count])
    for _ in range(3):
        _refit(model, samples, count)
    left = np.empty_like(flow)
    for y in range(rows):
        for x in range(columns):
            for axis in range(2):
                fitted = model[axis, 0] * f32(x) + model[axis, 1] * f32(y) + model[axis, 2]
                left[y, x, axis] = flow[y, x, axis] - fitted
    return left


@inline
def _refit(model: Matrix, samples: Matrix, count: int) -> None:
    """One round of reweighted least squares. A sample is a column: its flow, then its place."""
    x, y, weights = samples[2], samples[3], np.zeros(count, np.float32)
    for axis in range(2):
        per_x, per_y, constant = model[axis, 0], model[axis, 1], model[axis, 2]
        for i in range(count):
            weights[i] += (samples[axis, i] - per_x * x[i] - per_y * y[i] - constant) ** 2
    usual = f32(np.median(weights) + MOTION.noise**2)
    total = mean_x = mean_y = f32(0)
    for i in range(count):
        weights[i] = (usual / (weights[i] + usual)) ** 2
        total += weights[i]
        mean_x, mean_y = mean_x + weights[i] * x[i], mean_y + weights[i] * y[i]
    mean_x, mean_y = mean_x / total, mean_y / total
    for axis in range(2):
        xx = yy = f32(0.02) * total  # the samples may lie on one line
        xy = mean = along_x = along_y = f32(0)
        for i in range(count):
            u, v, seen = x[i] - mean_x, y[i] - mean_y, weights[i] * samples[axis, i]
            xx, xy, yy = xx + weights[i] * u * u, xy + weights[i] * u * v, yy + weights[i] * v * v
            mean, along_x, along_y = mean + seen, along_x + seen * u, along_y + seen * v
        model[axis, 0] = (yy * along_x - xy * along_y) / (xx * yy - xy * xy)
        model[axis, 1] = (xx * along_y - xy * along_x) / (xx * yy - xy * xy)
        model[axis, 2] = mean / total - model[axis, 0] * mean_x - model[axis, 1] * mean_y


@kernel
def _motion_odds(bins: LabelMap, expected: ByteMap, near: ByteMap) -> Matrix:
    # Flow is blurred across the outline, so the pixels just outside, in row 2, teach nothing.
    counts = np.zeros((3, _BINS**2), np.float32)
    for y in range(0, bins.shape[0], 2):
        for x in range(bins.shape[1]):
            counts[u32(2 * near[y, x] - expected[y, x]), bins[y, x]] += f32(1)
    shares = np.zeros((2, _BINS**2), np.float32)
    for side in range(2):
        whole = 16 * max(counts[side].sum(), 1)
        for each in range(_BINS**2):
            if counts[side, each]:
                y, x = divmod(each, _BINS)
                for v in range(max(y - 1, 0), min(y + 2, _BINS)):
                    for u in range(max(x - 1, 0), min(x + 2, _BINS)):
                        part = (1 + (v == y)) * (1 + (u == x)) / whole
                        shares[side, v * _BINS + u] += part * counts[side, each]
    alike, odds = 0.0, np.empty(_BINS**2, np.float32)
    for each in range(_BINS**2):
        alike += np.sqrt(shares[0, each] * shares[1, each])
    for each in range(_BINS**2):
        # What stays with the background while the rest moves is a leak, and must not be learnt.
        around, own = shares[0, each], shares[1, each]
        own = max(own - MOTION.leak * around, alike**2 * own)
        odds[each] = np.log((own + MOTION.least_share) / (around + MOTION.least_share))
    return odds.take(bins)


@kernel
def _motion_bins(motion: Field, step: float) -> LabelMap:
    """Steps grow with the root of the speed."""
    flat, middle = motion.ravel(), f32(_BINS // 2)
    steps = np.empty(len(flat), np.int32)
    for i in range(len(flat)):
        size = min(f32(2) * np.sqrt(abs(flat[i]) / f32(step) + f32(1)) - f32(2), middle)
        steps[i] = i32(middle + f32(0.5) + (size if flat[i] > 0 else -size))
    bins = np.empty(len(flat) // 2, np.uint16)
    for i in range(len(bins)):
        bins[i] = u32(steps[2 * i] * _BINS + steps[2 * i + 1])
    return bins.reshape(motion.shape[:2])


@kernel
def _shape_odds(distance: Matrix, mismatch: Image) -> Matrix:
    softness, scale = f32(SHAPE.softness), f32(SHAPE.mismatch)
    outside, far = f32(SHAPE.outside), f32(SHAPE.far)
    odds = np.empty_like(distance)
    for y in range(distance.shape[0]):
        for x in range(distance.shape[1]):
            depth = distance[y, x]
            error = f32(i32(mismatch[y, x, 0]) + mismatch[y, x, 1] + mismatch[y, x, 2]) / scale
            near = depth / (abs(depth) + softness) / (f32(1) + error * error)
            odds[y, x] = near if depth > 0 else outside * near + far * depth
    return odds
