"""Reads one image topic of a ROS 2 bag."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_typestore

from streamseg.errors import StreamsegError, cause_of, unknown
from streamseg.media.frames import Decoded, to_bgr
from streamseg.media.images import decode_image
from streamseg.results import Header

_RAW, _COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
# Encoding: channels, bytes a channel, and the conversion to BGR or BGRA if it needs one.
_ENCODINGS: dict[str, tuple[int, int, int | None]] = {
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
    **dict.fromkeys(("yuv422", "uyvy"), (2, 1, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (2, 1, cv2.COLOR_YUV2BGR_YUY2)),
}


class BagFile:
    """Iterate once. Media time follows the headers, or the recording where they stand still."""

    def __init__(self, path: Path, topic: str) -> None:
        self._path = path
        try:
            self._reader = Reader(path)
            self._reader.open()
        except Exception as error:  # rosbags lets its storage libraries' errors through
            raise StreamsegError(f"cannot read the bag {path}: {cause_of(error)}") from None
        try:
            self._connections = self._choose(topic)
        except StreamsegError:
            self.close()
            raise
        self.expected_frames = sum(connection.msgcount for connection in self._connections)

    def __iter__(self) -> Iterator[Decoded]:
        store, time, previous = get_typestore(Stores.ROS2_JAZZY), 0.0, None
        count = 0
        try:
            for connection, recorded, data in self._reader.messages(self._connections):
                message: Any = store.deserialize_cdr(data, connection.msgtype)
                stamp, what = message.header.stamp, f"frame {count} of {self._path}"
                clocks = stamp.sec * 10**9 + stamp.nanosec, recorded
                if previous:
                    steps = (now - then for now, then in zip(clocks, previous, strict=True))
                    time += next((step for step in steps if step > 0), 1000) / 1e9
                previous, count = clocks, count + 1
                image = (
                    _pixels(message, what)
                    if connection.msgtype == _RAW
                    else decode_image(bytes(message.data))
                )
                header = Header(stamp.sec, stamp.nanosec, message.header.frame_id, recorded)
                yield Decoded(to_bgr(image, what), round(time, 9), header=header)
        except StreamsegError:
            raise
        except Exception as error:
            raise StreamsegError(
                f"{self._path} is damaged after {count} frames: {cause_of(error)}"
            ) from None
        if not count:
            raise StreamsegError(f"{self._path} holds no frames")

    def close(self) -> None:
        self._reader.close()

    def _choose(self, topic: str) -> list[Any]:
        images = [c for c in self._reader.connections if c.msgtype in (_RAW, _COMPRESSED)]
        topics = sorted({connection.topic for connection in images})
        if not topics:
            raise StreamsegError(f"{self._path} has no Image or CompressedImage topic")
        if not topic and len(topics) > 1:
            raise StreamsegError(
                f"{self._path} has several image topics; choose with --set source.topic=NAME "
                f"from: {', '.join(topics)}"
            )
        topic = topic or topics[0]
        if topic not in topics:
            raise unknown("image topic", topic, topics)
        return [connection for connection in images if connection.topic == topic]


def _pixels(message: Any, what: str) -> np.ndarray:
    if message.encoding not in _ENCODINGS:
        raise StreamsegError(f"{what} has the encoding {message.encoding}, which is not a picture")
    channels, size, conversion = _ENCODINGS[message.encoding]
    rows = message.data.reshape(message.height, message.step)[:, : message.width * channels * size]
    values = np.ascontiguousarray(rows).view(f"{'>' if message.is_bigendian else '<'}u{size}")
    image = values.astype(f"u{size}", copy=False).reshape(message.height, message.width, channels)
    return image if conversion is None else cv2.cvtColor(image, conversion)
