"""Carries parcels between nodes: by hand within a process, over ZeroMQ between processes."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import msgspec
import zmq

from streamseg.runtime import wire
from streamseg.runtime.graph import CALLER, Graph, Vertex
from streamseg.runtime.messages import Message
from streamseg.runtime.node import SourceState, no_room_in


class Data(msgspec.Struct, tag=True, array_like=True):
    """A message follows."""

    to: str
    port: int


class End(msgspec.Struct, tag=True, array_like=True):
    """The epoch ends after this many frames."""

    to: str
    port: int
    epoch: int
    frames: int


class Offer(msgspec.Struct, tag=True, array_like=True):
    """From the source to each node of a lagging branch: this is the branch's next frame."""

    to: str
    epoch: int
    sequence: int


class Credit(msgspec.Struct, tag=True, array_like=True):
    """A sink has finished `count` more frames, and with them the epoch's first `through`."""

    to: str
    sink: str
    epoch: int
    through: int
    count: int
    ended: bool = False


class Notice(msgspec.Struct, tag=True, array_like=True):
    """What a live source is doing, for its sinks."""

    to: str
    state: SourceState


class Request(msgspec.Struct, tag=True, array_like=True):
    """A command from the caller's process."""

    to: str
    ticket: int
    command: bytes  # a MessagePack map, packed by whoever asks so that a bad one fails there
    deadline: float  # on the monotonic clock; whoever asked does not expect it done any later


class Reply(msgspec.Struct, tag=True, array_like=True):
    ticket: int
    answer: Any
    error: str | None


class Watch(msgspec.Struct, tag=True, array_like=True):
    """For so many seconds, copy some of these offered messages to the caller's process."""

    to: str
    offers: list[int]
    seconds: float


class Copy(msgspec.Struct, tag=True, array_like=True):
    """A watched message follows."""

    sender: str
    offer: int


Parcel = Data | End | Offer | Credit | Notice | Request | Reply | Watch | Copy
_Deliver = Callable[[Parcel, Message | None], None]
COPIES_A_SECOND = 15
NO_FRAME = -1  # offered to learn when a node is free: its credit comes back at once
_MORE, _EVENTS, _READABLE = int(zmq.SNDMORE), int(zmq.EVENTS), int(zmq.POLLIN)  # enums are slow
_parcels = msgspec.msgpack.Decoder(Parcel)


class Links:
    """One process's ends of all links: a PULL socket, and a PUSH socket per process it feeds.

    No socket has a high-water mark. Credit bounds the queues, so a send never blocks or drops.
    """

    def __init__(self, graph: Graph, host: str, directory: Path | None, deliver: _Deliver) -> None:
        self._graph, self._host, self._directory, self._deliver = graph, host, directory, deliver
        self._held: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
        self._outboxes: dict[str, zmq.Socket] = {}
        self._watched_until: dict[tuple[str, type[Message]], float] = {}
        self._last_tick: dict[tuple[str, type[Message]], int] = {}
        self.inbox: zmq.Socket | None = None
        if directory:
            self._zmq = zmq.Context()
            self._zmq.sndhwm = self._zmq.rcvhwm = self._zmq.linger = 0
            self._zmq.reconnect_ivl = 20
            self._zmq.sndbuf = 4 << 20
            self.inbox = self._zmq.socket(zmq.PULL)
            try:
                self.inbox.bind(self._address(host))
            except zmq.ZMQError as error:
                self.close()
                raise no_room_in(directory.parent, zmq.strerror(error.errno or 0)) from None

    def emit(self, sender: Vertex, messages: Iterable[Message]) -> None:
        for message in messages:
            routes: list[tuple[str, Parcel, Message]] = []
            for name, port in sender.receivers.get(type(message), ()):
                receiver = self._graph.vertices[name]
                if receiver.branch and receiver.branch not in message.stamp.taken_by:
                    continue
                needed = (
                    message if port in receiver.late_senders else receiver.node.abridge(message)
                )
                # A lagging worker's frames are offered to it by their sequence.
                turn = message.stamp.sequence if receiver.branch else message.turn
                routes.append((receiver.host_for(turn), Data(name, port), needed))
            if self._watched_until and self._is_sampled(sender, message):
                copy = Copy(sender.name, sender.offers.index(type(message)))
                routes.append((CALLER, copy, message))
            bodies: dict[int, list[Any]] = {}
            for host, parcel, content in routes:
                if host == self._host:
                    self._deliver(parcel, content)
                    continue
                if id(content) not in bodies:
                    bodies[id(content)] = wire.encode(content)
                self._held[host].append((msgspec.msgpack.encode(parcel), *bodies[id(content)]))

    def watch(self, wish: Watch) -> None:
        for offer in wish.offers:
            kind = self._graph.vertices[wish.to].offers[offer]
            self._watched_until[wish.to, kind] = time.monotonic() + wish.seconds

    def is_watched(self, name: str, kind: type[Message]) -> bool:
        return time.monotonic() < self._watched_until.get((name, kind), 0.0)

    def _is_sampled(self, sender: Vertex, message: Message) -> bool:
        """Decided by the stamp alone, so that every node picks the same frames."""
        if sender.branch:  # which has picked its own
            return self.is_watched(sender.name, type(message))
        key = sender.name, type(message)
        tick = int(message.stamp.monotonic_time * COPIES_A_SECOND)
        previous, self._last_tick[key] = self._last_tick.get(key), tick
        return tick != previous and self.is_watched(*key)

    def end(self, sender: Vertex, epoch: int, frames: int) -> None:
        for receivers in sender.receivers.values():
            for name, port in receivers:
                if not self._graph.vertices[name].branch:  # a lagging node holds nothing back
                    self.signal(End(name, port, epoch, frames))

    def signal(self, parcel: End | Offer | Credit | Notice) -> None:
        """Of several workers the first gets it: they hold nothing back, so one can answer."""
        self.send(self._graph.vertices[parcel.to].hosts[0], parcel)

    def broadcast(self, parcel: Request | Watch) -> None:
        for host in self._graph.vertices[parcel.to].hosts:
            self.send(host, parcel)

    def send(self, host: str, parcel: Parcel) -> None:
        if host == self._host:
            self._deliver(parcel, None)
        else:
            self._held[host].append((msgspec.msgpack.encode(parcel),))

    def flush(self) -> None:
        """Parcels for other processes leave only now."""
        held, self._held = self._held, defaultdict(list)
        for host, messages in held.items():
            outbox = self._outbox(host)
            for *parts, last in messages:
                for part in parts:
                    outbox.send(part, _MORE, copy=False)
                outbox.send(last, copy=False)

    def receive(self) -> None:
        """Deliver all the parcels that are waiting."""
        while self.inbox and self.inbox.get(_EVENTS) == _READABLE:
            parts = [self.inbox.recv(copy=False)]
            while parts[-1].more:
                parts.append(self.inbox.recv(copy=False))
            self._unpack([part.buffer for part in parts])

    def _unpack(self, parts: list[memoryview]) -> None:
        parcel, message = _parcels.decode(parts[0]), None
        vertices = self._graph.vertices
        if isinstance(parcel, Data):
            message = wire.decode(parts[1:], vertices[parcel.to].ports[parcel.port])
        elif isinstance(parcel, Copy):
            message = wire.decode(parts[1:], vertices[parcel.sender].offers[parcel.offer])
        self._deliver(parcel, message)

    def close(self) -> None:
        if self.inbox:
            self._zmq.destroy()

    def _outbox(self, host: str) -> zmq.Socket:
        if host not in self._outboxes:
            self._outboxes[host] = self._zmq.socket(zmq.PUSH)
            self._outboxes[host].connect(self._address(host))
        return self._outboxes[host]

    def _address(self, host: str) -> str:
        # Numbers, not names: a socket's path is limited to 107 bytes.
        return f"ipc://{self._directory}/{sorted({CALLER, *self._graph.hosts}).index(host)}"
