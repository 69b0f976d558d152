"""The source: reads frames, and makes the reduced copy that the work is done on."""

import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from streamseg.errors import StreamsegError
from streamseg.media import images
from streamseg.media.frames import Decoded, to_bgr
from streamseg.media.video_file import VideoFile
from streamseg.results import Stamp
from streamseg.runtime.messages import Frame, Message, Picture
from streamseg.runtime.node import Capture, Gap, NodeSettings, Source
from streamseg.vision.scaling import reduced_shape, shrink


class SourceSettings(NodeSettings, frozen=True):
    uri: Annotated[str, Meta(description="a video, an image or a folder of images")] = ""
    max_frames: Annotated[int, Meta(ge=1, description="stop after this many frames")] | None = None
    fps: Annotated[
        float, Meta(ge=0.001, le=1000, description="the rate of frames that carry no times")
    ] = 30.0
    work_pixels: Annotated[
        int, Meta(ge=1024, le=1_000_000, description="the area to which frames are reduced")
    ] = 57_600


class VideoSource(Source):
    """Reads a video, an image or a folder of images."""

    Settings = SourceSettings
    settings: SourceSettings
    outputs = (Picture, Frame)
    arrays: Iterable[object] | None = None  # read in place of `uri`, in the caller's process

    def __init__(self, settings: SourceSettings) -> None:
        super().__init__(settings)
        self.max_frames = settings.max_frames
        self._path = Path(settings.uri).expanduser()
        self._video: VideoFile | None = None
        self._next: Capture | None = None
        self._shape: tuple[int, ...] | None = None

    def files_read(self) -> Iterable[Path]:
        # Labels are named for their image, so its folder is as much the input as it is.
        if images.is_image(self._path):
            return self._path, self._path.parent
        if self.settings.uri and os.path.isdir(self._path):  # noqa: PTH112, it never raises
            return self._path, *images.list_images(self._path)
        return [self._path] if self.settings.uri else []

    def check(self, facts: dict[str, int]) -> None:
        path = self._path
        if self.arrays is not None:
            return
        if not self.settings.uri:
            raise StreamsegError("the source has no uri; give one with --set source.uri=FILE")
        try:
            size = path.stat().st_size
        except OSError as error:
            raise StreamsegError(f"cannot read {self.settings.uri}: {error.strerror}") from None
        if path.is_file() and not size:
            raise StreamsegError(f"{path} is empty")
        if path.is_file() or path.is_dir():  # a pipe can be read only once
            try:
                next(self._read())
            finally:
                self.close()

    def open(self) -> None:
        self._frames = self._read()

    def grab(self) -> Capture | Gap:
        capture, self._next = self._next or self._decode(), None
        if isinstance(capture, Gap):
            return capture
        shape, self._shape = self._shape, capture.content.shape
        if shape not in (None, self._shape):
            self._next = capture
            return Gap.BREAK
        return capture

    def process(self, stamp: Stamp, capture: Capture) -> Iterator[Message]:
        image = capture.content
        self.frame_bytes = image.nbytes
        self.decoded = capture.number + 1
        yield Frame(stamp, shrink(image, reduced_shape(image.shape, self.settings.work_pixels)))
        yield Picture(stamp, image)

    def close(self) -> None:
        if self._video:
            self._video.close()

    def _decode(self) -> Capture | Gap:
        frame = next(self._frames, None)
        if frame is None:
            return Gap.END
        now = time.time(), time.monotonic()
        return Capture(self.decoded, frame.time, *now, frame.image, frame.name)

    def _read(self) -> Iterator[Decoded]:
        path, fps = self._path, self.settings.fps
        if self.arrays is not None:
            for index, array in enumerate(self.arrays):
                yield Decoded(to_bgr(array, f"frame {index}"), index / fps)
        elif path.is_dir() or images.is_image(path):
            paths = images.list_images(path) if path.is_dir() else [path]
            if not paths:
                raise StreamsegError(f"{path} holds no images")
            self.expected_frames = len(paths)
            yield from images.read_images(paths, fps)
        else:
            self._video = VideoFile(path, fps)
            self.expected_frames = self._video.expected_frames
            yield from self._video
