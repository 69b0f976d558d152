"""Reads one image topic of a ROS 2 bag, with its CameraInfo."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_typestore

from streamseg.base.damage import Damaged
from streamseg.base.errors import StreamsegError, cause_of, unknown
from streamseg.base.metres import Intrinsics
from streamseg.base.results import Header
from streamseg.sources.camera_info import CAMERA_INFO, info_topic, intrinsics_of
from streamseg.sources.clock import Clock, timed
from streamseg.sources.frames import Decoded
from streamseg.sources.ros_image import IMAGE_TYPES, Undecodable, decode_message, nanoseconds

_PERIOD = 1e-6  # between frames for which neither clock moves


class _Entry(NamedTuple):
    stamp: float | None
    recorded: float
    message: Any = None
    header: Header | None = None
    intrinsics: Intrinsics | None = None


class BagFile:
    """Iterate once. Media time follows the headers, or the recording where they stand still."""

    def __init__(self, path: Path, topic: str, camera_info: str = "") -> None:
        self._path, self._store = path, get_typestore(Stores.ROS2_JAZZY)
        self._first_stamp: int | None = None  # a float cannot hold a Unix time's nanoseconds
        try:
            self._reader = Reader(path)
            self._reader.open()
        except Exception as error:  # rosbags lets its storage libraries' errors through
            raise StreamsegError(f"cannot read the bag {path}: {cause_of(error)}") from None
        try:
            self._connections = self._choose(topic)
            self._topic = self._connections[0].topic
            self._infos = self._choose_infos(camera_info)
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
                yield Decoded(image, round(time, 9), None, entry.header, entry.intrinsics)
        if not sound:
            raise StreamsegError(f"{self._path} holds no frames: {fault}")

    def _entries(self) -> Iterator[_Entry]:
        """Each is held until the next, since its CameraInfo may be recorded just after it."""
        count, held, fault = 0, None, None
        try:
            # A reader that is given no connections reads them all.
            infos = self._messages(self._infos) if self._infos else ()
            first = next((info for _, _, info in infos if info), None)
            lens = first and intrinsics_of(first, self._topic)
            for is_info, recorded, message in self._messages(self._connections + self._infos):
                if not is_info:
                    yield from [held] if held else ()
                    count, held = count + 1, self._entry(recorded, message, lens)
                elif message:
                    lens = intrinsics_of(message, self._topic)
                    if held and held.message and held.message.header.stamp == message.header.stamp:
                        held = held._replace(intrinsics=lens)
        except Exception as error:
            fault = f"{self._path} is damaged after {count} frames: {cause_of(error)}"
        yield from [held] if held else ()
        if fault:
            raise StreamsegError(fault)

    def _messages(self, connections: list[Any]) -> Iterator[tuple[bool, int, Any]]:
        """Whether each is a CameraInfo, when it was recorded, and itself if it is whole."""
        for connection, recorded, data in self._reader.messages(connections):
            try:
                message = self._store.deserialize_cdr(data, connection.msgtype)
            except Exception:  # of many kinds, depending on where the bytes end
                message = None
            yield connection.msgtype == CAMERA_INFO, recorded, message

    def _entry(self, recorded: int, message: Any, lens: Intrinsics | None) -> _Entry:
        since_start = (recorded - self._reader.start_time) / 1e9
        if message is None:
            return _Entry(None, since_start)
        stamp = message.header.stamp
        header = Header(stamp.sec, stamp.nanosec, message.header.frame_id, recorded)
        if self._first_stamp is None:
            self._first_stamp = nanoseconds(stamp)
        seconds = (nanoseconds(stamp) - self._first_stamp) / 1e9
        return _Entry(seconds, since_start, message, header, lens)

    def close(self) -> None:
        self._reader.close()

    def _choose(self, topic: str) -> list[Any]:
        images = [c for c in self._reader.connections if c.msgtype in IMAGE_TYPES]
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

    def _choose_infos(self, topic: str) -> list[Any]:
        infos = [c for c in self._reader.connections if c.msgtype == CAMERA_INFO]
        chosen = [c for c in infos if c.topic == (topic or info_topic(self._topic))]
        if topic and not chosen:
            raise unknown("CameraInfo topic", topic, {c.topic for c in infos})
        return chosen
