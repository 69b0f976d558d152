"""A camera's frames, one connection at a time. A feed that fails raises FeedLost."""

import errno
import math
import time
import zlib
from collections import deque
from collections.abc import Iterator
from functools import partial

import av
from av.container import InputContainer

from streamseg.base.damage import Damaged
from streamseg.base.errors import StreamsegError
from streamseg.net import tls
from streamseg.sources.decoder import Decoder, Frame
from streamseg.sources.live import arrivals
from streamseg.sources.live.arrivals import Arrival, has_times
from streamseg.sources.live.cameras import Camera, FeedLost
from streamseg.sources.live.pacing import Lag, Sleep
from streamseg.sources.live.playlists import Fetcher
from streamseg.sources.live.rtp_loss import with_losses_marked
from streamseg.sources.settings import SourceSettings

_NO_PROBING = {"probesize": "32", "analyzeduration": "0"}
_PLAYLIST_OPTIONS = {"live_start_index": "-2", "http_persistent": "0", "http_multiple": "0"}
_SEGMENT_SECONDS = 15.0  # how long a playlist may go without a new segment
_PLAYLIST_SPEED = 1.002  # so that no drift of the clocks leaves us behind
_REMEMBERED_PACKETS = 2000
_OPEN_SECONDS = 3.0, 120.0  # the least and the most that one try to connect may take
_SNAPSHOTS_A_SECOND = 10.0


class CameraFeed:
    """Each call connects anew."""

    def __init__(self, camera: Camera, settings: SourceSettings) -> None:
        self._camera, self._settings, (least, most) = camera, settings, _OPEN_SECONDS
        self._open_seconds = max(least, settings.stall_seconds, min(settings.connect_seconds, most))
        self._poll_seconds = 1 / (settings.camera_fps or _SNAPSHOTS_A_SECOND)
        self._stall = max(settings.stall_seconds, _SEGMENT_SECONDS if camera.is_playlist else 0)
        # FFmpeg times opening and probing apart, and a read may time out twice.
        self.longest_silence = 3 * self._open_seconds + 2 * self._stall + 2
        self._probe_longer = False
        self._played: deque[int] = deque(maxlen=_REMEMBERED_PACKETS)  # of a live playlist
        self._rushed: int | None = None  # the first packet of a stream that outran its clock
        self._first: int | None = None

    def __call__(self, sleep: Sleep) -> Iterator[Arrival]:
        polled_at = None  # when the latest snapshot came
        while True:
            asked, count = time.monotonic(), 0
            try:
                for arrival in self._connection(sleep):
                    count += 1
                    yield arrival
                return
            except _Snapshot:
                polled_at = time.monotonic()
            except FeedLost as loss:
                if polled_at is None or loss.denied or time.monotonic() - polled_at > self._stall:
                    raise
                if not count:
                    yield Damaged(f"{self._camera.label}: a snapshot failed ({loss})"), None
            sleep(asked + self._poll_seconds - time.monotonic())

    def _connection(self, sleep: Sleep) -> Iterator[Arrival]:
        camera, began, opened = self._camera, time.monotonic(), False
        fetcher = Fetcher(camera, self._open_seconds) if camera.is_playlist else None
        try:
            with self._open(fetcher) as container:
                opened = True
                yield from self._read(container, sleep)
            return
        except av.FFmpegError as error:  # its text holds the whole URL, so only the reason goes on
            kind, number, reason = type(error), error.errno, str(error.strerror)
        if issubclass(kind, av.ProtocolNotFoundError) and camera.scheme == "srt":
            raise StreamsegError(
                f"this build of PyAV cannot read {camera.label} itself; use a pipe: "
                "ffmpeg -i URL -c copy -f mpegts - | streamseg segment - --live"
            )
        if fetcher and fetcher.failure:
            raise fetcher.failure
        timed_out = not opened and time.monotonic() - began >= self._open_seconds
        if timed_out or issubclass(kind, av.ExitError):
            reason = "no answer in time"
        elif number == errno.EIO and not opened:
            reason = tls.diagnose(camera.target, camera.trust) or reason
        raise FeedLost(reason, issubclass(kind, av.HTTPUnauthorizedError | av.HTTPForbiddenError))

    def _open(self, fetcher: Fetcher | None) -> InputContainer:
        camera, timeout = self._camera, (self._open_seconds, self._stall)
        if fetcher:
            options = _PLAYLIST_OPTIONS | arrivals.BRIEF_PROBING
            url = fetcher.playlist_url()
            return av.open(url, "r", "hls", options, timeout=timeout, io_open=fetcher.open)
        # Only a camera that needs the longer probing gets it.
        quick = arrivals.BRIEF_PROBING if camera.is_pushed else _NO_PROBING
        options = camera.options | ({} if self._probe_longer else quick)
        return av.open(camera.target, "r", camera.format, options, timeout=timeout)

    def _read(self, container: InputContainer, sleep: Sleep) -> Iterator[Arrival]:
        camera, kind = self._camera, container.format.name
        self._probe_longer = not self._probe_longer
        try:
            decoder = Decoder(container, camera.label, live=True)
        except StreamsegError as error:
            raise FeedLost(str(error).replace(camera.label, "it", 1)) from None
        frames = self._frames(container, decoder, sleep)
        in_time = partial(arrivals.in_time, frames, decoder, self._settings.fps, sleep)
        is_download = camera.is_http and kind != "hls" and _has_size(container)
        if camera.is_http and arrivals.is_pictures(container):
            count = 0
            for arrival in arrivals.at_once(frames, decoder):
                count += 1
                yield arrival
            if count == 1 and kind != "mpjpeg":
                raise _Snapshot
        elif container.duration or is_download or camera.format == "lavfi":  # as fast as asked for
            if not self._played:  # else it is the live playlist of before, now closed
                yield from in_time(1.0, math.inf)
                return
        elif kind == "hls":
            yield from in_time(_PLAYLIST_SPEED)
        elif camera.is_http and has_times(container):
            began, seconds = time.monotonic(), 0.0
            for arrival in in_time(arrivals.CATCH_UP_SPEED):
                if self._first == self._rushed:
                    return  # a recording of unstated length, which has been played
                seconds = arrival[1] or 0.0
                yield arrival
            self._rushed = self._first if time.monotonic() - began < seconds else None
        elif has_times(container) and camera.scheme:
            lag = Lag(self._settings.max_lag_seconds if camera.is_rtsp else 0)
            for frame in frames:
                stamp = decoder.stamp(frame)
                late = lag.is_late(stamp, time.monotonic())
                yield None if late else arrivals.shown(frame, decoder), stamp
        else:
            yield from arrivals.at_once(frames, decoder)
        raise FeedLost("the stream ended")

    def _frames(self, container: InputContainer, decoder: Decoder, sleep: Sleep) -> Iterator[Frame]:
        for frame in decoder.frames(self._packets(container, decoder.stream, sleep)):
            self._probe_longer &= isinstance(frame, Damaged)
            yield frame

    def _packets(
        self, container: InputContainer, stream: av.VideoStream, sleep: Sleep
    ) -> Iterator[av.Packet]:
        asked, synchronised, self._first = time.monotonic(), not self._camera.is_rtsp, None
        is_live_playlist = container.format.name == "hls" and not container.duration
        played = set(self._played)
        for packet in self._demux(container, stream):
            sleep(0)  # a sign of life, also during a long wait for a keyframe
            # When a read times out, FFmpeg hands over the old frame that it was holding.
            if time.monotonic() - asked >= self._stall:
                raise FeedLost(f"no frame for {self._stall:g} s")
            if self._first is None:
                self._first = _fingerprint(packet)
            synchronised = synchronised or packet.is_keyframe
            if is_live_playlist and packet.size:  # a new connection starts segments back
                self._played.append(_fingerprint(packet))
                synchronised = synchronised and self._played[-1] not in played
            if synchronised:
                yield packet
            asked = time.monotonic()

    def _demux(self, container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
        packets = container.demux(stream)
        if self._camera.is_rtsp and stream.codec_context.name == "hevc":
            packets = with_losses_marked(packets)
        try:
            yield from packets
        except av.FFmpegError as error:
            if error.errno != errno.EIO or not self._camera.is_http:
                raise
            # Without a stated length, hanging up is how an HTTP answer ends.
            if _has_size(container) and has_times(container):
                raise StreamsegError(f"{self._camera.label} was cut short") from None


class _Snapshot(Exception):
    """The answer was one picture."""


def _has_size(container: InputContainer) -> bool:
    """Some cameras announce 2 GB or more for a stream that never ends."""
    return 0 < (container.size or 0) < 2**31 - 1


def _fingerprint(packet: av.Packet) -> int:
    return hash((packet.pts, zlib.crc32(bytes(packet))))
