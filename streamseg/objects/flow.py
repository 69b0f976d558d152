"""Cues from optical flow: the shape that it carries over, and motion against the background."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Field, Image, LabelMap, Matrix
from streamseg.base.kernels import f32, i32, kernel, u32
from streamseg.objects.colour import bin_shares, log_odds
from streamseg.objects.crop import Crop, signed_distance
from streamseg.objects.parameters import MOTION, SHAPE, ShapePrior
from streamseg.vision.motion import SAME_LAYOUT, layout_correlation

_BINS = 17  # an axis


class FlowFinder:
    def __init__(self) -> None:
        self._dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._dis.setFinestScale(1)
        self._dis.setPatchSize(6)
        self._dis.setPatchStride(3)

    def __call__(self, grey: ByteMap, previous: ByteMap) -> Field:
        return self._dis.calc(grey, previous, None)


def carry_shape(crop: Crop, previous: Crop, mask: ByteMap) -> tuple[ByteMap, Matrix]:
    """The previous mask moved by the flow, and its log-odds, weak where the flow fits badly."""
    assert crop.flow is not None
    origin = crop.grid + crop.flow
    moved = cv2.remap(mask * np.uint8(255), origin, None, cv2.INTER_LINEAR)
    expected = (moved > 127).view(np.uint8)
    before = cv2.remap(previous.image, origin, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    mismatch = cv2.blur(cv2.absdiff(crop.image, before), (3, 3))
    return expected, _shape_odds(signed_distance(expected), mismatch, SHAPE)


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
        bins = _motion_bins(own_motion(crop.flow, near == 0), MOTION.step)
        # Flow is blurred across the outline, so the pixels just outside teach nothing.
        shares = bin_shares(2 * near - expected, 3, bins, _BINS**2)[:2]
        smooth = [cv2.GaussianBlur(each.reshape(_BINS, _BINS), (3, 3), 0) for each in shares]
        # What stays with the background while the rest moves is a leak, and must not be learnt.
        alike = np.sqrt(smooth[0] * smooth[1]).sum() ** 2
        smooth[1] = np.maximum(smooth[1] - MOTION.leak * smooth[0], alike * smooth[1])
        return log_odds(np.array(smooth), MOTION.least_share).take(bins)

    def learn(self, crop: Crop, mask: ByteMap, seconds: float) -> None:
        pass


def own_motion(flow: Field, background: np.ndarray) -> Field:
    """The flow, less the affine motion that best explains most of the `background` pixels."""
    rows, columns = background.shape
    y, x = np.nonzero(background[2::5, 2::5])
    if len(y) < 12:
        return flow
    seen = flow[2::5, 2::5][y, x]
    places = np.column_stack(((5 * x + 2) / columns, (5 * y + 2) / rows, np.ones(len(y))))
    misses = seen - np.median(seen, axis=0)
    for _ in range(3):
        squared = (misses**2).sum(axis=1)
        weighted = places.T / (squared + np.median(squared) + MOTION.noise**2) ** 2
        weighted /= weighted[2].sum()
        model = np.linalg.solve(weighted @ places + 1e-6 * np.eye(3), weighted @ seen)
        misses = seen - places @ model
    return _subtract_affine(flow, (model / [[columns], [rows], [1]]).astype(np.float32))


@kernel
def _subtract_affine(flow: Field, model: Matrix) -> Field:
    left = np.empty_like(flow)
    for y in range(flow.shape[0]):
        for x in range(flow.shape[1]):
            for axis in range(2):
                fitted = model[0, axis] * f32(x) + model[1, axis] * f32(y) + model[2, axis]
                left[y, x, axis] = flow[y, x, axis] - fitted
    return left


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
def _shape_odds(distance: Matrix, mismatch: Image, prior: ShapePrior) -> Matrix:
    softness, scale = f32(prior.softness), f32(prior.mismatch)
    outside, far = f32(prior.outside), f32(prior.far)
    odds = np.empty_like(distance)
    for y in range(distance.shape[0]):
        for x in range(distance.shape[1]):
            depth = distance[y, x]
            error = f32(i32(mismatch[y, x, 0]) + mismatch[y, x, 1] + mismatch[y, x, 2]) / scale
            near = depth / (abs(depth) + softness) / (f32(1) + error * error)
            odds[y, x] = near if depth > 0 else outside * near + far * depth
    return odds
