"""What the supervisor and its processes tell each other, over a socket pair.

Unlike a ZeroMQ link, a socket pair tells either side at once when the other has died.
"""

import contextlib
from multiprocessing.connection import Connection

import msgspec

from streamseg.runtime.node import Report, SourceState


class Order(msgspec.Struct, tag=True):
    pass


class Admit(Order):
    """Every node of this source is ready. Frames that were under way are given up."""

    source: str
    run: str
    branch: str = ""  # if given, this is about that lagging branch only


class Drain(Order):
    """Admit no more, and finish the frames under way."""


class Stop(Order):
    """Close the nodes and exit."""


class Event(msgspec.Struct, tag=True):
    pass


class Started(Event):
    pid: int


class Ready(Event):
    pass


class Closing(Event):
    """It is no longer at work on a frame, and is closing its nodes."""


class Work(msgspec.Struct):
    """What a node did since its previous report."""

    frames: int = 0
    seconds: float = 0.0  # of CPU
    latencies_ms: list[float] = []  # sinks only
    newest: float = 0.0  # sinks only: the monotonic time of the last frame's stamp


class Account(msgspec.Struct):
    """A source's frames since the run began."""

    state: SourceState = "connecting"
    expected: int | None = None
    decoded: int = 0
    admitted: int = 0
    done: int = 0
    under_way: int = 0
    damaged: int = 0  # missing or unsound, so skipped; `decoded` includes them

    @property
    def dropped(self) -> int:
        """Passed over for a newer frame."""
        return max(0, self.decoded - self.admitted - self.damaged)

    @property
    def lost(self) -> int:
        """Under way when a node failed."""
        return max(0, self.admitted - self.done - self.under_way)


class Heartbeat(Event):
    work: dict[str, Work]
    accounts: dict[str, Account]
    reports: dict[str, Report] = {}


class Finished(Event):
    """All of a source's frames are through; `error` says why it ended early."""

    source: str
    error: str | None


class Failed(Event):
    node: str
    cause: str
    lasting: bool  # a restart would not help


class Logged(Event):
    level: int
    text: str


class Exited(Event):
    """Sent by the launcher for a process that it has reaped."""

    code: int


_decoder = msgspec.msgpack.Decoder(
    (Admit | Drain | Stop)
    | (Started | Ready | Closing | Heartbeat | Finished | Failed | Logged | Exited)
)


def send(connection: Connection, message: Order | Event) -> None:
    """A dead peer is no error here: its end of file is noticed on reading."""
    with contextlib.suppress(OSError):
        connection.send_bytes(msgspec.msgpack.encode(message))


def receive(connection: Connection) -> Order | Event | None:
    """The next message, or None if the other side is gone."""
    try:
        return _decoder.decode(connection.recv_bytes())
    except (EOFError, OSError, msgspec.DecodeError):
        return None
