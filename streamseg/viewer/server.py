"""The viewer's HTTP server, in a thread of its own."""

import asyncio
import contextlib
import logging
import os
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web

from streamseg.base.errors import StreamsegError
from streamseg.runtime.graph_file import override
from streamseg.runtime.messages import Message
from streamseg.runtime.switchboard import Switchboard
from streamseg.viewer.guard import guard, is_loopback
from streamseg.viewer.monitor import Monitor
from streamseg.viewer.picks import Pick
from streamseg.viewer.rendering import render
from streamseg.viewer.saving import saved
from streamseg.viewer.status import Status

_PAGE = Path(__file__).parent / "page"
_WAIT_SECONDS = 0.5  # for a new frame, before the page is told that there is none
_STATUS_SECONDS = 0.4
_LAPSE_SECONDS = 2.0  # from a click until its node must have begun on it
_LARGEST_REQUEST = 8 << 20  # a pick brings its picture and labels

log = logging.getLogger(__name__)


class _Query(msgspec.Struct):
    source: str = ""
    details: str = ""
    after: int = -1
    side: int = 960
    sent: float | None = None  # by this machine's monotonic clock, as the page last heard it


class Server:
    """`details` names the further types of message that a page may ask to see."""

    def __init__(
        self,
        board: Switchboard,
        details: Mapping[str, type[Message]],
        address: tuple[str, int],
        token: str | None,
    ) -> None:
        host, port = address
        self._board, self._status = board, Status(board, details)
        self.monitor = Monitor(board, details, self._announce)
        made_up = None if token or is_loopback(host) else secrets.token_urlsafe(16)
        guards = [guard(token or made_up)]
        app = web.Application(middlewares=guards, client_max_size=_LARGEST_REQUEST)
        app.router.add_get("/", self._index)
        app.router.add_static("/page", _PAGE)
        app.router.add_get("/status", self._tell_status)
        app.router.add_get("/frame", self._frame)
        app.router.add_get("/graph", self._graph)
        app.router.add_post("/{action:command|pick}", self._act)
        app.on_shutdown.append(self._say_goodbye)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2)
        self._pages: set[web.WebSocketResponse] = set()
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
        where = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        log.info("the view is at %s%s", where, f" with ?token={made_up}" if made_up else "")

    def close(self) -> None:
        self._status.has_ended = True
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

    async def _tell_status(self, request: web.Request) -> web.StreamResponse:
        """Over a WebSocket, which a hidden tab still hears, so that it learns how the run ends."""
        page = web.WebSocketResponse(compress=False)
        if not page.can_prepare(request):
            return _json(self._status.now())
        await page.prepare(request)
        self._pages.add(page)
        try:
            while await self._tell(page):
                with contextlib.suppress(TimeoutError):
                    await page.receive(_STATUS_SECONDS)
        finally:
            self._pages.discard(page)
        return page

    async def _tell(self, page: web.WebSocketResponse) -> bool:
        """Returns whether the page still listens."""
        with contextlib.suppress(ConnectionError, TimeoutError):
            async with asyncio.timeout(_STATUS_SECONDS):
                await page.send_str(msgspec.json.encode(self._status.now()).decode())
                return not page.closed
        return False

    async def _say_goodbye(self, app: web.Application) -> None:
        await asyncio.gather(*map(self._tell, self._pages))

    async def _frame(self, request: web.Request) -> web.Response:
        """A page asks for the next frame when it has shown the last, so none queues for it."""
        query = self._query(request)
        details = query.details.split(",")
        self.monitor.watch(query.source, details)
        snapshot = await self._wait_for(lambda: self.monitor.newest(query.source, query.after))
        return _json(snapshot and render(snapshot, details, query.side) | {"run": self._status.run})

    async def _wait_for(self, look: Callable[[], Any]) -> Any:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_WAIT_SECONDS):
                while not (found := look()):
                    self._arrival.clear()
                    await self._arrival.wait()
                return found
        return None

    async def _graph(self, request: web.Request) -> web.Response:
        return _json(saved(override(self._board.graph.tables, dict(self._board.changes))))

    async def _act(self, request: web.Request) -> web.Response:
        query = self._query(request)
        if request.content_type != "application/json":  # which no other site's form can send
            raise web.HTTPUnsupportedMediaType(text="send application/json")
        try:
            body = await request.read()
            if request.match_info["action"] == "command":
                return _json(await self._ask(query, msgspec.json.decode(body, type=dict)))
            pick = msgspec.json.decode(body, type=Pick)
            await self._wait_for(lambda: self.monitor.has_reached(query.source, pick.index))
            return _json(pick.outcome(await self._ask(query, pick.command())))
        except (StreamsegError, msgspec.DecodeError, ValueError, RecursionError) as error:
            raise web.HTTPBadRequest(text=str(error)) from None

    async def _ask(self, query: _Query, command: dict[str, Any]) -> Any:
        name = str(command.get("command"))
        nodes = self._board.nodes_taking(name, query.source)
        if not nodes:
            raise StreamsegError(f"no node of {query.source} takes the command {name!r}")
        waited = max(0.0, time.monotonic() - query.sent) if query.sent else 0.0
        return await asyncio.wrap_future(
            self._board.ask(nodes[0], command, _LAPSE_SECONDS - waited)
        )

    def _query(self, request: web.Request) -> _Query:
        try:
            query = msgspec.convert(dict(request.query), _Query, strict=False)
        except msgspec.ValidationError as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        if query.source not in self._board.graph.sources:
            raise web.HTTPNotFound(text="there is no such source")
        return query


def _json(content: Any) -> web.Response:
    return web.Response(body=msgspec.json.encode(content), content_type="application/json")
