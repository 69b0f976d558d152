"""One connection's frames, as they arrive. A feed that fails raises FeedLost."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import av

from streamseg.arrays import Image
from streamseg.live.cameras import Camera
from streamseg.media.display import Display
from streamseg.media.frames import MOST_PIXELS
from streamseg.media.video_file import VideoFile

OPEN_SECONDS = 3.0
_CATCH_UP_SECONDS = 1.0
_CLOCK_DRIFT = 0.02  # how much slower than ours a camera's clock may run

# How to get the picture, or None for a frame that came too late; and the camera's own time.
Arrival = tuple[Callable[[], Image] | None, float | None]
Sleep = Callable[[float], None]


class FeedLost(Exception):
    def __init__(self, reason: str, denied: bool = False) -> None:
        super().__init__(reason)
        self.denied = denied


class CameraFeed:
    """Each call connects anew."""

    def __init__(self, camera: Camera, stall_seconds: float, max_lag: float) -> None:
        self._camera, self._stall, self._max_lag = camera, stall_seconds, max_lag
        self._probe_longer = False

    def __call__(self, sleep: Sleep) -> Iterator[Arrival]:
        try:
            yield from self._connect(sleep)
            return
        except av.FFmpegError as error:  # its text holds the whole URL, so only the reason goes on
            denied = isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError)
            timed_out = isinstance(error, av.ExitError)
            reason = "no answer in time" if timed_out else str(error.strerror)
        raise FeedLost("wrong user name or password" if denied else reason, denied)

    def _connect(self, sleep: Sleep) -> Iterator[Arrival]:
        camera = self._camera
        # FFmpeg's usual probing starts a second behind. Only a camera that needs it gets it.
        probing = {} if self._probe_longer else {"probesize": "32", "analyzeduration": "0"}
        with av.open(
            camera.target,
            format=camera.format,
            options=camera.options | probing,
            timeout=(OPEN_SECONDS, self._stall),
        ) as container:
            self._probe_longer = not self._probe_longer
            if not container.streams.video or not container.streams.video[0].codec_context:
                raise FeedLost("it sends no video that can be decoded")
            stream = container.streams.video[0]
            display, frames = Display(stream, camera.label), self._decode(container, stream, sleep)
            if container.duration or camera.format == "lavfi":  # these come as fast as asked for
                yield from _paced(((frame, frame.time or 0.0) for frame in frames), display, sleep)
                return
            lag = _Lag(self._max_lag)
            for frame in frames:
                # Of these kinds, only RTSP carries the camera's clock; MJPEG's times are made up.
                clock = frame.time if camera.is_rtsp else None
                yield None if lag.is_late(clock) else partial(display.show, frame), clock
        raise FeedLost("the stream ended")

    def _decode(
        self, container: av.container.InputContainer, stream: av.VideoStream, sleep: Sleep
    ) -> Iterator[av.VideoFrame]:
        codec = stream.codec_context
        codec.thread_count = 1  # frame threads would each add a frame of delay
        codec.options = {"max_pixels": str(2 * MOST_PIXELS)}
        asked, synchronised = time.monotonic(), not self._camera.is_rtsp
        for packet in container.demux(stream):
            sleep(0)  # a sign of life, also during a long wait for a keyframe
            # When a read times out, FFmpeg hands over the old frame that it was holding.
            if time.monotonic() - asked >= self._stall:
                raise FeedLost(f"no frame for {self._stall:g} s")
            synchronised = synchronised or packet.is_keyframe
            try:
                frames = packet.decode() if synchronised else []
            except av.InvalidDataError:
                frames = []
            for frame in frames:
                self._probe_longer = False
                yield frame
            asked = time.monotonic()


class _Lag:
    """Finds frames that queued on their way here, by the camera's clock against ours."""

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._least: float | None = None
        self._previous = time.monotonic()
        self._late_since: float | None = None

    def is_late(self, clock: float | None) -> bool:
        if clock is None or not self._limit:
            return False
        now = time.monotonic()
        drift, self._previous = _CLOCK_DRIFT * (now - self._previous), now
        self._least = now - clock if self._least is None else min(now - clock, self._least + drift)
        lag = now - clock - self._least
        if lag <= self._limit:
            self._late_since = None
            return False
        self._late_since = self._late_since or now
        if now - self._late_since > _CATCH_UP_SECONDS:
            raise FeedLost(f"its frames arrive {lag:.1f} s late")
        return True


def file_feed(path: Path, fps: float, speed: float, loop: bool, sleep: Sleep) -> Iterator[Arrival]:
    """A video file, played as a camera would send it."""
    while True:
        with closing(VideoFile(path, fps)) as video:
            timed = ((frame, seconds / speed) for frame, seconds in video.timed_frames())
            yield from _paced(timed, video.display, sleep)
        if not loop:
            return
        sleep(1 / video.fps / speed)


def _paced(
    frames: Iterable[tuple[av.VideoFrame, float]], display: Display, sleep: Sleep
) -> Iterator[Arrival]:
    start = None
    for frame, seconds in frames:
        start = time.monotonic() - seconds if start is None else start
        sleep(start + seconds - time.monotonic())
        yield partial(display.show, frame), seconds
