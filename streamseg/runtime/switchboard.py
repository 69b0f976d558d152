"""How the caller's process talks to running nodes: commands, and looking in on their messages."""

import itertools
import queue
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any

import msgspec

from streamseg.base.errors import StreamsegError, unknown
from streamseg.runtime.graph import Graph
from streamseg.runtime.health import Health
from streamseg.runtime.links import Links, Reply, Request, Watch
from streamseg.runtime.messages import Message
from streamseg.runtime.node import Node

ANSWER_SECONDS = 10.0
_WATCH_SECONDS = 1.5


class Switchboard:
    """`ask` and `watch` may be called from any thread."""

    def __init__(self, graph: Graph, health: Health) -> None:
        self.graph, self.health = graph, health
        self.wake: Callable[[], None] = lambda: None
        self._outgoing: queue.SimpleQueue[Request | Watch] = queue.SimpleQueue()
        self._tickets = itertools.count()
        self._unanswered: dict[int, tuple[Future[Any], str, float]] = {}
        self._lock = threading.Lock()
        self._out_of_reach: dict[str, str] = {}  # by node, why
        self.changes: dict[str, object] = {}  # the settings that were adjusted, as "node.key"

    def ask(
        self, node: str, command: dict[str, Any], begin_within: float = ANSWER_SECONDS
    ) -> Future[Any]:
        """The node's answer, or the StreamsegError with which it refused."""
        if node not in self.graph.vertices:
            raise unknown("node", node, self.graph.vertices)
        try:
            packed = msgspec.msgpack.encode(command)
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise StreamsegError(f"bad value in the command: {error}") from None
        ticket, answer = next(self._tickets), Future[Any]()
        answer.set_running_or_notify_cancel()
        if (key := command.get("command")) in self.graph.vertices[node].node.adjustable:
            change = {f"{node}.{key}": command.get("value")}
            answer.add_done_callback(lambda done: done.exception() or self.changes.update(change))
        with self._lock:
            if node in self._out_of_reach:
                raise StreamsegError(self._out_of_reach[node])
            self._unanswered[ticket] = answer, node, time.monotonic() + ANSWER_SECONDS
        self._outgoing.put(Request(node, ticket, packed, time.monotonic() + begin_within))
        self.wake()
        return answer

    def watch(self, node: str, kinds: Iterable[type[Message]]) -> None:
        """For the next second or so, services get a sample of these messages of the node's."""
        if node in self._out_of_reach:
            return
        offered = self.graph.vertices[node].offers
        self._outgoing.put(Watch(node, [offered.index(kind) for kind in kinds], _WATCH_SECONDS))
        self.wake()

    def nodes_taking(self, command: str, source: str = "") -> list[str]:
        vertices = self.graph.nodes_of(source) if source else self.graph
        return [v.name for v in vertices if command in (*v.node.commands, *v.node.adjustable)]

    def send(self, links: Links) -> None:
        while not self._outgoing.empty():
            links.broadcast(self._outgoing.get())
        for ticket, (_, node, deadline) in self._unanswered.copy().items():
            if deadline < time.monotonic():
                self.accept(Reply(ticket, None, f"{node} did not answer"))

    def accept(self, reply: Reply) -> None:
        if waiting := self._unanswered.pop(reply.ticket, None):
            if reply.error is not None:
                waiting[0].set_exception(StreamsegError(reply.error))
            else:
                waiting[0].set_result(reply.answer)

    def disconnect(self, nodes: Iterable[str], reason: str) -> None:
        """These nodes will never answer: refuse what waits for them, and all that comes later."""
        with self._lock:
            self._out_of_reach |= dict.fromkeys(nodes, reason)
        for ticket, (_, node, _) in self._unanswered.copy().items():
            if node in self._out_of_reach:
                self.accept(Reply(ticket, None, reason))


class Service(Node):
    """A node beside the graph, in the caller's process, such as the viewer.

    It has no ports and takes no credit, so it cannot hold the graph up.
    """

    is_service = True
    commands_unseen = True  # it may send commands about frames that it has not watched
    switchboard: Switchboard  # set before `open`

    def observe(self, sender: str, message: Message) -> None:
        """A message that was asked for with `switchboard.watch`."""
