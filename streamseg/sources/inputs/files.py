"""What is on disk: videos, images and ROS 2 bags, and a video played as if live."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from streamseg.arrays import Image
from streamseg.base import extras
from streamseg.base.errors import StreamsegError, redact
from streamseg.sources import images
from streamseg.sources.frames import Decoded
from streamseg.sources.inputs.base import Frames, LiveInput, StoredInput
from streamseg.sources.live.arrivals import Arrival, shown
from streamseg.sources.live.pacing import Sleep, paced
from streamseg.sources.video_file import VideoFile

_BAG_SUFFIXES = (".mcap", ".db3")


class FileInput(StoredInput):
    def files_read(self) -> Iterable[Path]:
        return [self.path] if self.uri else []

    def check(self) -> Image | None:
        if not self.uri:
            raise StreamsegError("the source has no uri; give one with --set source.uri=FILE")
        try:
            size = self.path.stat().st_size
        except OSError as error:
            safe = redact(self.uri)
            hint = "" if safe == self.uri else "; a URL begins with rtsp:// or the like"
            raise StreamsegError(f"cannot read {safe}: {error.strerror}{hint}") from None
        if self.path.is_file() and not size:
            raise StreamsegError(f"{self.path} is empty")
        if not (self.path.is_file() or self.path.is_dir()):
            return None
        with closing(self.frames()) as frames:
            for frame in frames:
                if isinstance(frame, Decoded):
                    return frame.image
        raise StreamsegError(f"every frame of {self.path} is damaged")


class VideoInput(FileInput):
    def frames(self) -> Frames:
        with closing(VideoFile(self.path, self.settings.fps)) as video:
            self.expected_frames = video.expected_frames
            yield from video


class ImageInput(FileInput):
    def recognises(self) -> bool:
        return self._is_folder() or images.is_image(self.path)

    def files_read(self) -> Iterable[Path]:
        # Labels are named for their image, so they would replace a PNG in its own folder.
        if self.path.suffix.lower() == ".png":
            return self.path, self.path.parent
        return self.path, *self._paths()

    def frames(self) -> Frames:
        paths = self._paths()
        if not paths:
            raise StreamsegError(f"{self.path} holds no images")
        self.expected_frames = len(paths)
        yield from images.read_images(paths, self.settings.fps)

    def _is_folder(self) -> bool:
        return os.path.isdir(self.uri and self.path)  # noqa: PTH112, it never raises; Path('') is .

    def _paths(self) -> list[Path]:
        return images.list_images(self.path) if self._is_folder() else [self.path]


class BagInput(FileInput):
    def recognises(self) -> bool:
        has_metadata = os.path.exists(self.uri and self.path / "metadata.yaml")  # noqa: PTH110
        return has_metadata or self.path.suffix in _BAG_SUFFIXES

    def files_read(self) -> Iterable[Path]:
        if not os.path.isdir(self.path):  # noqa: PTH112
            return [self.path]
        return self.path, *(file for end in _BAG_SUFFIXES for file in self.path.glob(f"*{end}"))

    def frames(self) -> Frames:
        extras.require("ros", "reading a bag")
        from streamseg.sources.ros_bag import BagFile

        with closing(BagFile(self.path, self.settings.topic, self.settings.camera_info)) as bag:
            self.expected_frames = bag.expected_frames
            yield from bag


class ReplayInput(LiveInput):
    """A video file, played as a camera would send it."""

    def recognises(self) -> bool:
        return self.settings.live or self.settings.loop

    def files_read(self) -> Iterable[Path]:
        return VideoInput(self.settings).files_read()

    def check(self) -> Image | None:
        if not any(kind(self.settings).recognises() for kind in (BagInput, ImageInput)):
            first = VideoInput(self.settings).check()
            if self.path.is_file():
                return first
        raise StreamsegError(
            f"{redact(self.uri)} is not a video file, so it cannot be played as if live"
        )

    def longest_silence(self) -> float:
        return 2 * self.settings.stall_seconds + 5

    def feed(self, sleep: Sleep) -> Iterator[Arrival]:
        speed = self.settings.speed
        while True:
            with closing(VideoFile(self.path, self.settings.fps)) as video:
                for frame, seconds in paced(video.timed_frames(), speed, sleep):
                    yield shown(frame, video.decoder), seconds / speed
            if not self.settings.loop:
                return
            sleep(1 / video.fps / speed)
