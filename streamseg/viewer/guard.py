"""Keeps other sites, and on a network other people, away from the camera's picture."""

import ipaddress
import secrets

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

_COOKIE = "streamseg_token"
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
        if token is not None and not _presents(request, token):
            raise web.HTTPUnauthorized(text="add ?token=... to the address")
        response = await handler(request)
        response.headers.update(_HEADERS)
        if token is not None and "token" in request.query:
            response.set_cookie(_COOKIE, token, httponly=True, samesite="Strict")
        return response

    return check


def _host_name(header: str) -> str:
    return header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]


def _presents(request: web.Request, token: str) -> bool:
    bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
    offers = (request.query.get("token", ""), request.cookies.get(_COOKIE, ""), bearer)
    return any(
        secrets.compare_digest(offer.encode(errors="replace"), token.encode()) for offer in offers
    )
