"""Combines cues, each weighted by how well it tells the object from its surroundings."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Field, Floats, Matrix
from streamseg.base.kernels import f32, kernel
from streamseg.objects.parameters import WEIGHTING

_BLOCK = 8  # weights are found per block of pixels, and interpolated


def combine(cues: Field, mask: ByteMap, priors: Floats, local: bool) -> Matrix:
    """The weighted sum of the cues' log-odds, (cues, rows, columns)."""
    clipped = cues.clip(-WEIGHTING.surest, WEIGHTING.surest)
    if not local:
        return np.tensordot(priors / priors.sum(), clipped, 1)
    total = np.zeros(cues.shape[1:], np.float32)
    for cue, weight in zip(clipped, local_weights(cues, mask, priors), strict=True):
        cv2.accumulateProduct(cue, cv2.resize(weight, cue.shape[::-1]), total)
    return total


def local_weights(cues: Field, mask: ByteMap, priors: Floats) -> Field:
    """Weights (cues, rows / 8, columns / 8) that sum to 1.

    Where a window holds the mask's edge, a cue counts by (mean_F - mean_B) / (std_F + std_B)
    there. Elsewhere the priors hold.
    """
    sums, window = _block_sums(cues, mask, WEIGHTING.surest), (WEIGHTING.reach, WEIGHTING.reach)
    sums = cv2.boxFilter(sums, -1, window, normalize=False, borderType=cv2.BORDER_CONSTANT)
    sums = sums.reshape(*sums.shape[:2], 2, -1).transpose(2, 3, 0, 1)  # side, quantity, y, x
    area = np.maximum(sums[:, :1], 1)
    mean, squares = sums[:, 1::2] / area, sums[:, 2::2] / area
    spread = np.sqrt(np.maximum(squares - mean**2, 0)).sum(axis=0) + WEIGHTING.least_spread
    separation = np.maximum(mean[1] - mean[0], 0) / spread * (area.min(axis=0) > _BLOCK)
    weights = priors[:, None, None] * (separation + WEIGHTING.global_share)
    return np.ascontiguousarray(weights / weights.sum(axis=0))


@kernel
def _block_sums(cues: Field, mask: ByteMap, surest: float) -> Field:
    """Per block, for the background and then the object: area, and each cue's sum and squares."""
    count, rows, columns = cues.shape
    width, limit = 1 + 2 * count, f32(surest)
    sums = np.zeros((rows // _BLOCK, columns // _BLOCK, 2 * width), np.float32)
    strip = np.empty((4, columns), np.float32)
    for block in range(rows // _BLOCK):
        for cue in range(-1, count):
            strip[:] = 0
            for y in range(block * _BLOCK, (block + 1) * _BLOCK):
                for x in range(columns):
                    value = min(max(cues[cue, y, x], -limit), limit) if cue >= 0 else f32(1)
                    inner = value * f32(mask[y, x])
                    strip[0, x] += value - inner
                    strip[1, x] += (value - inner) * value
                    strip[2, x] += inner
                    strip[3, x] += inner * value
            for side in range(2):
                for power in range(2 if cue >= 0 else 1):
                    slot = side * width + max(0, 1 + 2 * cue + power)
                    for x in range(columns):
                        sums[block, x // _BLOCK, slot] += strip[2 * side + power, x]
    return sums
