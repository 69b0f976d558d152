"""Combines cues, each weighted by how well it tells the object from its surroundings."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Field, Floats, Matrix
from streamseg.base.kernels import f32, kernel, u32
from streamseg.objects.crop import STEP, between_cells
from streamseg.objects.parameters import WEIGHTING

_BLOCK = STEP  # weights are found per block of pixels, and interpolated


def combine(cues: Field, mask: ByteMap, priors: Floats, local: bool) -> Matrix:
    """The weighted sum of the cues' log-odds, (cues, rows, columns)."""
    if local:
        return _weighted_sum(cues, local_weights(cues, mask, priors))
    return np.tensordot(priors / priors.sum(), cues.clip(-WEIGHTING.surest, WEIGHTING.surest), 1)


def local_weights(cues: Field, mask: ByteMap, priors: Floats) -> Field:
    """Weights (cues, rows / 8, columns / 8) that sum to 1.

    Where a window holds the mask's edge, a cue counts by (mean_F - mean_B) / (std_F + std_B)
    there. Elsewhere the priors hold.
    """
    sums, window = _block_sums(cues, mask, WEIGHTING.surest), (WEIGHTING.reach, WEIGHTING.reach)
    sums = cv2.boxFilter(sums, -1, window, normalize=False, borderType=cv2.BORDER_CONSTANT)
    return _weights(sums, priors)


@kernel
def _weights(sums: Field, priors: Floats) -> Field:
    rows, columns, width = sums.shape[0], sums.shape[1], sums.shape[2] // 2
    weights = np.empty((len(priors), rows, columns), np.float32)
    for y in range(rows):
        for x in range(columns):
            total, has_edge = 0.0, min(sums[y, x, 0], sums[y, x, width]) > _BLOCK
            for cue in range(len(priors)):
                gap, spread = 0.0, WEIGHTING.least_spread
                for side in range(2 * has_edge):
                    area, slot = sums[y, x, side * width], side * width + 1 + 2 * cue
                    mean = sums[y, x, slot] / area
                    gap += mean if side else -mean
                    spread += np.sqrt(max(sums[y, x, slot + 1] / area - mean**2, 0))
                weights[cue, y, x] = priors[cue] * (max(gap, 0) / spread + WEIGHTING.global_share)
                total += weights[cue, y, x]
            for cue in range(len(priors)):
                weights[cue, y, x] /= total
    return weights


@kernel
def _weighted_sum(cues: Field, weights: Field) -> Matrix:
    count, rows, columns = cues.shape
    above, downs = between_cells(rows, weights.shape[1])
    before, rights = between_cells(columns, weights.shape[2])
    total, limit = np.zeros((rows, columns), np.float32), f32(WEIGHTING.surest)
    wide = np.empty((weights.shape[1], columns), np.float32)
    for cue in range(count):
        for v in range(len(wide)):
            for x in range(columns):
                left, right = weights[cue, v, u32(before[x])], weights[cue, v, u32(before[x] + 1)]
                wide[v, x] = left + rights[x] * (right - left)
        for y in range(rows):
            v, w, down = u32(above[y]), u32(above[y] + 1), downs[y]
            for x in range(columns):
                weight = wide[v, x] + down * (wide[w, x] - wide[v, x])
                total[y, x] += weight * min(max(cues[cue, y, x], -limit), limit)
    return total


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
