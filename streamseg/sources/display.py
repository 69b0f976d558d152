"""Turns decoded video frames into what a player shows."""

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter

from streamseg.base.errors import StreamsegError
from streamseg.sources.frames import Pixels, check_size

# Colour matrices, by their numbers in ITU-T H.273.
_UNTAGGED = 2
_UNSUPPORTED = {8: "YCgCo", 10: "BT.2020 constant luminance", 11: "SMPTE 2085", 14: "ICtCp"}


class Display:
    """For one stream: applies its colour tags, its pixel shape, its rotation and its mirroring."""

    def __init__(self, stream: av.VideoStream, what: object) -> None:
        self._what = what
        self._aspect = stream.sample_aspect_ratio or 1
        self._reformatter = VideoReformatter()
        self._turn: tuple[bool, bool, bool] | None = None

    def show(self, frame: av.VideoFrame) -> Pixels:
        image = self._convert(frame)
        self._turn = self._turn or _orientation(frame)
        transposed, mirrored, upended = self._turn
        if transposed:
            image = cv2.transpose(image)
        if mirrored or upended:
            image = cv2.flip(image, -1 if mirrored and upended else int(mirrored))
        return np.ascontiguousarray(image)

    def _convert(self, frame: av.VideoFrame) -> Pixels:
        width, height = max(1, round(frame.width * self._aspect)), frame.height
        # Scaling to an even width leaves pixels that are square but for that rounding.
        if abs(width - frame.width) <= max(2, frame.width // 100):
            width = frame.width
        check_size(width, height, self._what)
        # swscale's fast path takes only even sizes, and its general one needs asking for accuracy.
        general = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
        usual = frame.format.name in ("yuv420p", "yuvj420p") and width == frame.width
        is_hd = frame.width >= 1280 or frame.height > 576  # where players assume BT.709
        target = _target_format(frame.format)
        matrix = Colorspace.ITU709 if is_hd and frame.colorspace == _UNTAGGED else None
        try:
            converted = self._reformatter.reformat(
                frame,
                width,
                height,
                target,
                src_colorspace=matrix,
                dst_color_range=ColorRange.JPEG if target == "gray16le" else None,
                interpolation=None if usual else general,
                threads=1,
            )
        except av.FFmpegError:
            name = _UNSUPPORTED.get(frame.colorspace, f"number {frame.colorspace}")
            raise StreamsegError(
                f"{self._what} has {frame.format.name} pixels with the colour matrix {name}, "
                "which cannot be converted; encode it as BT.709"
            ) from None
        if target != "gbrp16le":
            return converted.to_ndarray()
        green, blue, red = (
            np.frombuffer(bytes(plane), "<u2").reshape(height, -1)[:, :width]
            for plane in converted.planes
        )
        return cv2.merge((blue, green, red))


def _target_format(source: av.VideoFormat) -> str:
    """More than 8 bits are kept, since the picture may lie in a narrow part of their range."""
    bits = [component.bits for component in source.components if not component.is_alpha]
    if (sum(bits) if source.is_bayer else max(bits)) <= 8:
        return "bgr24"
    # Planar, since swscale garbles the colours of bgr48 when asked for full chroma.
    return "gray16le" if len(bits) == 1 else "gbrp16le"


def _orientation(frame: av.VideoFrame) -> tuple[bool, bool, bool]:
    """Whether to transpose, then flip x, then flip y. FFmpeg maps (x, y) to (ax+cy, bx+dy)."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, False, False
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return (True, c < 0, b < 0) if abs(b) > abs(a) else (False, a < 0, d < 0)
