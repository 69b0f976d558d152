"""Reads one image topic of a ROS 2 bag."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_typestore

from streamseg.base.damage import Damaged
from streamseg.base.errors import StreamsegError, cause_of, unknown
from streamseg.base.results import Header
from streamseg.sources.clock import Clock, timed
from streamseg.sources.frames import Decoded
from streamseg.sources.ros_image import Undecodable, decode_message

_RAW, _COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
_PERIOD = 1e-6  # between frames for which neither clock moves


class _Entry(NamedTuple):
    stamp: float | None
    recorded: float
    message: Any = None
    header: Header | None = None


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

    def __iter__(self) -> Iterator[Decoded | Damaged]:
        sound, fault = 0, "it has no messages"
        entries = timed(self._entries(), Clock(_PERIOD), lambda e: e.stamp, lambda e: e.recorded)
        for index, (entry, time) in enumerate(entries):
            what = f"frame {index} of {self._path}"
            try:
                if entry.message is None:
                    raise Undecodable(f"{what} is not a whole message")
                image = decode_message(entry.message, what)
            except Undecodable as error:
                fault = str(error)
                yield Damaged(fault)
            else:
                sound += 1
                yield Decoded(image, round(time, 9), header=entry.header)
        if not sound:
            raise StreamsegError(f"{self._path} holds no frames: {fault}")

    def _entries(self) -> Iterator[_Entry]:
        store, count = get_typestore(Stores.ROS2_JAZZY), 0
        first_stamp = None  # a float cannot hold the nanoseconds of a whole Unix time
        try:
            for connection, recorded, data in self._reader.messages(self._connections):
                count += 1
                since_start = (recorded - self._reader.start_time) / 1e9
                try:
                    message: Any = store.deserialize_cdr(data, connection.msgtype)
                except Exception:  # of many kinds, depending on where the bytes end
                    yield _Entry(None, since_start)
                    continue
                stamp = message.header.stamp
                header = Header(stamp.sec, stamp.nanosec, message.header.frame_id, recorded)
                nanoseconds = stamp.sec * 10**9 + stamp.nanosec
                first_stamp = nanoseconds if first_stamp is None else first_stamp
                yield _Entry((nanoseconds - first_stamp) / 1e9, since_start, message, header)
        except Exception as error:
            raise StreamsegError(
                f"{self._path} is damaged after {count} frames: {cause_of(error)}"
            ) from None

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
