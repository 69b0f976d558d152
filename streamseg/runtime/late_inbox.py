"""Keeps the answers of lagging nodes until their receiver may take them."""

from streamseg.base.results import Stamp
from streamseg.runtime.graph import Vertex
from streamseg.runtime.messages import Message


class LateInbox:
    """For one node and one epoch. An answer is never taken before the frame that it is about."""

    def __init__(self, senders: dict[int, Vertex]) -> None:
        self._senders = senders  # by port
        self._answers: dict[tuple[int, int], Message] = {}  # by frame and port
        self._owed: list[tuple[int, int]] = []
        self._taken_before = 0

    def put(self, port: int, answer: Message) -> None:
        """On a file only the first about a frame counts: nobody would wait for a second."""
        sequence = answer.stamp.sequence
        if sequence >= self._taken_before or not self._senders[port].is_awaited:
            self._answers.setdefault((sequence, port), answer)

    def expect(self, stamp: Stamp) -> None:
        """The receiver has processed this frame."""
        self._owed = [
            (stamp.sequence, port)
            for port, sender in self._senders.items()
            if sender.is_awaited and sender.branch in stamp.taken_by
        ]

    @property
    def is_complete(self) -> bool:
        return all(key in self._answers for key in self._owed)

    def take(self, before: int) -> list[Message]:
        self._owed, self._taken_before = [], before
        return [self._answers.pop(key) for key in sorted(self._answers) if key[0] < before]
