"""Each pixel's kind of texture: how steep its gradient is for the light, and which way it runs."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, LabelMap, Matrix
from streamseg.base.kernels import f32, i32, kernel

# Sobel lengths over the local brightness, so that shade does not change a surface's texture.
_STEEPNESS_EDGES = 0.06 * 2 ** np.arange(6, dtype=np.float32)
_DARKEST = 10  # grey levels; below that a slope is mostly noise
_ORIENTATIONS = 4
TEXTURES = (len(_STEEPNESS_EDGES) + 1) * _ORIENTATIONS


def classify(grey: ByteMap, slope: Matrix, direction: ByteMap) -> LabelMap:
    """From 0 to TEXTURES - 1, given the gradient's length and which of 32 ways it points."""
    return _classify(cv2.blur(grey, (7, 7)), slope, direction)


@kernel
def _classify(light: ByteMap, slope: Matrix, direction: ByteMap) -> LabelMap:
    textures = np.empty(light.shape, np.uint16)
    for y in range(light.shape[0]):
        for x in range(light.shape[1]):
            steepness, level = slope[y, x] / (f32(light[y, x]) + f32(_DARKEST)), i32(0)
            for edge in range(len(_STEEPNESS_EDGES)):
                level += i32(steepness > _STEEPNESS_EDGES[edge])
            textures[y, x] = level * _ORIENTATIONS + ((direction[y, x] + 2) >> 2 & 3)
    return textures
