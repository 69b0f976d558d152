"""The background as it must look in a frame's light.

The frame over the model is a low-rank term, the light, plus a sparse one, the movers. The light is
an exposure and a white balance for the whole frame, times a smooth gain. It is fitted by reweighted
least squares, outside the last frame's movers.
"""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Field, Floats, Image, Matrix
from streamseg.base.kernels import f32, kernel

_PATCH = 0.08  # of the frame's size: the finest detail of the light
_OUTLIER = 0.15  # a pixel that differs by this share of its brightness is no longer light
_STEP = 6  # pixels between samples
_BLACK = 8.0  # added to brightness before a ratio is taken
_CLIPPED = 225.0
_LEAST_SAMPLES = 16


def relight(mean: Field, planes: Field, covered: ByteMap) -> Field:
    """`mean` is the model and `planes` the frame, both as from `split_planes`."""
    exposure, weights, gains = _fit(mean, planes, covered, _OUTLIER)
    sigma = _PATCH * weights.size**0.5
    sums, total = (cv2.GaussianBlur(each, (0, 0), sigma) for each in (gains, weights))
    local = cv2.resize(1 + sums / (total + np.float32(0.05)), covered.shape[::-1])
    return _apply(mean, exposure, local, planes[0])


@kernel
def split_planes(pixels: Image) -> Field:
    """8-bit YCrCb or Lab as brightness and two chromas, with 0 for grey: (3, rows, columns)."""
    planes, flat = np.empty((3, pixels.shape[0], pixels.shape[1]), np.float32), pixels.ravel()
    light, red, blue = planes[0].ravel(), planes[1].ravel(), planes[2].ravel()
    for i in range(len(light)):
        light[i] = flat[3 * i]
        red[i], blue[i] = f32(flat[3 * i + 1]) - f32(128), f32(flat[3 * i + 2]) - f32(128)
    return planes


@kernel
def _fit(
    mean: Field, planes: Field, covered: ByteMap, outlier: float
) -> tuple[Floats, Matrix, Matrix]:
    """Gain, offset, saturation and two tints; then each sample's weight, and weighted excess."""
    first = _STEP // 2
    free = covered[first::_STEP, first::_STEP] == 0
    at = np.flatnonzero(free)
    weights, gains = np.zeros(free.shape, np.float32), np.zeros(free.shape, np.float32)
    if len(at) < _LEAST_SAMPLES:
        return np.array([1, 0, 1, 0, 0], np.float32), weights, gains
    known, seen = np.empty((3, len(at)), np.float32), np.empty((3, len(at)), np.float32)
    for number in range(len(at)):
        y, x = divmod(at[number], free.shape[1])
        for plane in range(3):
            known[plane, number] = mean[plane, first + _STEP * y, first + _STEP * x]
            seen[plane, number] = planes[plane, first + _STEP * y, first + _STEP * x]
    black = f32(_BLACK)
    gain = f32(np.median((seen[0, ::3] + black) / (known[0, ::3] + black)))
    offset = black * (gain - f32(1))
    for _ in range(2):
        errors = np.abs(seen[0] - gain * known[0] - offset)
        trust = f32(1) / (f32(1) + (errors / f32(2 * np.median(errors[::3]) + 1)) ** 2) ** 2
        trust /= trust.sum()
        before, after = (trust * known[0]).sum(), (trust * seen[0]).sum()
        plain = f32(100)  # a scene of one brightness says nothing of an offset
        gain = (trust * (known[0] - before) * (seen[0] - after)).sum()
        gain += plain * (after + black) / (before + black)
        gain /= (trust * (known[0] - before) ** 2).sum() + plain
        offset = after - gain * before
    expected = np.maximum(gain * known[0] + offset, f32(0)) + black
    excess = (seen[0] + black) / expected - f32(1)
    near = f32(1) / (f32(1) + (excess / f32(outlier)) ** 2) ** 2
    weights.ravel()[at], gains.ravel()[at] = near, near * excess
    product, square, means = f32(4) * gain, f32(4), np.empty((2, 2), np.float32)
    for plane in range(2):
        old, new = known[plane + 1], seen[plane + 1]
        means[plane, 0], means[plane, 1] = (trust * old).sum(), (trust * new).sum()
        product += (trust * (old - means[plane, 0]) * (new - means[plane, 1])).sum()
        square += (trust * (old - means[plane, 0]) ** 2).sum()
    saturation = product / square
    tints = (means[:, 1] - saturation * means[:, 0]) / (after + black)
    return np.array([gain, offset, saturation, tints[0], tints[1]], np.float32), weights, gains


@kernel
def _apply(mean: Field, exposure: Floats, local: Matrix, frame: Matrix) -> Field:
    expected, gains, black = np.empty_like(mean), local.ravel(), f32(_BLACK)
    known, light, seen = mean[0].ravel(), expected[0].ravel(), frame.ravel()
    gain, offset, saturation = exposure[0], exposure[1], exposure[2]
    for i in range(len(light)):
        level = (gain * known[i] + offset + black) * gains[i] - black
        least = seen[i] if known[i] > f32(_CLIPPED) else f32(0)  # how bright it is was never seen
        light[i] = min(max(level, least), f32(255))
    for plane in range(1, 3):
        known, chroma, tint = mean[plane].ravel(), expected[plane].ravel(), exposure[2 + plane]
        for i in range(len(light)):
            chroma[i] = saturation * known[i] * gains[i] + tint * (light[i] + black)
    return expected
