"""Reads a video file, and tells when it is cut short or damaged."""

from collections.abc import Iterator
from pathlib import Path

import av
from av.stream import Disposition

from streamseg.errors import StreamsegError
from streamseg.media.display import Display
from streamseg.media.frames import MOST_PIXELS, Decoded, check_size

_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg would draw these as ANSI art
_SLACK_SECONDS = 0.15


class VideoFile:
    """Iterate once. A fault in the file is raised after the frames that could be read."""

    def __init__(self, path: Path, fallback_fps: float) -> None:
        self._path = path
        # A playlist must not reach out to the network. Padding counts towards max_pixels.
        options = {"protocol_whitelist": "file", "max_pixels": str(2 * MOST_PIXELS)}
        try:
            self._container = av.open(f"file:{path}", options=options)
        except av.FFmpegError as error:
            readable = isinstance(error, av.InvalidDataError | av.error.EOFError)
            reason = "it is not a video, or it was cut short" if readable else error.strerror
            raise StreamsegError(f"cannot read {path}: {reason}") from None
        try:
            self._stream = self._choose_stream()
        except StreamsegError:
            self.close()
            raise
        self.fps = float(self._stream.guessed_rate or self._stream.average_rate or fallback_fps)
        seconds = (self._container.duration or 0) / av.time_base
        self.expected_frames = self._stream.frames or round(seconds * self.fps) or None
        self.display = Display(self._stream, path)

    def __iter__(self) -> Iterator[Decoded]:
        for frame, time in self.timed_frames():
            yield Decoded(self.display.show(frame), time)

    def timed_frames(self) -> Iterator[tuple[av.VideoFrame, float]]:
        """Frames with times that rise from 0, even where timestamps are missing or restart."""
        previous, offset = -1 / self.fps, None
        for frame in self._frames():
            time = previous + 1 / self.fps
            if frame.time is not None:
                if offset is None or frame.time + offset <= previous:
                    offset = time - frame.time
                time = frame.time + offset
            previous = time
            yield frame, round(time, 6)

    def close(self) -> None:
        self._container.close()

    def _choose_stream(self) -> av.VideoStream:
        streams = self._container.streams
        moving = [s for s in streams.video if not s.disposition & Disposition.attached_pic]
        if not moving or self._container.format.name in _TEXT_FORMATS:
            reason = "has sound but no video" if streams.audio else "is not a video"
            raise StreamsegError(f"{self._path} {reason}")
        stream = moving[0]
        if stream.codec_context is None:
            raise StreamsegError(f"{self._path} has a video codec that cannot be decoded")
        check_size(stream.codec_context.width, stream.codec_context.height, self._path)
        stream.codec_context.thread_count = 1
        stream.codec_context.options = {"max_pixels": str(2 * MOST_PIXELS)}
        return stream

    def _frames(self) -> Iterator[av.VideoFrame]:
        count = damaged = 0
        reached, ends_badly = 0.0, False
        for packet in self._packets():
            if packet is not None and packet.pts is not None and packet.time_base:
                end = (packet.pts + (packet.duration or 0)) * packet.time_base
                reached = max(reached, float(end))
            if packet is not None and packet.stream is not self._stream:
                continue
            try:
                frames = self._stream.decode(packet)
                ends_badly = packet.is_corrupt if packet is not None else ends_badly
            except av.FFmpegError:
                frames, damaged, ends_badly = [], damaged + 1, True
            for frame in frames:
                frame.time_base = self._stream.time_base or frame.time_base
                count += 1
                yield frame
        if ends_badly or self._broke_off or self._is_short(reached):
            raise StreamsegError(f"{self._path} was cut short after {count} frames")
        if damaged:
            raise StreamsegError(f"{self._path} is damaged: {damaged} frames could not be decoded")
        if not count:
            raise StreamsegError(f"{self._path} holds no frames")

    def _packets(self) -> Iterator[av.Packet | None]:
        """The packets of all streams, then None to flush the decoder."""
        self._broke_off = False
        try:
            yield from (packet for packet in self._container.demux() if packet.size)
        except av.FFmpegError:
            self._broke_off = True
        yield None

    def _is_short(self, reached: float) -> bool:
        """Whether the file promises more than it held. Most demuxers just stop at the cut."""
        kind, stream = self._container.format.name, self._stream
        if "mp4" in kind and self._path.is_file() and len(stream.index_entries):
            last = stream.index_entries[-1]
            return last.pos + last.size > self._path.stat().st_size
        promised = 0.0
        if kind == "avi" and stream.time_base:
            promised = float(stream.frames * stream.time_base)
        elif "matroska" in kind or kind == "flv":
            promised = (self._container.duration or 0) / av.time_base
        return reached + max(_SLACK_SECONDS, 1.5 / self.fps) < promised
