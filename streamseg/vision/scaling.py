"""From a full-size frame to the reduced size at which the work happens."""

import cv2

from streamseg.arrays import Image


def reduced_shape(shape: tuple[int, ...], pixels: int) -> tuple[int, int]:
    """The (rows, columns) of the same proportions with about `pixels` pixels; never larger."""
    scale = min(1.0, (pixels / (shape[0] * shape[1])) ** 0.5)
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def shrink(image: Image, shape: tuple[int, int]) -> Image:
    """Resize to `shape` without aliasing.

    Area averaging is fast only for exact halving, so interpolate to the nearest power-of-two
    multiple of the target and halve from there.
    """
    factor = 1
    while image.shape[0] * image.shape[1] >= 3 * factor**2 * shape[0] * shape[1]:
        factor *= 2
    if image.shape[:2] != (shape[0] * factor, shape[1] * factor):
        image = cv2.resize(image, (shape[1] * factor, shape[0] * factor))
    while factor > 1:
        factor //= 2
        size = (shape[1] * factor, shape[0] * factor)
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return image
