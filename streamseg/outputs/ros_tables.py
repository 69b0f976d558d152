"""The tables of regions, objects and events as streamseg_msgs, which only a bag holds."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
from rosbags.typesys import get_types_from_msg

from streamseg.base.results import Counts, Result
from streamseg.base.text import printable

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
_OBJECT_FIELDS = [line.split()[1] for line in _DEFINITIONS[_OBJECT].splitlines()]
_FOR_NULL: dict[str, Any] = {"found_at": -1, "label": "", "score": -1.0, "class_id": -1}


class Tables:
    def __init__(self, store: Any) -> None:
        self._store, self._has_objects = store, False
        for name, definition in _DEFINITIONS.items():
            store.register(get_types_from_msg(definition, name))

    def of(self, result: Result, header: Any) -> Iterator[tuple[str, Any]]:
        """Each topic's last name, with its message."""
        types = self._store.types
        regions = [
            types[_REGION](
                **{key: np.array(getattr(region, key), kind) for key, kind in _ARRAYS.items()},
                **{key: getattr(region, key) for key in ("id", "area", "born")},
                confidence=result.objects[region.id].confidence if result.objects else 1.0,
            )
            for region in result.regions.values()
        ]
        yield "regions", types[_TABLE](header, result.index, regions)
        # These topics begin when they have something to say, so other bags need no further types.
        if result.counts:
            yield "activity", self._activity(header, result, result.counts)
        is_detected = any(status.score is not None for status in result.objects.values())
        self._has_objects |= is_detected or bool(result.counts)
        if self._has_objects:
            rows = map(msgspec.structs.asdict, result.objects.values())
            objects = [
                types[_OBJECT](
                    *(_FOR_NULL[k] if row[k] is None else row[k] for k in _OBJECT_FIELDS)
                )
                for row in rows
            ]
            yield "objects", types[_OBJECTS](header, result.index, objects)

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
