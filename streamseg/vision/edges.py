"""How strongly each pixel looks like a boundary between things."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Image, Matrix
from streamseg.base.kernels import f32, kernel
from streamseg.vision.pooling import LIGHT_WEIGHT

TEXTURE_DAMPING = 2.0
BLUR = 5  # pixels
SURROUND = 21  # pixels
FAINTEST_EDGE = 8.0  # the gradient that counts half in flat surroundings


def edge_strength(lab: Image) -> ByteMap:
    """Boundary strength, 0..255.

    A gradient counts for less among other gradients, so that foliage and gravel stay whole.
    """
    gradient = _colour_gradient(cv2.GaussianBlur(lab, (BLUR, BLUR), 0), 1 / LIGHT_WEIGHT)
    surround = cv2.blur(gradient, (SURROUND, SURROUND))
    total = cv2.addWeighted(gradient, 1.0, surround, TEXTURE_DAMPING, FAINTEST_EDGE)
    return cv2.divide(gradient, total, scale=255, dtype=cv2.CV_8U)


@kernel
def _colour_gradient(lab: Image, chroma_gain: float) -> Matrix:
    rows, columns = lab.shape[:2]
    gradient = np.zeros((rows, columns), np.float32)
    gain = f32(chroma_gain**2)
    squares = np.zeros(3 * columns, np.float32)
    flat = lab.reshape(rows, 3 * columns)
    for y in range(rows):
        above, here, below = flat[max(y - 1, 0)], flat[y], flat[min(y + 1, rows - 1)]
        for i in range(3 * columns):
            dy = f32(below[i]) - f32(above[i])
            squares[i] = dy * dy
        for i in range(3 * columns - 6):
            dx = f32(here[i + 6]) - f32(here[i])
            squares[i + 3] += dx * dx
        for x in range(columns):
            chroma = squares[3 * x + 1] + squares[3 * x + 2]
            gradient[y, x] = np.sqrt(squares[3 * x] + gain * chroma)
    return gradient
