"""Serves the live view."""

import os
from typing import Annotated

from msgspec import Meta

from streamseg.net.endpoints import host_and_port
from streamseg.nodes.object_tracker import Evidence
from streamseg.nodes.superpixelizer import Superpixels
from streamseg.runtime.messages import Message
from streamseg.runtime.node import NodeSettings
from streamseg.runtime.switchboard import Service


class ViewerSettings(NodeSettings, frozen=True):
    address: Annotated[str | int, Meta(description="PORT or HOST:PORT; 0 takes a free port")] = 8765
    token_env: Annotated[
        str,
        Meta(description="the variable that holds the token; made up if it is needed and unset"),
    ] = "STREAMSEG_VIEW_TOKEN"


class Viewer(Service):
    """A page that shows every camera of the graph, and takes clicks."""

    Settings = ViewerSettings
    settings: ViewerSettings
    commands_unseen = False

    def open(self) -> None:
        from streamseg.viewer.server import Server  # only a run with a viewer pays for aiohttp

        self._server = Server(
            self.switchboard,
            {"superpixels": Superpixels, "cues": Evidence},
            host_and_port(str(self.settings.address)),
            os.environ.get(self.settings.token_env),
        )

    def observe(self, sender: str, message: Message) -> None:
        self._server.monitor.observe(sender, message)

    def close(self) -> None:
        self._server.close()
