"""Feeds one node: restores order, joins its inputs, and follows the epochs."""

from collections import deque
from collections.abc import Iterable

from streamseg.base.errors import StreamsegError
from streamseg.runtime.control import Work
from streamseg.runtime.graph import Vertex
from streamseg.runtime.late_inbox import LateInbox
from streamseg.runtime.links import NO_FRAME, Credit, Data, End, Links, Notice, Offer, Parcel
from streamseg.runtime.messages import Message


class NodeRunner:
    def __init__(self, vertex: Vertex, links: Links) -> None:
        self.vertex, self._links = vertex, links
        self.work = Work()
        # One of several workers, or a lagging node, sees only some of the frames.
        self._shared = len(vertex.hosts) > 1 or bool(vertex.branch)
        self._notice: Notice | None = None
        self._waiting: dict[int, dict[int, Message]]
        self._begin(-1)

    def accept(self, parcel: Parcel, message: Message | None) -> None:
        if isinstance(parcel, Notice):
            self._notice = parcel
        elif isinstance(parcel, End) and self._is_current(parcel.epoch):
            self._ends[parcel.port] = parcel.frames
        elif isinstance(parcel, Offer) and self._is_current(parcel.epoch):
            if parcel.sequence == NO_FRAME:
                self._links.signal(Credit(self.vertex.source, parcel.to, parcel.epoch, 0, 0))
            else:
                self._offered.append(parcel.sequence)
        elif isinstance(parcel, Data) and message and self._is_current(message.stamp.epoch):
            if parcel.port in self.vertex.late_senders:
                self._late.put(parcel.port, message)
            else:
                self._waiting.setdefault(message.span.start, {})[parcel.port] = message

    def step(self) -> bool:
        """Do one piece of work, if there is any. Returns whether there may be more."""
        node, ports = self.vertex.node, len(self.vertex.node.inputs)
        if self._notice:
            node.notice(self._notice.state)
            self._notice = None
        if not self._late.is_complete:
            return False
        for start in self._candidates():
            if len(self._waiting.get(start, ())) == ports:
                joined = self._waiting.pop(start)
                if self.vertex.branch:
                    self._offered.popleft()
                    # Drop the parts of frames that were given up at a restart.
                    self._waiting = {n: m for n, m in self._waiting.items() if n > start}
                self._process([joined[port] for port in range(ports)])
                return bool(self._waiting or self._ends)
        if len(self._ends) == ports and (self._shared or self._ends[0] == self._next):
            self._finish(self._ends[0])
            return True
        return False

    @property
    def is_backed_up(self) -> bool:
        """For a sink: whether all has arrived that the source can admit before it goes on."""
        ports = len(self.vertex.node.inputs)
        whole = sum(len(each) == ports for each in self._waiting.values())
        if len(self._ends) == ports:
            return self._next + whole >= self._ends[0]
        return whole >= self._credit

    def _candidates(self) -> Iterable[int]:
        """The frames that it may take next."""
        if self.vertex.branch:
            return [self._offered[0]] if self._offered else []
        return self._waiting if self._shared else (self._next,)

    def _is_current(self, epoch: int) -> bool:
        """A source starts an epoch only when the last is through or given up, so none overlap."""
        if epoch > self._epoch:
            self._begin(epoch)
        return epoch == self._epoch

    def _begin(self, epoch: int) -> None:
        self._epoch, self._next, self._is_reset = epoch, 0, False
        self._waiting, self._credit = {}, 0
        self._ends: dict[int, int] = {}
        self._accounted = dict.fromkeys(self.vertex.node.outputs, 0)
        self._offered = deque[int](maxlen=None if self.vertex.is_awaited else 1)
        self._late = LateInbox(self.vertex.late_senders)

    def _take_late(self) -> None:
        """Only just before the next frame: commands then come first, whenever the answer came."""
        for answer in self._late.take(before=self._next):
            self.vertex.node.take_late(answer)

    def _process(self, messages: list[Message]) -> None:
        node, span, stamp = self.vertex.node, messages[0].span, messages[0].stamp
        if not self._is_reset:
            node.reset()
            self._is_reset = True
        self._take_late()
        self._next, self._credit = span.stop, stamp.credit
        wanted = [kind for kind in node.on_request if node.context.is_wanted(kind, stamp)]
        self._emit(node.process(*messages) or (), node.frames_held(node.context.live), wanted)
        self._late.expect(stamp)
        self.work.frames += len(span)
        if self.vertex.is_sink and not self.vertex.branch:
            self.work.latencies_ms.append(stamp.age_ms())
            self.work.newest = stamp.monotonic_time
        if self.vertex.is_sink:
            self._return_credit(len(span), ended=False)

    def _finish(self, frames: int) -> None:
        self._ends.clear()
        if self._is_reset and not self._shared:
            self._take_late()
            self._emit(self.vertex.node.flush(), may_hold=0)
        self._links.end(self.vertex, self._epoch, frames)
        if self.vertex.is_sink:
            self._return_credit(0, ended=True)

    def _emit(
        self, messages: Iterable[Message], may_hold: int, wanted: Iterable[type[Message]] = ()
    ) -> None:
        """A frame that a node swallows would stall the graph for ever, so it is an error."""
        owed = set(wanted)
        for message in messages:
            if owed and message.span.stop == self._next:
                owed.discard(type(message))
            if type(message) in self._accounted:
                self._accounted[type(message)] = message.span.stop
            elif type(message) not in self.vertex.node.on_request:
                raise StreamsegError(f"{type(message).__name__} is not among its outputs")
            self._links.emit(self.vertex, (message,))
        for kind, accounted in self._accounted.items():
            if self._next - accounted > may_hold:
                raise StreamsegError(f"it must emit {kind.__name__} for every frame")
        if owed:
            raise StreamsegError(f"it must emit {owed.pop().__name__} whenever that is wanted")

    def _return_credit(self, count: int, ended: bool) -> None:
        source, sink = self.vertex.source, self.vertex.name
        self._links.signal(Credit(source, sink, self._epoch, self._next, count, ended))
