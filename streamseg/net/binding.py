"""Binds a ZeroMQ socket for other programs, without taking what is someone else's."""

import socket
from pathlib import Path

import zmq

from streamseg.base.errors import StreamsegError
from streamseg.net.endpoints import zmq_endpoint


class BoundSocket:
    def __init__(self, kind: int, endpoint: str, verb: str, **options: int) -> None:
        endpoint = zmq_endpoint(endpoint)
        in_files = endpoint.startswith("ipc://") and not endpoint.startswith("ipc://@")
        self._path = Path(endpoint.removeprefix("ipc://")) if in_files else None
        self._context = zmq.Context()
        self.socket = self._context.socket(kind)
        for name, value in {"linger": 200, "ipv6": "[" in endpoint, **options}.items():
            setattr(self.socket, name, value)
        try:
            if self._path and _is_taken(self._path):
                raise zmq.ZMQError(zmq.EADDRINUSE)
            self.socket.bind(endpoint)
        except (zmq.ZMQError, OSError) as error:
            self._context.destroy()
            reason = zmq.strerror(error.errno) if error.errno else error
            raise StreamsegError(f"cannot {verb} on {endpoint}: {reason}") from None

    def close(self) -> None:
        self._context.destroy()
        if self._path:
            self._path.unlink(missing_ok=True)


def _is_taken(path: Path) -> bool:
    """ZeroMQ deletes whatever is at the path, be it a document or another run's socket."""
    with socket.socket(socket.AF_UNIX) as probe:
        return path.exists() and (not path.is_socket() or probe.connect_ex(str(path)) == 0)
