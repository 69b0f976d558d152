"""Serves commands as JSON on a ZeroMQ REP socket."""

import threading
from collections.abc import Callable
from typing import Any

import msgspec
import zmq

from streamseg.base.errors import cause_of
from streamseg.net.binding import BoundSocket

_LARGEST_REQUEST = 16 << 20


class ControlSocket:
    def __init__(self, endpoint: str, answer: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
        self._answer = answer
        self._bound = BoundSocket(
            zmq.REP, endpoint, "listen", maxmsgsize=_LARGEST_REQUEST, rcvtimeo=100
        )
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="streamseg-control", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        self._bound.close()

    def _serve(self) -> None:
        socket = self._bound.socket
        while not self._stop.is_set():
            try:  # no poll: it also reports messages that REP then discards
                request = socket.recv_multipart()[0]
            except zmq.Again:
                continue
            try:
                reply = {"ok": True, **self._answer(msgspec.json.decode(request, type=dict))}
            except Exception as error:  # the client is owed a reply, and later ones a server
                reply = {"ok": False, "error": cause_of(error)}
            socket.send(msgspec.json.encode(reply))
