"""What --ros publishes, and the tables, as ROS 2 messages in an MCAP file."""

import contextlib
import os
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcap.data_stream import RecordBuilder
from mcap.exceptions import McapError
from mcap.records import Chunk, DataEnd, Footer
from mcap.stream_reader import StreamReader
from mcap.writer import MCAP0_MAGIC
from mcap.writer import Writer as McapWriter

from streamseg.arrays import Image
from streamseg.base.results import Result
from streamseg.outputs.destinations import writing
from streamseg.outputs.ros_messages import RAW_OVERLAY, TRANSFORMS, Converter, own_header
from streamseg.outputs.ros_tables import Tables
from streamseg.outputs.writer import Target, Writer

# Reliable and transient local, as rosbag2 writes it. tf takes static transforms in no other way.
_LATCHED = (
    "- {history: 1, depth: 1, reliability: 1, durability: 1, deadline: {sec: 0, nsec: 0}, "
    "lifespan: {sec: 0, nsec: 0}, liveliness: 0, liveliness_lease_duration: {sec: 0, nsec: 0}, "
    "avoid_ros_namespace_conventions: false}"
)


def _ending() -> bytes:
    """What makes a whole file, without an index, of the records so far."""
    builder = RecordBuilder()
    DataEnd(0).write(builder)
    Footer(0, 0, 0).write(builder)
    return bytes(builder.end()) + MCAP0_MAGIC


class BagWriter(Writer):
    """A frame from ROS keeps its header. Any other is stamped with the time it was decoded."""

    def __init__(self, target: Target) -> None:
        is_held_back = target.settings.only_things != ""  # so an old result is not a stale one
        self._converter = Converter(replace(target, live=target.live and not is_held_back))
        self._path, self._ended_at = target.first_part(), 0
        self._prefix = "/" + (target.settings.ros_prefix or "streamseg").strip("~/")
        self._tables = Tables(self._converter.store)
        self._channels: dict[str, int] = {}
        with writing(self._path):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("wb")
            self._writer = McapWriter(self._file)
            self._writer.start(profile="ros2", library="streamseg")
            self._is_file = self._path.is_file()

    @staticmethod
    def salvage(path: Path) -> bool:
        with path.open("rb") as file, contextlib.suppress(McapError, struct.error):
            return any(isinstance(r, Chunk) for r in StreamReader(file, emit_chunks=True).records)
        return False

    def write(self, result: Result, picture: Image | None) -> None:
        converter = self._converter
        header = result.header or own_header(result, round(result.wall_time * 1e9))
        # The overlay is recorded as JPEG alone: raw, it would be most of the file.
        messages = [*converter.messages(result, picture, header, lambda n: n != RAW_OVERLAY)]
        messages += self._tables.of(result, converter.header(header))
        with writing(self._path):
            if not self._channels:
                self._writer.add_metadata("streamseg", {"run": result.run})
            for name, message in messages:
                channel, time = self._channel(name, message), header.recorded_ns
                self._writer.add_message(channel, time, converter.serialised(message), time)
            self._file.flush()
            if self._is_file and self._file.tell() > self._ended_at:
                self._ended_at = self._file.tell()  # the next records go over the ending
                os.pwrite(self._file.fileno(), _ending(), self._ended_at)

    def close(self) -> None:
        with writing(self._path), self._file:
            self._writer.finish()

    def _channel(self, name: str, message: Any) -> int:
        if name not in self._channels:
            kind, is_static = message.__msgtype__, name == TRANSFORMS
            definition = self._converter.store.generate_msgdef(kind, ros_version=2)[0]
            schema = self._writer.register_schema(kind, "ros2msg", definition.encode())
            topic = name if is_static else f"{self._prefix}/{name}"
            metadata = {"offered_qos_profiles": _LATCHED if is_static else ""}
            self._channels[name] = self._writer.register_channel(topic, "cdr", schema, metadata)
        return self._channels[name]
