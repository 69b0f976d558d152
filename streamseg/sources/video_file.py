"""Reads a video from a file or a pipe, and tells when it is cut short or damaged."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer

from streamseg.base.damage import Damaged
from streamseg.base.errors import StreamsegError
from streamseg.sources.clock import Clock, timed
from streamseg.sources.decoder import PIXEL_LIMIT, Decoder, Frame
from streamseg.sources.frames import Decoded

STDIN = Path("-")
_SLACK_SECONDS = 0.15


def is_pipe(path: Path) -> bool:
    """Whether it can be read only once."""
    try:
        return path == STDIN or stat.S_ISFIFO(path.stat().st_mode)
    except (OSError, ValueError):
        return False


def name_of(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


def open_video(path: Path, options: dict[str, str]) -> InputContainer:
    if path == STDIN and os.isatty(0):
        raise StreamsegError("standard input is a terminal; pipe a video into it")
    # A playlist must not reach out to the network.
    options = options | PIXEL_LIMIT | {"protocol_whitelist": "file,pipe"}
    try:
        return av.open("pipe:0" if path == STDIN else f"file:{path}", options=options)
    except av.FFmpegError as error:
        readable = isinstance(error, av.InvalidDataError | av.error.EOFError)
        reason = "it is not a video, or it was cut short" if readable else error.strerror
        raise StreamsegError(f"cannot read {name_of(path)}: {reason}") from None


class VideoFile:
    """Iterate once. A fault in the file is raised after the frames that could be read."""

    def __init__(self, path: Path, fallback_fps: float) -> None:
        self._path, self._name = path, name_of(path)
        self._container = open_video(path, {})
        try:
            self.decoder = Decoder(self._container, self._name, live=False)
        except StreamsegError:
            self.close()
            raise
        self._stream = self.decoder.stream
        self.fps = self.decoder.rate(fallback_fps)
        seconds = (self._container.duration or 0) / av.time_base
        self.expected_frames = self._stream.frames or round(seconds * self.fps) or None
        self._reached, self._broke_off = 0.0, False

    def __iter__(self) -> Iterator[Decoded | Damaged]:
        for frame, time in self.timed_frames():
            if isinstance(frame, Damaged):
                yield frame
            else:
                yield Decoded(self.decoder.display.show(frame), round(time, 6))

    def timed_frames(self) -> Iterator[tuple[Frame, float]]:
        return timed(self._frames(), Clock(1 / self.fps), self.decoder.stamp)

    def close(self) -> None:
        self._container.close()

    def _frames(self) -> Iterator[Frame]:
        count = damaged = 0
        for frame in self.decoder.frames(self._packets()):
            if isinstance(frame, Damaged):
                damaged += frame.frames
            else:
                count += 1
            yield frame
        if not count and is_pipe(self._path) and "mp4" in self._container.format.name:
            raise StreamsegError(
                f"{self._name} is an MP4 with its index at the end, which a pipe cannot reach; "
                "name the file, or send MPEG-TS"
            )
        if self.decoder.ends_badly or self._broke_off or self._is_short():
            raise StreamsegError(f"{self._name} was cut short after {count} frames")
        if damaged:
            raise StreamsegError(
                f"{self._name} is damaged: {damaged} frames are missing or could not be decoded"
            )
        if not count:
            raise StreamsegError(f"{self._name} holds no frames")

    def _packets(self) -> Iterator[av.Packet]:
        """The video's packets. Those of every stream show how far the file reaches."""
        try:
            for packet in self._container.demux():
                if packet.size and packet.pts is not None and packet.time_base:
                    end = (packet.pts + (packet.duration or 0)) * packet.time_base
                    self._reached = max(self._reached, float(end))
                if packet.size and packet.stream is self._stream:
                    yield packet
        except av.FFmpegError:
            self._broke_off = True

    def _is_short(self) -> bool:
        """Whether the file promises more than it held. Most demuxers just stop at the cut."""
        kind, stream, piped = self._container.format.name, self._stream, is_pipe(self._path)
        if "mp4" in kind and not piped and len(stream.index_entries):
            last = stream.index_entries[-1]
            return last.pos + last.size > self._path.stat().st_size
        promised = 0.0
        if kind == "avi" and stream.time_base and not piped:  # into a pipe goes a made-up length
            promised = float(stream.frames * stream.time_base)
        elif "matroska" in kind or kind == "flv":
            promised = (self._container.duration or 0) / av.time_base
        return self._reached + max(_SLACK_SECONDS, 1.5 / self.fps) < promised
