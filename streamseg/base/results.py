"""What a run gives its user for each frame."""

import time
from functools import cached_property
from typing import Any, Literal

import msgspec
import numpy as np

from streamseg.arrays import Ids, LabelMap
from streamseg.base.extras import require
from streamseg.base.metres import Grid, Scan

STALE_MS = 500
LONGEST_SIDE = 8192  # pixels, of a frame
LONGEST_LABEL = 100  # characters

ObjectState = Literal["tracked", "occluded", "lost"]
EventType = Literal["appeared", "left", "crossed", "entered", "exited"]
Direction = Literal["up", "down", "left", "right"]  # as seen in the picture
Point = tuple[float, float]  # x, y


class Header(msgspec.Struct, frozen=True):
    """The header of the ROS message that a frame came in, and when the bag recorded it."""

    sec: int
    nanosec: int
    frame_id: str  # a coordinate frame
    recorded_ns: int


class Stamp(msgspec.Struct, frozen=True):
    """Which frame this is. It travels unchanged from the source to every sink."""

    source: str  # the source node's name
    epoch: int  # rises at a reconnect, a new frame size or a restarted node
    index: int  # among all the frames that the source decoded
    sequence: int  # among the frames admitted in this epoch
    media_time: float  # seconds since the stream began
    wall_time: float  # when the frame left the decoder, in seconds since 1970
    monotonic_time: float  # the same moment on the machine's monotonic clock
    name: str | None = None  # the image file's name without its suffix
    header: Header | None = None
    taken_by: tuple[str, ...] = ()  # the lagging branches that were free for this frame
    credit: int = 0  # the most frames that may be under way at once
    run: str = ""  # see `Result.run`
    has_changed: bool = True  # since the frame before, by more than noise
    repeats: int | None = None  # the index of an earlier frame whose results can stand for its own
    is_key: bool = True  # it is worth a close look
    turn: int | None = None  # keyframes count apart from the rest, so that workers share both

    def is_like(self, earlier: "Stamp | None") -> bool:
        """Whether what was found in that frame holds for this one."""
        if earlier is None or self.repeats is None:
            return False
        return earlier.epoch == self.epoch and earlier.index >= self.repeats

    def age_ms(self) -> float:
        return (time.monotonic() - self.monotonic_time) * 1000


class Region(msgspec.Struct, frozen=True):
    """One id in one frame, in the pixels of the full-size frame."""

    id: int
    box: tuple[int, int, int, int]  # x, y, width, height
    area: int
    centroid: tuple[float, float]  # x, y
    velocity: tuple[float, float]  # x, y, in pixels a second
    colour: tuple[int, int, int]  # the mean red, green and blue
    born: int  # the index of the frame in which the id appeared


class ObjectStatus(msgspec.Struct, frozen=True):
    """A followed object, whether it shows or not. Only a tracked one has pixels."""

    id: int
    state: ObjectState
    confidence: float  # 0 to 1: the estimated chance that the mask is on the right thing
    found_at: int | None = None  # the index of the frame in which a search last found it
    label: str | None = None  # these three are those of the last detection that matched it
    score: float | None = None
    class_id: int | None = None
    moving: bool = False
    ground_position: Point | None = None  # x ahead and y left, in metres; it needs a calibration
    ground_velocity: Point | None = None  # as seen from the camera, in metres a second


class Event(msgspec.Struct, frozen=True):
    """Something that a thing did."""

    type: EventType
    id: int  # the thing's
    number: int  # from 1 in each run, so a gap shows that events were missed
    source: str
    index: int  # these three are those of the frame in which it became certain
    media_time: float
    wall_time: float
    position: Point  # of the thing's centroid, where it was last seen
    label: str | None = None
    line: str | None = None  # these two are for "crossed"
    direction: Direction | None = None
    zone: str | None = None  # for "entered" and "exited"
    dwell: float | None = None  # seconds in the zone for "exited", and in view for "left"
    run: str = ""


class LineCounts(msgspec.Struct, frozen=True):
    points: list[Point]
    crossed: dict[Direction, int]


class ZoneCounts(msgspec.Struct, frozen=True):
    points: list[Point]
    entered: int
    exited: int
    occupancy: int
    ids: list[int]  # of the things that are in it


class Counts(msgspec.Struct, frozen=True):
    """Totals since the run began."""

    events: int  # the number of the newest
    appeared: int
    left: int
    lines: dict[str, LineCounts]
    zones: dict[str, ZoneCounts]
    blind: bool = False  # the detector is not answering, so things may be there unseen


class Runs(msgspec.Struct, frozen=True):
    """A label image as runs of one id, row by row. No run crosses the end of a row."""

    shape: tuple[int, int]
    ids: Ids
    lengths: Ids

    def decode(self) -> LabelMap:
        return np.repeat(self.ids, self.lengths).reshape(self.shape)


class ResultFields(msgspec.Struct):
    """What a result and its published message hold in the same form, in the order written."""

    source: str
    epoch: int
    index: int
    name: str | None
    media_time: float
    wall_time: float
    monotonic_time: float
    latency_ms: float  # from the decoder's output to the sink
    scene_start: bool  # no id continues from the previous result
    extras: dict[str, Any] = {}  # what other nodes have added
    header: Header | None = None
    events: list[Event] = []  # these two are there when watching
    counts: Counts | None = None
    run: str = ""  # no other run has this name; ids, indexes and event numbers count within it


class Result(ResultFields, dict=True, kw_only=True):
    """One frame's segmentation. Nothing in it is shared with the pipeline."""

    regions: dict[int, Region]
    runs: Runs
    objects: dict[int, ObjectStatus] = {}  # when following objects
    ground: Runs | None = None  # from a free_space node: 0 is blocked, 1 free and 2 unknown
    scan: Scan | None = None  # these two need a calibration as well
    grid: Grid | None = None

    @cached_property
    def labels(self) -> LabelMap:
        """Each pixel's id: uint16, (rows, columns)."""
        return self.runs.decode()

    @property
    def age_ms(self) -> float:
        """Since the frame left the decoder, as of now."""
        return (time.monotonic() - self.monotonic_time) * 1000

    @property
    def stale(self) -> bool:
        """Too old to act on. A frame from the future means that two clocks disagree."""
        return abs(self.age_ms) > STALE_MS

    def to_supervision(self) -> Any:
        """A `supervision.Detections` with a box, a mask and a `tracker_id` per region.

        A detected object has its detection's score as `confidence`, and its label as `class_name`.
        """
        require("supervision", "to_supervision")
        import supervision

        if not self.regions:
            return supervision.Detections.empty()
        ids = np.array(list(self.regions))
        boxes = np.array([region.box for region in self.regions.values()], np.float32)
        boxes[:, 2:] += boxes[:, :2]
        statuses = [self.objects.get(n) or ObjectStatus(n, "tracked", 1.0) for n in self.regions]
        confidences = [s.confidence if s.score is None else s.score for s in statuses]
        names = [status.label or "" for status in statuses]
        return supervision.Detections(
            xyxy=boxes,
            mask=self.labels == ids.astype(np.uint16)[:, None, None],
            confidence=np.array(confidences, np.float32),
            class_id=np.array([status.class_id or 0 for status in statuses]),
            tracker_id=ids,
            data={"class_name": np.array(names)} if self.objects else {},
        )

    def record(self) -> dict[str, object]:
        """Everything but the labels, the ground and the grid, as it is written to JSON lines."""
        fields = msgspec.structs.asdict(self)
        height, width = fields.pop("runs").shape
        del fields["ground"], fields["grid"]
        fields["scan"] = self.scan and self.scan.record()
        tables = {key: list(fields.pop(key).values()) for key in ("regions", "objects")}
        return {**fields, "width": width, "height": height, **tables}
