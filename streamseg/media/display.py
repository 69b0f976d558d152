"""Turns decoded video frames into what a player shows."""

import av
import cv2
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from streamseg.arrays import Image
from streamseg.media.frames import check_size


class Display:
    """For one stream: applies its colour tags, its pixel shape, its rotation and its mirroring."""

    def __init__(self, stream: av.VideoStream, what: object) -> None:
        self._what = what
        self._aspect = stream.sample_aspect_ratio or 1
        self._reformatter = VideoReformatter()
        self._turn: tuple[bool, bool, bool] | None = None

    def show(self, frame: av.VideoFrame) -> Image:
        width, height = max(1, round(frame.width * self._aspect)), frame.height
        check_size(width, height, self._what)
        # swscale's fast path takes only even sizes, and its general one needs asking for accuracy.
        general = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
        usual = frame.format.name in ("yuv420p", "yuvj420p") and width == frame.width
        image = self._reformatter.reformat(
            frame, width, height, "bgr24", interpolation=None if usual else general, threads=1
        ).to_ndarray()
        self._turn = self._turn or _orientation(frame)
        transposed, mirrored, upended = self._turn
        if transposed:
            image = cv2.transpose(image)
        if mirrored or upended:
            image = cv2.flip(image, -1 if mirrored and upended else int(mirrored))
        return np.ascontiguousarray(image)


def _orientation(frame: av.VideoFrame) -> tuple[bool, bool, bool]:
    """Whether to transpose, then flip x, then flip y. FFmpeg maps (x, y) to (ax+cy, bx+dy)."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, False, False
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return (True, c < 0, b < 0) if abs(b) > abs(a) else (False, a < 0, d < 0)
