"""What nodes send each other. A message is never changed once it has been emitted."""

from typing import Any

import msgspec

from streamseg.arrays import Image
from streamseg.base.metres import Grid, Intrinsics, Scan
from streamseg.base.results import Counts, Event, ObjectStatus, Region, Result, Runs, Stamp
from streamseg.runtime.json_values import as_json_value

_FROM_STAMP = set(Stamp.__struct_fields__) & set(Result.__struct_fields__)


class Message(msgspec.Struct, frozen=True):
    """The base of messages about one frame. Array fields use the types in `streamseg.arrays`."""

    stamp: Stamp

    @property
    def span(self) -> range:
        """The sequence numbers of the frames that this message accounts for."""
        return range(self.stamp.sequence, self.stamp.sequence + 1)

    @property
    def turn(self) -> int:
        """Workers take turns by it."""
        return self.stamp.sequence if self.stamp.turn is None else self.stamp.turn


class ClipMessage(Message, frozen=True):
    """The base of messages about a clip. The stamp is that of the clip's last frame."""

    number: int  # clips are counted for the turns of workers
    new_frames: int  # those that no earlier clip had

    @property
    def span(self) -> range:
        return range(self.stamp.sequence + 1 - self.new_frames, self.stamp.sequence + 1)

    @property
    def turn(self) -> int:
        return self.number


class Picture(Message, frozen=True):
    """The frame as a player shows it, BGR."""

    image: Image
    ignored: Runs | None = None  # id 1 where the source's ignore mask is set
    intrinsics: Intrinsics | None = None  # from CameraInfo, before any rotation


class Frame(Message, frozen=True):
    """The frame at the reduced size, BGR."""

    image: Image


class Segmentation(Message, frozen=True):
    """A frame's full-size labels and its table of regions."""

    runs: Runs
    regions: list[Region]
    scene_start: bool
    objects: list[ObjectStatus] = []
    extras: dict[str, Any] = {}  # anything that JSON can hold; it reaches every output
    events: list[Event] = []
    counts: Counts | None = None
    earlier_events: list[Event] = []  # in an epoch's first frame: a restart may have lost them
    is_blind: bool = False  # see `Counts.blind`
    ground: Runs | None = None  # each pixel as BLOCKED, FREE or UNKNOWN
    scan: Scan | None = None
    grid: Grid | None = None

    def __post_init__(self) -> None:
        if self.extras:
            plain = {str(k): as_json_value(v, f"the extra {k!r}") for k, v in self.extras.items()}
            msgspec.structs.force_setattr(self, "extras", plain)

    def with_extras(self, **extras: Any) -> "Segmentation":
        fields: dict[str, Any] = msgspec.structs.asdict(self)
        fields["extras"] = self.extras | extras
        return type(self)(**fields)

    def result(self) -> Result:
        return Result(
            **{name: getattr(self.stamp, name) for name in _FROM_STAMP},
            latency_ms=round(self.stamp.age_ms(), 2),
            scene_start=self.scene_start,
            regions={region.id: region for region in self.regions},
            runs=self.runs,
            objects={status.id: status for status in self.objects},
            extras=self.extras,
            events=list(self.events),
            counts=self.counts,
            ground=self.ground,
            scan=self.scan,
            grid=self.grid,
        )
