"""Turns the frames of a camera that is mounted on its side or upside down."""

import cv2

from streamseg.sources.frames import Pixels

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


def rotate(image: Pixels, degrees: int) -> Pixels:
    """Clockwise."""
    return cv2.rotate(image, _TURNS[degrees]) if degrees else image
