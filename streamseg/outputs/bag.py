"""What --ros publishes, and the tables, as ROS 2 messages in an MCAP file."""

from typing import Any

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


class BagWriter(Writer):
    """A frame from ROS keeps its header. Any other is stamped with the time it was decoded."""

    def __init__(self, target: Target) -> None:
        self._path, self._converter = target.first_part(), Converter(target)
        self._prefix = "/" + (target.settings.ros_prefix or "streamseg").strip("~/")
        self._tables = Tables(self._converter.store)
        self._channels: dict[str, int] = {}
        with writing(self._path):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("wb")
            self._writer = McapWriter(self._file)
            self._writer.start(profile="ros2", library="streamseg")

    def write(self, result: Result, picture: Image | None) -> None:
        converter = self._converter
        header = result.header or own_header(result, round(result.wall_time * 1e9))
        # The overlay is recorded as JPEG alone: raw, it would be most of the file.
        messages = [*converter.messages(result, picture, header, lambda n: n != RAW_OVERLAY)]
        messages += self._tables.of(result, converter.header(header))
        with writing(self._path):
            for name, message in messages:
                channel, time = self._channel(name, message), header.recorded_ns
                self._writer.add_message(channel, time, converter.serialised(message), time)
            self._file.flush()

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
