"""From what a user types to what FFmpeg opens. The password goes nowhere else."""

import os
import re
import stat
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from streamseg.base.errors import StreamsegError, redact, unknown
from streamseg.net.tls import Trust

_BARE_SCHEMES = ("udp", "tcp", "srt")  # they know no login, and may name no host
_PUSHED_SCHEMES = (*_BARE_SCHEMES, "rtmp", "rtmps")
_SCHEMES = ("rtsp", "rtsps", "http", "https", *_PUSHED_SCHEMES)
_URL = re.compile(r"([a-z][a-z0-9+.-]*)://(.*)", re.I | re.S)
_SYSTEM_TRUST = Trust()
_LONGEST_RTSP_LOGIN = 127  # FFmpeg's rtsp.c cuts a longer one short without a word


class FeedLost(Exception):
    def __init__(self, reason: str, denied: bool = False, waited: bool = False) -> None:
        super().__init__("wrong user name or password" if denied else reason)
        self.denied = denied
        self.waited = waited  # the feed only listens, so it needs no pause before the next try


@dataclass(frozen=True)
class Camera:
    label: str  # safe to show
    target: str = field(repr=False)
    format: str | None = None
    options: dict[str, str] = field(default_factory=dict)
    scheme: str = ""  # none for a local camera
    trust: Trust = _SYSTEM_TRUST

    @property
    def is_rtsp(self) -> bool:
        return self.scheme.startswith("rtsp")

    @property
    def is_http(self) -> bool:
        return self.scheme.startswith("http")

    @property
    def is_pushed(self) -> bool:
        """It does not describe its streams, so they have to be found in the data."""
        return self.scheme in _PUSHED_SCHEMES

    @property
    def is_playlist(self) -> bool:
        return self.is_http and bool(re.search(r"\.m3u8\b", self.target, re.I))


def is_camera(uri: str) -> bool:
    return is_network(uri) or uri.startswith("lavfi:") or _device_path(uri) is not None


def is_network(uri: str) -> bool:
    return bool(_URL.match(uri))


def network_camera(
    uri: str, login: tuple[str | None, str | None], transport: str, trust: Trust = _SYSTEM_TRUST
) -> Camera:
    """`login` is a user name and a password, as they are; each fills in for what `uri` lacks."""
    scheme, rest = uri.strip().split("://", 1)
    scheme = scheme.lower()
    if scheme not in _SCHEMES:
        raise unknown("URL scheme", scheme, _SCHEMES)
    if scheme in _BARE_SCHEMES:
        target = f"{scheme}://{rest}"
        return Camera(redact(target), target, None, {"overrun_nonfatal": "1"}, scheme)
    # People paste passwords unescaped, so the last @ ends the login, whatever came before it.
    given, _, place = rest.rpartition("@")
    if "/" in given.partition(":")[0]:
        given, place = "", rest
    user, password = (
        unquote_to_bytes(os.fsencode(typed)) or os.fsencode(fallback or "")
        for typed, fallback in zip(given.partition(":")[::2], login, strict=True)
    )
    escaped = ":".join(quote(part, safe="!$&'()*,;=") for part in (user, password))
    label = redact(f"{scheme}://{place}")
    if not re.match(r"[\w\[]", place):
        raise StreamsegError(f"the {scheme} URL names no host")
    if password and not user:
        raise StreamsegError(f"there is a password for {label} but no user name")
    if trust.ca_file:
        trust.context()  # refuses a file that is of no use
    target = f"{scheme}://{escaped}@{place}" if user else f"{scheme}://{place}"
    # Plain HTTP gets the TLS options too, since it may redirect.
    camera = Camera(label, target, None, trust.ffmpeg_options(), scheme, trust)
    if camera.is_rtsp:
        if len(escaped) > _LONGEST_RTSP_LOGIN:
            raise StreamsegError(
                f"the login for {label} takes {len(escaped)} characters once escaped; "
                f"FFmpeg's limit is {_LONGEST_RTSP_LOGIN}"
            )
        camera.options.update(rtsp_transport=transport, allowed_media_types="video")
        if transport == "tcp":  # without a queue FFmpeg overlooks the packets that a camera drops
            camera.options["reorder_queue_size"] = "2"
    return camera


def local_camera(uri: str, size: str, rate: float | None, pixel_format: str) -> Camera:
    """A Video4Linux device, or one of FFmpeg's generated pictures after `lavfi:`."""
    if uri.startswith("lavfi:"):
        graph = uri.removeprefix("lavfi:")
        # Left alone, `scale` keeps the old proportions by making the pixels oblong.
        wishes = (("scale", size and f"{size},setsar=1"), ("fps", rate), ("format", pixel_format))
        return Camera(uri, ",".join([graph, *(f"{k}={v}" for k, v in wishes if v)]), "lavfi")
    path = str(_device_path(uri))
    wishes = (("video_size", size), ("framerate", rate), ("input_format", pixel_format))
    return Camera(path, path, "v4l2", {key: str(value) for key, value in wishes if value})


def _device_path(uri: str) -> Path | None:
    try:
        return Path(uri) if stat.S_ISCHR(Path(uri).stat().st_mode) else None
    except (OSError, ValueError):
        if uri.isascii() and uri.isdigit():
            return Path(f"/dev/video{uri}")
        return Path(uri) if uri.startswith(("/dev/video", "/dev/v4l/")) else None
