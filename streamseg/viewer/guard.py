"""Keeps other sites, and on a network other people, away from the camera's picture."""

import hashlib
import ipaddress
import secrets
from urllib.parse import unquote

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def guard(token: str | None) -> Middleware:
    """Without a token only loopback names are served, so a rebound DNS name gets nothing."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        origin = request.headers.get("Origin")
        mismatched = origin is not None and origin.partition("://")[2] != request.host
        foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if mismatched or (foreign and request.path != "/"):
            raise web.HTTPForbidden(text="requests from other sites are refused")
        if token is None and not is_loopback(_host_name(request.host)):
            raise web.HTTPForbidden(text="this viewer answers to loopback names only")
        if token is not None:
            _demand(request, token)
        response = await handler(request)
        response.headers.update(_HEADERS)
        if token is not None and "token" in request.query:
            response.set_cookie(_cookie(request), _digest(token), httponly=True, samesite="Strict")
        return response

    return check


def _host_name(header: str) -> str:
    return header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]


def _demand(request: web.Request, token: str) -> None:
    """A token that is given counts before the cookie, so that a wrong one is always told so."""
    fields = (each.partition("=") for each in request.rel_url.raw_query_string.split("&"))
    given = [unquote(value) for key, _, value in fields if key == "token"]  # with any + as typed
    given += request.query.getall("token", [])
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    given += [credentials] * (scheme == "Bearer")  # any other is a proxy's own login
    offers = [*map(_digest, given)] or [request.cookies.get(_cookie(request), "")]
    wanted = _digest(token).encode()
    if not any(secrets.compare_digest(each.encode(errors="replace"), wanted) for each in offers):
        text = "that token is wrong" if given else "add ?token=... to the address"
        raise web.HTTPUnauthorized(text=text)


def _cookie(request: web.Request) -> str:
    """Browsers share a host's cookies among its ports."""
    return f"streamseg_{_digest(request.host)[:8]}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
