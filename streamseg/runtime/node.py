"""The base classes of nodes. A node takes messages and returns messages; it sees no socket."""

import enum
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import msgspec
import numpy as np

from streamseg.base.damage import DamageLog
from streamseg.base.errors import StreamsegError
from streamseg.base.metres import Intrinsics
from streamseg.base.results import Counts, Event, Header, Stamp
from streamseg.runtime.messages import Message

SourceState = Literal["connecting", "streaming", "lost", "ended"]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]  # of a frame's side


class NodeSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The base of a node's settings: typed fields with defaults."""


class Delivery(msgspec.Struct, frozen=True):
    """How an output to a broker fares."""

    connected: bool
    sent: int  # events that the broker has confirmed
    waiting: int
    unsent: int  # events that were given up


class Report(msgspec.Struct, frozen=True):
    """A node's totals for the summary and the metrics."""

    counts: Counts | None = None
    mqtt: Delivery | None = None
    events: list[Event] = []  # the last few


@dataclass(frozen=True)
class Context:
    """What a node may know of the run that it is in."""

    name: str
    source: str  # the name of the source that its frames come from
    live: bool  # its source drops frames rather than wait
    restarted: bool  # an earlier process of this node died in this run
    only_source: bool  # the graph has one source
    wake: Callable[[], None]  # for a source's own thread: ask for a call to `grab`
    is_watched: Callable[[type[Message]], bool]  # a viewer wants this type of message
    directory: Path | None
    damage: DamageLog = field(default_factory=DamageLog)  # for a source: the frames that it skips
    is_commanded: bool = True  # a control socket or a Python caller may send commands
    wishes: Mapping[str, Any] = field(default_factory=dict)  # of all its source's nodes
    # Whether a lagging node takes this frame's message of a type. If so, it must be emitted.
    is_wanted: Callable[[type[Message], Stamp], bool] = field(default=lambda kind, stamp: False)
    # Whether a lagging node takes this frame, so that a late input of a type is to come about it.
    is_coming: Callable[[type[Message], Stamp], bool] = field(default=lambda kind, stamp: False)

    def durable_counters(self, name: str, size: int, dtype: type = np.int64) -> np.ndarray:
        """`size` values, zero at first, that outlive a restart of this node."""
        counters: np.ndarray = np.zeros(size, dtype)
        if self.directory is None:
            return counters
        path = self.directory / f"{self.name}:{name}"  # no node has a colon in its name
        try:
            with path.open("ab") as file:  # not sparse: on a full disk, filling a hole is SIGBUS
                file.write(bytes(counters.nbytes - file.tell()))
        except OSError as error:
            raise no_room_in(self.directory.parent, error.strerror) from None
        return np.asarray(np.memmap(path, counters.dtype, "r+"))


def no_room_in(folder: object, reason: str | None) -> StreamsegError:
    return StreamsegError(f"cannot write temporary files in {folder}: {reason}; set TMPDIR")


class Node:
    """One step of a graph.

    `process` gets one message of each type in `inputs`, all about the same frame or clip, in
    order. Every frame must be accounted for on every output: a node cannot drop frames.
    """

    Settings: type[NodeSettings] = NodeSettings
    inputs: Sequence[type[Message]] = ()
    optional_inputs: Sequence[type[Message]] = ()  # the last of `inputs`; left out if not offered
    outputs: Sequence[type[Message]] = ()
    on_request: Sequence[type[Message]] = ()  # emitted if `context.is_watched` or `is_wanted`
    late_inputs: Sequence[type[Message]] = ()  # optional, from lagging nodes; see `take_late`
    late_sources: frozenset[type[Message]] = frozenset()  # those that the graph has connected
    lagging = False  # these two are the defaults of its placement
    interval: float | None = None
    commands: ClassVar[Mapping[str, type[msgspec.Struct]]] = {}  # by name; see `command`
    adjustable: Sequence[str] = ()  # settings that a command of the same name changes; see `adjust`
    prints: Sequence[str] = ()  # the formats that it writes to standard output; a graph has one
    stateless = False  # so it may have several workers
    is_service = False  # see `Service`
    role: Literal["regions", "objects"] = "regions"  # what the ids of its Segmentation stand for
    context: Context  # set before `open`
    process: Callable[..., Iterable[Message] | None]

    def __init__(self, settings: Any) -> None:
        """Runs wherever the graph is validated, so it must be cheap and touch nothing."""
        self.settings = settings

    def frames_held(self, live: bool) -> int:
        """The most frames that it keeps back while it waits for more."""
        return 0

    def wishes(self) -> Mapping[str, Any]:
        """What it needs of nodes upstream, which find that in `context.wishes`."""
        return {}

    def files_read(self) -> Iterable[Path]:
        """No node may write to these files or folders."""
        return ()

    def files_written(self) -> Iterable[Path]:
        return ()

    def check(self, facts: dict[str, int]) -> None:
        """Raise StreamsegError if the run cannot work. `facts` are passed on downstream."""

    def claim(self) -> AbstractContextManager[object]:
        """Keep other runs from its outputs. Held by the supervisor, so it outlasts restarts."""
        return nullcontext()

    def abridge(self, message: Message) -> Message:
        """What it needs of an input, as the same type. Runs in the sender's process, unopened."""
        return message

    def open(self) -> None:
        """Acquire resources, in the node's own process."""

    def reset(self) -> None:
        """Forget all earlier frames. Called before the first frame of every epoch."""

    def take_late(self, message: Any) -> None:
        """Take a lagging node's answer about an earlier frame of this epoch, between two frames."""
        raise NotImplementedError

    def flush(self) -> Iterable[Message]:
        """The epoch has ended: emit what is still held."""
        return ()

    def command(self, command: Any) -> dict[str, object]:
        """Carry out one of `commands`, between two frames. Raise StreamsegError to refuse it."""
        raise NotImplementedError

    def adjust(self, settings: Any) -> None:
        """Go on with these settings, from the next frame. Raise StreamsegError to refuse them."""
        self.settings = settings

    def notice(self, state: SourceState) -> None:
        """For sinks of a live source: what the source is doing, a few times a second."""

    def report(self) -> Report | None:
        """Asked for a few times a second, and once more after `close`."""
        return None

    def close(self) -> None:
        """Release resources and complete outputs. Called after failures too."""


class Capture(msgspec.Struct, frozen=True):
    """A frame that a source has decoded."""

    number: int  # how many frames this source object read before it, damaged or not
    media_time: float
    wall_time: float
    monotonic_time: float
    content: Any
    name: str | None = None
    header: Header | None = None
    intrinsics: Intrinsics | None = None


class Gap(enum.Enum):
    """Why a source has no frame."""

    NOT_YET = enum.auto()
    BREAK = enum.auto()  # the next frame will not continue the previous one
    END = enum.auto()


class Source(Node):
    """A node without inputs. `process(stamp, capture)` turns each admitted frame into messages."""

    live = False
    is_blank = False  # it has yet to be told what to read
    max_frames: int | None = None
    frame_bytes = 0  # of the latest frame; large frames get less credit
    process: Callable[[Stamp, Capture], Iterable[Message]]

    def grab(self) -> Capture | Gap:
        """The next frame; of a live source, the newest. Called only when there is credit."""
        raise NotImplementedError

    def progress(self) -> tuple[SourceState, int, int | None]:
        """The state, the frames read so far, admitted or not, and how many there will be.

        Called a few times a second. Raise if a thread of the source's own has hung.
        """
        return "streaming", 0, None
