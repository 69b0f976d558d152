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
        self._newest: dict[int, int] = {}

    def put(self, port: int, answer: Message) -> None:
        """Only the first about a frame counts: nobody would know to wait for a second."""
        key = answer.stamp.sequence, port
        if self._newest.get(port) != answer.stamp.sequence:
            self._newest[port] = answer.stamp.sequence
            self._answers.setdefault(key, answer)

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
        self._owed = []
        return [self._answers.pop(key) for key in sorted(self._answers) if key[0] < before]
