"""The viewer's HTTP server, in a thread of its own."""

import asyncio
import contextlib
import logging
import os
import secrets
import threading
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web

from streamseg.base.errors import StreamsegError
from streamseg.viewer.guard import guard, is_loopback
from streamseg.viewer.monitor import Monitor
from streamseg.viewer.rendering import render

_PAGE = Path(__file__).parent / "page"
_WAIT_SECONDS = 0.5  # for a new frame, before the page is told that there is none

log = logging.getLogger(__name__)


class _Click(msgspec.Struct):
    index: int
    x: int
    y: int


class Server:
    def __init__(self, monitor: Monitor, host: str, port: int, token: str | None) -> None:
        self._monitor = monitor
        made_up = None if token or is_loopback(host) else secrets.token_urlsafe(16)
        app = web.Application(middlewares=[guard(token or made_up)], client_max_size=1 << 16)
        app.router.add_get("/", self._index)
        app.router.add_static("/page", _PAGE)
        app.router.add_get("/state", self._state)
        app.router.add_get("/frame", self._frame)
        app.router.add_post("/{action:command|click}", self._act)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2)
        self._loop, self._arrival = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._loop.run_forever, name="viewer", daemon=True)
        self._thread.start()
        try:
            port = asyncio.run_coroutine_threadsafe(self._start(host, port), self._loop).result()
        except OSError as error:
            self.close()
            reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error
            raise StreamsegError(
                f"cannot serve the view on {host}:{port}: {reason}; see viewer.address"
            ) from None
        monitor.on_frame = self._announce
        where = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        log.info("the view is at %s%s", where, f" with ?token={made_up}" if made_up else "")

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self, host: str, port: int) -> int:
        await self._runner.setup()
        await web.TCPSite(self._runner, host, port).start()
        return self._runner.addresses[0][1]

    def _announce(self) -> None:
        self._loop.call_soon_threadsafe(self._arrival.set)

    async def _index(self, request: web.Request) -> web.StreamResponse:
        return web.FileResponse(_PAGE / "index.html")

    async def _state(self, request: web.Request) -> web.Response:
        return _json(self._monitor.state())

    async def _frame(self, request: web.Request) -> web.Response:
        """A page asks for the next frame when it has shown the last, so none queues for it."""
        source, layers = self._source(request), request.query.get("layers", "").split(",")
        try:
            after = int(request.query.get("after", -1))
        except ValueError:
            raise web.HTTPBadRequest(text="after must be a number") from None
        self._monitor.watch(source, layers)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_WAIT_SECONDS):
                while not (snapshot := self._monitor.newest(source, after)):
                    self._arrival.clear()
                    await self._arrival.wait()
                return _json(render(snapshot, layers))
        return _json(None)

    async def _act(self, request: web.Request) -> web.Response:
        source = self._source(request)
        if request.content_type != "application/json":  # which no other site's form can send
            raise web.HTTPUnsupportedMediaType(text="send application/json")
        try:
            command = msgspec.json.decode(await request.read(), type=dict)
            if request.match_info["action"] == "click":
                click = msgspec.convert(command, _Click)
                command = self._monitor.click(source, click.index, click.x, click.y)
            return _json(await asyncio.wrap_future(self._monitor.command(source, command)))
        except (StreamsegError, msgspec.DecodeError, ValueError, RecursionError) as error:
            raise web.HTTPBadRequest(text=str(error)) from None

    def _source(self, request: web.Request) -> str:
        source = request.query.get("source", "")
        if not self._monitor.has_source(source):
            raise web.HTTPNotFound(text="there is no such source")
        return source


def _json(content: Any) -> web.Response:
    return web.Response(body=msgspec.json.encode(content), content_type="application/json")
