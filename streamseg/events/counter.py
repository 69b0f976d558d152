"""From each frame's objects to events and running counts."""

import logging
import math
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from streamseg.base.errors import StreamsegError
from streamseg.base.results import (
    Counts,
    Direction,
    Event,
    EventType,
    LineCounts,
    ObjectStatus,
    Point,
    Region,
    Stamp,
    ZoneCounts,
)
from streamseg.events.borders import GLITCH_SECONDS, Line, Passage, Sighting, Zone, directions
from streamseg.events.layout import Layout, Shape

MOST_THINGS = 256
RECENT_EVENTS = 64
HIDDEN_SECONDS = 30.0  # after this, where a thing was says nothing of where it is
_SIZE_SECONDS = 2.0  # the half-life of a thing's size, so that a mask in pieces keeps its margins

log = logging.getLogger(__name__)


class Thing(msgspec.Struct, array_like=True):
    first_seen: float
    last_seen: float
    point: Point
    label: str | None = None
    # By the key of each zone that it is in: when its centroid was first and last inside.
    stays: dict[int, tuple[float, float]] = {}


class Tally(msgspec.Struct, array_like=True):
    """All that must outlive a restart."""

    shape: Shape | None = None  # of the first frame, in whose pixels the layout is
    events: int = 0
    appeared: int = 0
    left: int = 0
    crossed: dict[int, dict[Direction, int]] = {}  # these two by the key of a line or a zone
    entered: dict[int, int] = {}
    things: dict[int, Thing] = {}
    recent: list[Event] = []


@dataclass
class _Path:
    """What is known of a thing's way since the last break."""

    last: Sighting
    passages: dict[int, Passage]
    # By zone: when it was last outside, and when it was first inside after that.
    arrivals: dict[int, tuple[float, float]] = field(default_factory=dict)


class EventCounter:
    def __init__(self, layout: Layout, tally: Tally | None = None) -> None:
        self.tally = tally or Tally()
        self._paths: dict[int, _Path] = {}
        self._shape: Shape | None = None
        self._lines: dict[int, Line] = {}
        self.rearrange(layout)

    def rearrange(self, layout: Layout) -> None:
        """A line or a zone keeps its counts if its name and its place are as before."""
        tally = self.tally
        if self._shape not in (None, tally.shape):
            raise StreamsegError("the frame's size has changed; restart to move lines and zones")
        if tally.shape:
            layout.check(tally.shape)
        self._given = self._layout = layout
        self._line_names = {_key(name, points): name for name, points in layout.lines.items()}
        self._zone_names = {_key(name, points): name for name, points in layout.zones.items()}
        tally.crossed = {
            key: tally.crossed.get(key) or dict.fromkeys(directions(layout.lines[name]), 0)
            for key, name in self._line_names.items()
        }
        tally.entered = {zone: tally.entered.get(zone, 0) for zone in self._zone_names}
        for thing in tally.things.values():
            thing.stays = {z: stay for z, stay in thing.stays.items() if z in self._zone_names}
        if self._shape:
            old = self._lines
            self._fit(self._shape)
            for path in self._paths.values():
                path.passages = {
                    key: path.passages[key] if key in old else Passage(line, path.last)
                    for key, line in self._lines.items()
                }

    def interrupt(self) -> None:
        """The next frame does not continue the last, so no step leads from one to the other."""
        self._paths.clear()

    def update(
        self,
        stamp: Stamp,
        time: float,
        shape: Shape,
        objects: Iterable[ObjectStatus],
        regions: Iterable[Region],
    ) -> list[Event]:
        """`time` is in seconds, on a clock that runs on through breaks."""
        if shape != self._shape:
            self._fit(shape)
            self.interrupt()
        self._stamp, self._events = stamp, list[Event]()
        things, statuses = self.tally.things, {status.id: status for status in objects}
        if len(statuses) > MOST_THINGS:
            raise StreamsegError(f"events can be told of {MOST_THINGS} objects at a time")
        for number, thing in list(things.items()):
            if number not in statuses or time - thing.last_seen > HIDDEN_SECONDS:
                self._lose(number)
            if number not in statuses:
                self.tally.left += 1
                self._tell("left", number, dwell=round(thing.last_seen - thing.first_seen, 3))
                del things[number]
        for region in regions:
            if region.id not in statuses:
                raise StreamsegError("events are about objects, but its input gives regions")
            self._see(region, statuses[region.id].label, time)
        if self._events:
            self.tally.recent = [*self.tally.recent, *self._events][-RECENT_EVENTS:]
        return self._events

    def counts(self) -> Counts:
        tally, zones = self.tally, {}
        for zone, name in self._zone_names.items():
            ids = sorted(number for number, thing in tally.things.items() if zone in thing.stays)
            entered = tally.entered[zone]
            zones[name] = ZoneCounts(
                [*self._layout.zones[name]], entered, entered - len(ids), len(ids), ids
            )
        lines = {
            name: LineCounts([*self._layout.lines[name]], dict(tally.crossed[key]))
            for key, name in self._line_names.items()
        }
        return Counts(tally.events, tally.appeared, tally.left, lines, zones)

    def _fit(self, shape: Shape) -> None:
        """A camera that changes its frame size is taken to show the same view."""
        if self.tally.shape is None:
            self._given.check(shape)
            self.tally.shape = shape
        elif shape != self.tally.shape and (self._given.lines or self._given.zones):
            log.warning("the frame is now %dx%d; lines and zones are scaled to it", *shape[::-1])
        self._shape, self._layout = shape, self._given.scaled(self.tally.shape, shape)
        self._lines = {
            key: Line(self._layout.lines[name], directions(self._given.lines[name]))
            for key, name in self._line_names.items()
        }
        self._zones = {key: Zone(self._layout.zones[n]) for key, n in self._zone_names.items()}

    def _see(self, region: Region, label: str | None, time: float) -> None:
        number, point = region.id, region.centroid
        is_new = number not in self.tally.things
        thing = self.tally.things.setdefault(number, Thing(time, time, point))
        thing.last_seen, thing.point, thing.label = time, point, label
        if is_new:
            self.tally.appeared += 1
            self._tell("appeared", number)
        now = Sighting(time, point, region.box[2:])
        if path := self._paths.get(number):
            kept = 0.5 ** (max(0.0, time - path.last.time) / _SIZE_SECONDS)
            (width, height), (old_width, old_height) = now.size, path.last.size
            now = now._replace(size=(max(width, kept * old_width), max(height, kept * old_height)))
            for line, passage in path.passages.items():
                self._cross(number, line, passage.step(now))
        else:
            passages = {key: Passage(line, now) for key, line in self._lines.items()}
            path = self._paths[number] = _Path(now._replace(time=-math.inf), passages)
        for zone in self._zones:
            self._visit(number, zone, path, now)
        path.last = now

    def _visit(self, number: int, zone: int, path: _Path, now: Sighting) -> None:
        """A thing enters with its centroid, and exits once it is well out."""
        stays, is_inside = self.tally.things[number].stays, self._zones[zone].holds(now.point)
        if zone in stays:
            first, last = stays[zone]
            if is_inside:
                stays[zone] = first, now.time
            elif now.time - last >= GLITCH_SECONDS and self._zones[zone].is_clear_of(now):
                self._exit(number, zone)
        elif is_inside:
            outside, first = path.arrivals.setdefault(zone, (path.last.time, now.time))
            if now.time - outside >= GLITCH_SECONDS:
                del path.arrivals[zone]
                stays[zone] = first, now.time
                self.tally.entered[zone] += 1
                self._tell("entered", number, zone=self._zone_names[zone])
        else:
            path.arrivals.pop(zone, None)

    def _lose(self, number: int) -> None:
        if path := self._paths.pop(number, None):
            for line, passage in path.passages.items():
                self._cross(number, line, passage.end())
        for zone in list(self.tally.things[number].stays):
            self._exit(number, zone)

    def _cross(self, number: int, line: int, direction: Direction | None) -> None:
        if direction:
            self.tally.crossed[line][direction] += 1
            self._tell("crossed", number, line=self._line_names[line], direction=direction)

    def _exit(self, number: int, zone: int) -> None:
        first, last = self.tally.things[number].stays.pop(zone)
        self._tell("exited", number, zone=self._zone_names[zone], dwell=round(last - first, 3))

    def _tell(self, kind: EventType, number: int, **details: Any) -> None:
        thing, stamp = self.tally.things[number], self._stamp
        self.tally.events += 1
        when = stamp.source, stamp.index, stamp.media_time, stamp.wall_time
        facts = kind, number, self.tally.events, *when, thing.point, thing.label
        self._events.append(Event(*facts, **details, run=stamp.run))


def _key(name: str, points: list[Point]) -> int:
    """Short, since every thing's stays are saved by it."""
    return zlib.crc32(repr((name, points)).encode())
