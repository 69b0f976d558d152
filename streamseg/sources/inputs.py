"""The source's settings, and its two kinds of input: one that waits, and one that does not."""

import math
import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from streamseg.arrays import Image
from streamseg.base import extras
from streamseg.base.damage import Damaged
from streamseg.base.errors import StreamsegError, redact
from streamseg.base.paths import user_path
from streamseg.runtime.node import Capture, Context, Gap, NodeSettings, SourceState
from streamseg.sources import images
from streamseg.sources.frames import Decoded, to_bgr
from streamseg.sources.live import cameras, feeds
from streamseg.sources.live.pacing import Sleep
from streamseg.sources.live.prefetch import Prefetch
from streamseg.sources.live.reader import LiveReader
from streamseg.sources.live.tls import Trust
from streamseg.sources.video_file import VideoFile, is_pipe, name_of

_BAG_SUFFIXES = (".mcap", ".db3")
_OPEN_SECONDS = 3.0, 120.0  # the least and the most that one try to connect may take
_SNAPSHOTS_A_SECOND = 10.0


class SourceSettings(NodeSettings, frozen=True):
    uri: Annotated[
        str | int, Meta(description="a video, pipe, image, folder, bag, URL, device or camera")
    ] = ""
    max_frames: Annotated[int, Meta(ge=1, description="stop after this many frames")] | None = None
    fps: Annotated[
        float, Meta(ge=0.001, le=1000, description="the rate of frames that carry no times")
    ] = 30.0
    work_pixels: Annotated[
        int, Meta(ge=1024, le=1_000_000, description="the area to which frames are reduced")
    ] = 57_600
    topic: Annotated[str, Meta(description="of a ROS 2 bag that has several image topics")] = ""
    rotate: Annotated[Literal[0, 90, 180, 270], Meta(description="degrees clockwise")] = 0
    ignore: Annotated[str, Meta(description="an image, white where the view is ignored")] = ""
    live: Annotated[bool, Meta(description="treat a video file or a pipe as a camera")] = False
    loop: Annotated[bool, Meta(description="play a video file live, again and again")] = False
    speed: Annotated[float, Meta(ge=0.01, le=100, description="of a file played live")] = 1.0
    transport: Annotated[Literal["tcp", "udp"], Meta(description="for RTSP")] = "tcp"
    username_env: Annotated[str, Meta(description="the variable that holds the user name")] = (
        "STREAMSEG_USERNAME"
    )
    password_env: Annotated[str, Meta(description="the variable that holds the password")] = (
        "STREAMSEG_PASSWORD"
    )
    ca_file: Annotated[
        str, Meta(description="a PEM certificate to trust, in place of the system's")
    ] = ""
    tls_name: Annotated[
        str, Meta(pattern=r"^[\w.:-]*$", description="in the certificate, if not the URL's host")
    ] = ""
    camera_size: Annotated[
        str, Meta(pattern=r"^(\d+x\d+)?$", description="of a local camera, such as 1280x720")
    ] = ""
    camera_fps: (
        Annotated[float, Meta(gt=0, le=1000, description="of a local camera, or of snapshots")]
        | None
    ) = None
    camera_format: Annotated[
        str, Meta(pattern=r"^\w*$", description="of a local camera, such as mjpeg or yuyv422")
    ] = ""
    connect_seconds: Annotated[
        float, Meta(ge=0, description="how long a camera may take to appear or answer")
    ] = 10.0
    stall_seconds: Annotated[
        float, Meta(ge=0.2, le=600, description="without a frame, before reconnecting")
    ] = 2.0
    max_lag_seconds: Annotated[
        float, Meta(ge=0, le=600, description="RTSP frames held up longer are dropped; 0 keeps all")
    ] = 0.5


class StoredInput:
    """Files and arrays: read only when the graph has room, so no frame is dropped."""

    def __init__(self, settings: SourceSettings, arrays: Iterable[object] | None = None) -> None:
        self._uri, self._fps = str(settings.uri), settings.fps
        self._path = user_path(self._uri)
        self._arrays = arrays  # in place of the uri
        self._topic = settings.topic
        self._video: Any = None  # the open video, pipe or bag
        self._decoded = 0
        self._expected: int | None = None

    def files_read(self) -> Iterable[Path]:
        # Labels are named for their image, so they would replace a PNG in its own folder.
        if self._path.suffix.lower() == ".png":
            return self._path, self._path.parent
        if self._uri and os.path.isdir(self._path):  # noqa: PTH112, it never raises
            bags = [file for suffix in _BAG_SUFFIXES for file in self._path.glob(f"*{suffix}")]
            return self._path, *images.list_images(self._path), *bags
        return [self._path] if self._uri else []

    def check(self) -> Image | None:
        """The first frame, unless looking at it would use it up."""
        if self._arrays is not None:
            return None
        if not self._uri:
            raise StreamsegError("the source has no uri; give one with --set source.uri=FILE")
        if is_pipe(self._path):
            return None
        try:
            size = self._path.stat().st_size
        except OSError as error:
            hint = (
                "" if redact(self._uri) == self._uri else "; a URL begins with rtsp:// or the like"
            )
            raise StreamsegError(
                f"cannot read {redact(self._uri)}: {error.strerror}{hint}"
            ) from None
        if self._path.is_file() and not size:
            raise StreamsegError(f"{self._path} is empty")
        if not (self._path.is_file() or self._path.is_dir()):
            return None
        try:
            for frame in self._read():
                if isinstance(frame, Decoded):
                    return frame.image
            raise StreamsegError(f"every frame of {self._path} is damaged")
        finally:
            self.close()

    def open(self, context: Context) -> None:
        self._damage = context.damage
        self._frames: Iterator[Decoded | Damaged | Gap]
        if self._arrays is not None:
            self._frames = self._from_arrays(self._arrays)
        elif is_pipe(self._path):
            self._frames = self._video = Prefetch(self._from_pipe(), context.wake)
        else:
            self._frames = self._read()

    def grab(self) -> Capture | Gap:
        frame = next(self._frames, Gap.END)
        while isinstance(frame, Damaged):
            self._decoded += frame.frames
            self._damage.note(frame)
            frame = next(self._frames, Gap.END)
        if not isinstance(frame, Decoded):
            return frame
        self._decoded += 1
        now = time.time(), time.monotonic()
        return Capture(self._decoded - 1, frame.time, *now, frame.image, frame.name, frame.header)

    def progress(self) -> tuple[SourceState, int, int | None]:
        return "streaming", self._decoded, self._expected

    def close(self) -> None:
        if self._video:
            self._video.close()
            self._video = None

    def _from_arrays(self, arrays: Iterable[object]) -> Iterator[Decoded | Gap]:
        for index, array in enumerate(arrays):
            if isinstance(array, Decoded | Gap):  # pushed, with a time of its own
                yield array
            else:
                yield Decoded(to_bgr(array, f"frame {index}"), index / self._fps)

    def _from_pipe(self) -> Generator[Decoded | Damaged, None, None]:
        with closing(VideoFile(self._path, self._fps)) as video:
            self._expected = video.expected_frames
            yield from video

    def _read(self) -> Iterator[Decoded | Damaged]:
        path = self._path
        if path.suffix in _BAG_SUFFIXES or (path / "metadata.yaml").exists():
            extras.require("ros", "reading a bag")
            from streamseg.sources.ros_bag import BagFile

            self._video = BagFile(path, self._topic)
            self._expected = self._video.expected_frames
            yield from self._video
        elif path.is_dir() or images.is_image(path):
            paths = images.list_images(path) if path.is_dir() else [path]
            if not paths:
                raise StreamsegError(f"{path} holds no images")
            self._expected = len(paths)
            yield from images.read_images(paths, self._fps)
        else:
            self._video = VideoFile(path, self._fps)
            self._expected = self._video.expected_frames
            yield from self._video


class LiveInput:
    """Cameras, and files played like one: always decoded, and only the newest frame is kept."""

    def __init__(self, settings: SourceSettings) -> None:
        self._settings, self._uri = settings, str(settings.uri)
        self._file = None if cameras.is_camera(self._uri) else StoredInput(settings)
        self._connection = 0

    def files_read(self) -> Iterable[Path]:
        return self._file.files_read() if self._file else ()

    def check(self) -> Image | None:
        if not self._file:
            self._camera()
            return None
        first, path = self._file.check(), user_path(self._uri)
        if is_pipe(path):
            if self._settings.loop:
                raise StreamsegError(f"{name_of(path)} is a pipe, so it cannot loop; use --live")
        elif not path.is_file() or images.is_image(path) or path.suffix in _BAG_SUFFIXES:
            raise StreamsegError(f"{path} is not a video file, so it cannot be played as if live")
        return first

    def open(self, context: Context) -> None:
        settings, stall = self._settings, self._settings.stall_seconds
        # Giving up is for typing errors. Beside working cameras, or later on, it would be final.
        first_try = settings.connect_seconds if context.only_source else float("inf")
        connect_seconds = None if context.restarted else first_try
        feed, label, hang = self._feed()
        self._reader = LiveReader(
            feed, label, stall, hang, connect_seconds, context.wake, context.damage
        )
        self._start = context.durable_counters("start", 1)  # media time runs on after a restart
        self._offset: float | None = None

    def grab(self) -> Capture | Gap:
        reader = self._reader
        ended, connection = reader.ended, reader.connection
        if connection != self._connection:
            self._connection = connection
            return Gap.BREAK
        frame = reader.take()
        if frame is None:
            return Gap.END if ended else Gap.NOT_YET
        if frame.connection != connection:
            return Gap.NOT_YET
        if self._offset is None:
            began = frame.monotonic_time - frame.media_time
            self._offset = began - self._start[0] / 1e6 if self._start[0] else 0.0
            self._start[0] = self._start[0] or round(began * 1e6)
        media_time = float(round(frame.media_time + self._offset, 6))
        return Capture(
            frame.number, media_time, frame.wall_time, frame.monotonic_time, frame.show()
        )

    def progress(self) -> tuple[SourceState, int, int | None]:
        self._reader.watch()
        return self._reader.state, self._reader.decoded, None

    def close(self) -> None:
        self._reader.close()

    def _feed(self) -> tuple[Callable[[Sleep], Iterator[feeds.Arrival]], str, float]:
        """The feed, its name, and how long it may give no sign of life."""
        settings, path = self._settings, user_path(self._uri)
        stall, (least, most) = settings.stall_seconds, _OPEN_SECONDS
        if not self._file:
            camera = self._camera()
            timing = feeds.Timing(
                open_seconds=max(least, stall, min(settings.connect_seconds, most)),
                stall_seconds=stall,
                max_lag_seconds=settings.max_lag_seconds,
                poll_seconds=1 / (settings.camera_fps or _SNAPSHOTS_A_SECOND),
                fps=settings.fps,
            )
            feed = feeds.CameraFeed(camera, timing)
            return feed, camera.label, feed.longest_silence
        if is_pipe(path):
            return partial(feeds.pipe_feed, path, settings.fps), name_of(path), math.inf
        play = partial(feeds.file_feed, path, settings.fps, settings.speed, settings.loop)
        return play, self._uri, least + 2 * stall + 2

    def _camera(self) -> cameras.Camera:
        settings = self._settings
        if cameras.is_network(self._uri):
            login = os.environ.get(settings.username_env), os.environ.get(settings.password_env)
            ca_file = settings.ca_file and str(user_path(settings.ca_file))
            trust = Trust(ca_file, settings.tls_name)
            return cameras.network_camera(self._uri, login, settings.transport, trust)
        wishes = settings.camera_size, settings.camera_fps, settings.camera_format
        return cameras.local_camera(self._uri, *wishes)
