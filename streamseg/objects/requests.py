"""The boxes and points for which a slow model may make a better mask than the tracker's own."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from streamseg.objects.crop import Box

Pixel = tuple[int, int]


class Request(NamedTuple):
    object_id: int
    frame_index: int
    box: Box | None = None
    points: Sequence[Pixel] = ()
    not_points: Sequence[Pixel] = ()
    is_start: bool = False  # so all that was learnt of the object came from the quick mask
    is_users: bool = True


class Requests:
    """At most one for each object: newer evidence makes an older answer worthless."""

    def __init__(self) -> None:
        self._tickets = itertools.count()
        self._waiting: dict[int, Request] = {}  # by object
        self._sent: dict[int, Request] = {}  # by ticket

    def add(self, request: Request) -> None:
        """A detector never overtakes what is under way, or a slow model would never be heard."""
        if request.is_users:
            self.cancel(request.object_id)
        earlier = self._waiting.get(request.object_id)
        if not (earlier and earlier.is_users):
            is_start = request.is_start or bool(earlier and earlier.is_start)
            self._waiting[request.object_id] = request._replace(is_start=is_start)

    def cancel(self, object_id: int) -> None:
        self._waiting.pop(object_id, None)
        self._sent = {n: each for n, each in self._sent.items() if each.object_id != object_id}

    def clear(self) -> None:
        self._waiting, self._sent = {}, {}

    def send(self, most: int) -> dict[int, Request]:
        """By ticket, all about one frame: a user's first, and then starts."""
        queue = sorted(self._waiting.values(), key=lambda r: (not r.is_users, not r.is_start))
        batch = [each for each in queue if each.frame_index == queue[0].frame_index][:most]
        for each in batch:
            self.cancel(each.object_id)
        sent = {next(self._tickets): each for each in batch}
        self._sent |= sent
        return sent

    def answered(self, ticket: int) -> Request | None:
        """None if it no longer matters."""
        return self._sent.pop(ticket, None)
