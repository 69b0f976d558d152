"""From a ROS Image or CompressedImage message to a picture. Needs no ROS library."""

from typing import Any

import cv2
import numpy as np

from streamseg.base.errors import StreamsegError
from streamseg.sources.frames import Pixels, check_size, to_bgr
from streamseg.sources.images import decode_image

IMAGE_TYPES = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
# Encoding: channels, bytes a channel, and the conversion to BGR if it needs one.
_PACKED: dict[str, tuple[int, int, int | None]] = {
    **{
        f"{name}{8 * size}": (channels, size, conversion)
        for size in (1, 2)
        for name, channels, conversion in (
            ("mono", 1, None),
            ("bgr", 3, None),
            ("bgra", 4, cv2.COLOR_BGRA2BGR),  # a camera's fourth channel is padding
            ("rgb", 3, cv2.COLOR_RGB2BGR),
            ("rgba", 4, cv2.COLOR_RGBA2BGR),
            ("bayer_rggb", 1, cv2.COLOR_BayerRGGB2BGR),
            ("bayer_bggr", 1, cv2.COLOR_BayerBGGR2BGR),
            ("bayer_gbrg", 1, cv2.COLOR_BayerGBRG2BGR),
            ("bayer_grbg", 1, cv2.COLOR_BayerGRBG2BGR),
        )
    },
    "8UC1": (1, 1, None),
    "8UC3": (3, 1, None),
    "8UC4": (4, 1, cv2.COLOR_BGRA2BGR),
    "16UC3": (3, 2, None),
    "16UC4": (4, 2, cv2.COLOR_BGRA2BGR),
    **dict.fromkeys(("yuv422", "uyvy"), (2, 1, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (2, 1, cv2.COLOR_YUV2BGR_YUY2)),
}
# A plane of luma, then one of chroma pairs.
_HALF_CHROMA = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}
_FULL_CHROMA = "nv24"
# From Y, U, V and 1 to BGR, in the limited range that OpenCV assumes for the other YUV encodings.
_BT601 = np.array(
    [[1.164, 2.018, 0, -276.93], [1.164, -0.391, -0.813, 135.49], [1.164, 0, 1.596, -222.91]]
)


class Undecodable(StreamsegError):
    """This message is empty or damaged. The next one may be sound."""


def nanoseconds(stamp: Any) -> int:
    return int(stamp.sec * 10**9 + stamp.nanosec)


def decode_message(message: Any, what: str) -> Pixels:
    """Raises Undecodable for a bad message, and StreamsegError for a topic without pictures."""
    data = np.frombuffer(message.data, np.uint8)
    if not data.size:
        raise Undecodable(f"{what} is empty")
    try:
        if hasattr(message, "format"):
            return to_bgr(_decompress(message.format, data, what), what)
        return to_bgr(_unpack(message, data, what), what)
    except (ValueError, cv2.error):
        raise Undecodable(f"{what} has data that does not fit its size and encoding") from None


def _check_encoding(encoding: str, what: str) -> None:
    if encoding not in (*_PACKED, *_HALF_CHROMA, _FULL_CHROMA):
        raise StreamsegError(f"{what} has the encoding {encoding}, which is not a picture")


def _unpack(message: Any, data: np.ndarray, what: str) -> np.ndarray:
    encoding, height, width = message.encoding, message.height, message.width
    _check_encoding(encoding, what)
    check_size(width, height, what)
    if not (height and width):
        raise Undecodable(f"{what} is empty")
    # Drivers disagree on the step of planar encodings, so theirs is taken from the data's length.
    if encoding in _HALF_CHROMA:
        rows = data.reshape(height * 3 // 2, -1)[:, :width].reshape(height * 3 // 2, width)
        return cv2.cvtColor(rows, _HALF_CHROMA[encoding])
    if encoding == _FULL_CHROMA:
        rows = data.reshape(3 * height, -1)
        chroma = rows[height:].reshape(height, -1)[:, : 2 * width].reshape(height, width, 2)
        return cv2.transform(np.dstack((rows[:height, :width], chroma)), _BT601)
    channels, size, conversion = _PACKED[encoding]
    rows = data.reshape(height, message.step)[:, : width * channels * size]
    values = np.ascontiguousarray(rows).view(f"{'>' if message.is_bigendian else '<'}u{size}")
    image = values.astype(f"u{size}", copy=False).reshape(height, width, channels)
    return image if conversion is None else cv2.cvtColor(image, conversion)


def _decompress(form: str, data: np.ndarray, what: str) -> np.ndarray:
    """As compressed_image_transport reads `form`: "jpeg", or "rgb8; jpeg compressed bgr8"."""
    encoding, stated, compression = form.partition(";")
    if stated:
        _check_encoding(encoding, what)
    try:
        image = decode_image(data.tobytes())
    except StreamsegError as error:
        raise Undecodable(f"{what}, whose format is {form!r}: {error}") from None
    if stated and encoding.startswith("bayer") and image.ndim == 2:
        return cv2.cvtColor(image, _PACKED[encoding][2] or 0)
    if image.ndim == 2:
        return image
    is_colour = stated and encoding.startswith(("rgb", "bgr"))
    is_rgb = is_colour and "compressed bgr" not in compression
    return image[..., 2::-1] if is_rgb else image[..., :3]
