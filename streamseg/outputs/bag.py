"""Labels and the region table as ROS 2 messages in an MCAP file."""

from typing import Any

import msgspec
import numpy as np
from mcap.writer import Writer as McapWriter
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from streamseg.base.results import Counts, Header, Result
from streamseg.base.text import printable
from streamseg.outputs.destinations import writing
from streamseg.outputs.writer import Target, Writer

_IMAGE = "sensor_msgs/msg/Image"
_REGION, _TABLE = "streamseg_msgs/msg/Region", "streamseg_msgs/msg/RegionTable"
_OBJECT, _OBJECTS = "streamseg_msgs/msg/Object", "streamseg_msgs/msg/ObjectTable"
_EVENT, _ACTIVITY = "streamseg_msgs/msg/Event", "streamseg_msgs/msg/Activity"
_LINE, _ZONE = "streamseg_msgs/msg/LineCount", "streamseg_msgs/msg/ZoneCount"
_DEFINITIONS = {
    _REGION: "uint16 id\nuint32[4] box\nuint32 area\nfloat32[2] centroid\nfloat32[2] velocity\n"
    "uint8[3] colour\nuint64 born\nfloat32 confidence",
    _TABLE: "std_msgs/Header header\nuint64 index\nstreamseg_msgs/Region[] regions",
    _OBJECT: "uint16 id\nstring state\nfloat32 confidence\nint64 found_at\nstring label\n"
    "float32 score\nint64 class_id",
    _OBJECTS: "std_msgs/Header header\nuint64 index\nstreamseg_msgs/Object[] objects",
    _EVENT: "string type\nuint16 id\nuint64 number\nfloat32[2] position\nstring label\n"
    "string line\nstring direction\nstring zone\nfloat32 dwell",
    _LINE: "string name\nstring direction\nuint64 crossed",
    _ZONE: "string name\nuint64 entered\nuint64 exited\nuint32 occupancy",
    _ACTIVITY: "std_msgs/Header header\nuint64 index\nuint16[] moving\n"
    "streamseg_msgs/Event[] events\nuint64 appeared\nuint64 left\n"
    "streamseg_msgs/LineCount[] lines\nstreamseg_msgs/ZoneCount[] zones",
}
_ARRAYS = {"box": np.uint32, "centroid": np.float32, "velocity": np.float32, "colour": np.uint8}
_TOPICS = {
    _IMAGE: "/streamseg/labels",
    _TABLE: "/streamseg/regions",
    _OBJECTS: "/streamseg/objects",
    _ACTIVITY: "/streamseg/activity",
}
_FOR_NULL: dict[str, Any] = {"found_at": -1, "label": "", "score": -1.0, "class_id": -1}


class BagWriter(Writer):
    """A frame from a bag keeps its header. Any other is stamped with the time it was decoded."""

    def __init__(self, target: Target) -> None:
        self._path = target.first_part()
        self._store = get_typestore(Stores.ROS2_JAZZY)
        for name, definition in _DEFINITIONS.items():
            self._store.register(get_types_from_msg(definition, name))
        with writing(self._path):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("wb")
            self._writer = McapWriter(self._file)
            self._writer.start(profile="ros2", library="streamseg")
            self._channels = {name: self._channel(name) for name in (_IMAGE, _TABLE)}

    def write(self, result: Result, picture: object) -> None:
        types, now = self._store.types, round(result.wall_time * 1e9)
        given = result.header or Header(*divmod(now, 10**9), result.source, now)
        stamp = types["builtin_interfaces/msg/Time"](given.sec, given.nanosec)
        header = types["std_msgs/msg/Header"](stamp, given.frame_id)
        (height, width), data = result.runs.shape, result.labels.ravel().view(np.uint8)
        regions = [
            types[_REGION](
                **{key: np.array(getattr(region, key), kind) for key, kind in _ARRAYS.items()},
                **{key: getattr(region, key) for key in ("id", "area", "born")},
                confidence=result.objects[region.id].confidence if result.objects else 1.0,
            )
            for region in result.regions.values()
        ]
        messages = {
            _IMAGE: types[_IMAGE](header, height, width, "16UC1", 0, 2 * width, data),
            _TABLE: types[_TABLE](header, result.index, regions),
        }
        # These topics begin when they have something to say, so other bags need no further types.
        if result.counts:
            messages[_ACTIVITY] = self._activity(header, result, result.counts)
        is_detected = any(status.score is not None for status in result.objects.values())
        if _OBJECTS in self._channels or is_detected or result.counts:
            rows = (msgspec.structs.asdict(status).items() for status in result.objects.values())
            objects = [
                types[_OBJECT](
                    **{k: _FOR_NULL[k] if v is None else v for k, v in row if k != "moving"}
                )
                for row in rows
            ]
            messages[_OBJECTS] = types[_OBJECTS](header, result.index, objects)
        with writing(self._path):
            for name, message in messages.items():
                if name not in self._channels:
                    self._channels[name] = self._channel(name)
                content = bytes(self._store.serialize_cdr(message, name))
                time = given.recorded_ns
                self._writer.add_message(self._channels[name], time, content, time)
            self._file.flush()

    def close(self) -> None:
        with writing(self._path), self._file:
            self._writer.finish()

    def _activity(self, header: Any, result: Result, counts: Counts) -> Any:
        """`moving` is here and not in Object, which programs have been built against."""
        types = self._store.types
        events = [
            types[_EVENT](
                *(each.type, each.id, each.number, np.array(each.position, np.float32)),
                *(
                    printable(text or "")
                    for text in (each.label, each.line, each.direction, each.zone)
                ),
                -1.0 if each.dwell is None else each.dwell,
            )
            for each in result.events
        ]
        lines = [
            types[_LINE](printable(name), *way)
            for name, line in counts.lines.items()
            for way in line.crossed.items()
        ]
        zones = [
            types[_ZONE](printable(name), zone.entered, zone.exited, zone.occupancy)
            for name, zone in counts.zones.items()
        ]
        moving = np.array([each.id for each in result.objects.values() if each.moving], np.uint16)
        totals = counts.appeared, counts.left
        return types[_ACTIVITY](header, result.index, moving, events, *totals, lines, zones)

    def _channel(self, name: str) -> int:
        definition = self._store.generate_msgdef(name, ros_version=2)[0]
        schema = self._writer.register_schema(name, "ros2msg", definition.encode())
        metadata = {"offered_qos_profiles": ""}
        return self._writer.register_channel(_TOPICS[name], "cdr", schema, metadata)
