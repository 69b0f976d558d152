"""Fetches HLS playlists and segments for FFmpeg, which would forget `ca_file` after the first."""

import io
import ssl
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlsplit

from streamseg.net import tls
from streamseg.sources.live.cameras import Camera, FeedLost


class Fetcher:
    """The login goes to the camera's own host alone, and nothing leaves TLS once in it."""

    def __init__(self, camera: Camera, seconds: float) -> None:
        parts, self._seconds = urlsplit(camera.target), seconds
        host = parts.netloc.rpartition("@")[2]
        self._url = parts._replace(netloc=host).geturl()
        logins = request.HTTPPasswordMgrWithDefaultRealm()
        if parts.username:
            login = unquote(parts.username), unquote(parts.password or "")
            logins.add_password(None, f"{parts.scheme}://{host}/", *login)
        self._opener = request.OpenerDirector()
        for handler in (
            *([request.HTTPHandler()] if parts.scheme == "http" else []),
            request.HTTPSHandler(context=camera.trust.context()),
            request.UnknownHandler(),
            request.HTTPCookieProcessor(),
            request.HTTPRedirectHandler(),
            request.HTTPDigestAuthHandler(logins),
            request.HTTPBasicAuthHandler(logins),
            request.HTTPDefaultErrorHandler(),
            request.HTTPErrorProcessor(),
        ):
            self._opener.add_handler(handler)
        self.failure: FeedLost | None = None  # the latest

    def playlist_url(self) -> str:
        """After redirects, since the segments' addresses are relative to it."""
        response = self._get(self._url, {})
        if self.failure:
            raise self.failure
        with response:
            return response.url

    def open(self, url: str, flags: int, options: Mapping[str, str]) -> "_Body":
        """FFmpeg's `io_open`. What cannot be had reads as empty, so one segment may go missing."""
        end = int(options.get("end_offset", 0))
        part = {"Range": f"bytes={options.get('offset', 0)}-{end - 1}"} if end else {}
        return _Body(self._get(url, part))

    def _get(self, url: str, headers: dict[str, str]) -> Any:
        try:
            return self._opener.open(request.Request(url, headers=headers), timeout=self._seconds)
        except HTTPError as error:
            error.close()
            self.failure = FeedLost(f"HTTP status {error.code}", error.code in (401, 403))
        except (OSError, HTTPException, ValueError) as error:
            self.failure = FeedLost(_reason(error.reason if isinstance(error, URLError) else error))
        return io.BytesIO()


class _Body:
    """A response that cannot seek, and that ends where its connection fails."""

    def __init__(self, response: Any) -> None:
        self._response = response

    def read(self, size: int) -> bytes:
        try:
            return self._response.read1(size)
        except (OSError, HTTPException):
            return b""

    def close(self) -> None:
        self._response.close()


def _reason(cause: object) -> str:
    """Never an exception's own text, which may quote a URL."""
    if isinstance(cause, ssl.SSLError):
        return tls.explain(cause)
    if isinstance(cause, TimeoutError):
        return "no answer in time"
    if isinstance(cause, str):
        return "it leads to an address that is less secure, or not HTTP"
    return getattr(cause, "strerror", None) or "its answer is not HTTP"
