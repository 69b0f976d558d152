"""Drives one source: admits a frame when the graph has credit for it, and counts every frame."""

from collections.abc import Callable

from streamseg.base.errors import StreamsegError
from streamseg.base.results import Stamp
from streamseg.runtime.control import Account, Admit, Event, Finished, Work
from streamseg.runtime.graph import Graph, Vertex
from streamseg.runtime.links import Credit, Links, Notice, Parcel
from streamseg.runtime.messages import Message
from streamseg.runtime.node import Capture, Gap
from streamseg.runtime.offers import Offers

# Credit beyond what the nodes hold back. Files get enough to keep every core busy; live
# sources get little, since a frame that queues grows old.
_LIVE_SLACK = 2
_FILE_SLACK = 12
_FILE_SLACK_BYTES = 80 << 20
_CLIP_SLACK_BYTES = 8 << 20  # for two clips more: small frames move through in bursts

_NEXT_EPOCH, _DECODED, _DAMAGED, _ADMITTED, _DONE = range(5)  # then one _DONE per further sink


class Admission:
    def __init__(
        self, graph: Graph, vertex: Vertex, links: Links, report: Callable[[Event], None]
    ) -> None:
        self.vertex, self._links, self._report = vertex, links, report
        self.work = Work()
        self._source = graph.sources[vertex.name]
        self._sinks = [sink.name for sink in graph.sinks(vertex.name)]
        self._held = graph.frames_held(vertex.name)
        self._counts = self._source.context.durable_counters("frames", _DONE + len(self._sinks))
        self._decoded_before = int(self._counts[_DECODED])
        self._damaged_before = int(self._counts[_DAMAGED])
        self._epoch: int | None = None  # None until the graph is ready, and once finished
        self._sequence = 0
        self._through = dict.fromkeys(self._sinks, 0)
        self._ending: set[str] | None = None  # the sinks that have yet to confirm the epoch's end
        self._draining = self._finished = False
        self._error: str | None = None
        self._graph = graph
        self._lagging: dict[str, Offers] = {}  # the branches that are ready
        for branch in graph.awaited_branches(vertex.name):
            self.open_branch(branch)

    def admit(self, order: Admit) -> None:
        self._run = order.run
        if order.branch:
            self.open_branch(order.branch)
        else:
            self.begin_epoch()

    def open_branch(self, branch: str) -> None:
        """All its nodes are ready. A frame that it had is given up."""
        self._lagging[branch] = Offers(self._graph, branch, self._links)

    def begin_epoch(self) -> None:
        self._sequence, self._ending = 0, None
        self._through = dict.fromkeys(self._sinks, 0)
        for branch in self._lagging:
            self.open_branch(branch)
        if self._draining:
            self._finish()
        else:
            self._epoch = int(self._counts[_NEXT_EPOCH])
            self._counts[_NEXT_EPOCH] += 1

    def drain(self) -> None:
        self._draining = True
        if self._epoch is None:
            self._finish()

    def accept(self, parcel: Parcel, message: Message | None) -> None:
        assert isinstance(parcel, Credit)
        if branch := self._graph.vertices[parcel.sink].branch:
            if parcel.epoch == self._epoch and branch in self._lagging:
                self._lagging[branch].accept(parcel)
            return
        self._counts[_DONE + self._sinks.index(parcel.sink)] += parcel.count
        if parcel.epoch == self._epoch:
            self._through[parcel.sink] = parcel.through
            if parcel.ended and self._ending:
                self._ending.discard(parcel.sink)

    def step(self) -> bool:
        """Do one piece of work, if there is any."""
        if self._epoch is None or self._ending:
            return False
        if self._ending is not None:
            if self._awaited():
                return False
            self.begin_epoch()
        elif self._draining:
            self._end_epoch(self._epoch)
        elif self._sequence - min([*self._through.values(), *self._awaited()]) >= self._credit():
            return False
        elif self._counts[_ADMITTED] == self._source.max_frames:
            self._draining = True  # only with credit, so a paused sink finds the graph at rest
        else:
            return self._admit(self._epoch)
        return True

    def account(self) -> Account:
        """Also the moment to look after a live source and to tell the sinks how it is."""
        source = self._source
        state, seen, expected = source.progress()
        if not (self._draining or self._counts[_ADMITTED] == source.max_frames):
            self._count(seen)
        state = "ended" if self._finished else state
        if source.live and not self._finished:
            for sink in self._sinks:
                self._links.signal(Notice(sink, state))
        decoded, damaged, admitted, *done = self._counts[_DECODED:].tolist()
        expected = min((n for n in (expected, source.max_frames) if n), default=None)
        return Account(state, expected, decoded, admitted, min(done), self._under_way(), damaged)

    def _count(self, seen: int) -> None:
        self._counts[_DECODED] = max(self._counts[_DECODED], self._decoded_before + seen)
        self._counts[_DAMAGED] = self._damaged_before + self._source.context.damage.frames

    def _admit(self, epoch: int) -> bool:
        try:
            capture = self._source.grab()
        except StreamsegError as error:  # the frames before the fault still count
            capture, self._error = Gap.END, str(error)
        if isinstance(capture, Capture):
            index = self._decoded_before + capture.number
            times = capture.media_time, capture.wall_time, capture.monotonic_time
            stamp = Stamp(
                self.vertex.name,
                epoch,
                index,
                self._sequence,
                *times,
                name=capture.name,
                header=capture.header,
                taken_by=self._offer(epoch, capture.media_time),
                credit=self._credit(),
                run=self._run,
            )
            self._count(capture.number + 1)
            self._counts[_ADMITTED] += 1
            self._sequence += 1
            self.work.frames += 1
            self._links.emit(self.vertex, self._source.process(stamp, capture))
        elif capture is Gap.END:
            self._count(self._source.progress()[1])  # the last frames may have been damaged
            self._draining = True
        elif capture is Gap.BREAK and self._sequence:
            self._end_epoch(epoch)
        return capture is not Gap.NOT_YET

    def _offer(self, epoch: int, media_time: float) -> tuple[str, ...]:
        """The lagging branches that take the next frame."""
        frame = epoch, self._sequence, media_time
        return tuple(branch for branch, offers in self._lagging.items() if offers.offer(*frame))

    def _awaited(self) -> list[int]:
        return [frame for offers in self._lagging.values() for frame in offers.awaited()]

    def _under_way(self) -> int:
        return self._sequence - min(self._through.values())

    def _credit(self) -> int:
        if self._source.live:
            return self._held + _LIVE_SLACK
        size = max(1, self._source.frame_bytes)
        slack = max(2, min(_FILE_SLACK, _FILE_SLACK_BYTES // size))
        return self._held + slack + min(2 * self._held, _CLIP_SLACK_BYTES // size)

    def _end_epoch(self, epoch: int) -> None:
        self._ending = set(self._sinks) if self._sequence else set()
        if self._sequence:
            self._links.end(self.vertex, epoch, self._sequence)

    def _finish(self) -> None:
        self._epoch = None
        if not self._finished:
            self._finished = True
            self._report(Finished(self.vertex.name, self._error))
