"""Lets other programs command the running nodes."""

from typing import Annotated, Any

from msgspec import Meta

from streamseg.base.errors import StreamsegError, unknown
from streamseg.net.control_socket import ControlSocket
from streamseg.runtime.node import NodeSettings
from streamseg.runtime.switchboard import Service


class ControlSettings(NodeSettings, frozen=True):
    endpoint: Annotated[str | int, Meta(description="PORT, HOST:PORT or ipc://PATH")] = 5560


class Control(Service):
    """Takes commands as JSON, such as adding and removing objects."""

    Settings = ControlSettings
    settings: ControlSettings

    def open(self) -> None:
        self._server = ControlSocket(str(self.settings.endpoint), self._answer)

    def close(self) -> None:
        self._server.close()

    def _answer(self, request: dict[str, Any]) -> dict[str, Any]:
        board, name = self.switchboard, str(request.get("command"))
        nodes = [str(request.pop("node"))] if "node" in request else board.nodes_taking(name)
        if not nodes:
            known = {c for v in board.graph for c in (*v.node.commands, *v.node.adjustable)}
            raise unknown("command", name, known)
        if len(nodes) > 1:
            raise StreamsegError(f'say which "node" is meant: {", ".join(nodes)}')
        return board.ask(nodes[0], request).result() or {}
