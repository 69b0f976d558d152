"""Chooses the frames of each lagging branch. That is done at the source, so its inputs agree."""

import math
from collections import deque

from streamseg.runtime.graph import Graph
from streamseg.runtime.links import NO_FRAME, Credit, Links, Offer

_ROUNDING_SECONDS = 1e-6  # of media times


class Offers:
    """One branch's frames. If it is awaited it takes all that are due; if not, only when free."""

    def __init__(self, graph: Graph, branch: str, links: Links) -> None:
        head, self._links = graph.vertices[branch], links
        self._interval, self._is_awaited = head.placement.interval or 0.0, head.is_awaited
        self._members = [vertex for vertex in graph if vertex.branch == branch]
        self._unfinished = {sink.name: deque[int]() for sink in graph.sinks(head.source, branch)}
        self._due = -math.inf
        # It may still be at a frame of an earlier epoch, behind which a new one would grow old.
        self._to_ask = None if head.is_awaited else head

    def offer(self, epoch: int, sequence: int, media_time: float) -> bool:
        """Whether it takes this frame."""
        if head := self._to_ask:
            self._to_ask, self._unfinished[head.name] = None, deque([NO_FRAME])
            self._links.signal(Offer(head.name, epoch, NO_FRAME))
        if media_time < self._due or (any(self._unfinished.values()) and not self._is_awaited):
            return False
        self._due = media_time + self._interval - _ROUNDING_SECONDS
        for vertex in self._members:
            if vertex.is_sink:
                self._unfinished[vertex.name].append(sequence)
            self._links.send(vertex.host_for(sequence), Offer(vertex.name, epoch, sequence))
        return True

    def accept(self, credit: Credit) -> None:
        if credit.through - 1 in (frames := self._unfinished.get(credit.sink, deque())):
            frames.remove(credit.through - 1)

    def awaited(self) -> list[int]:
        """The oldest frame that each of its sinks owes the run."""
        return [frames[0] for frames in self._unfinished.values() if frames and self._is_awaited]
