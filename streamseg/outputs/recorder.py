"""Writes video in fragments, so that a file that is cut off is still readable."""

from fractions import Fraction
from pathlib import Path

import av
from av.video.frame import PictureType

from streamseg.outputs.destinations import writing

_FORMATS = {".mov": "mov", ".mkv": "matroska"}
_TICKS = 90_000  # a second
_FRAGMENT_MS = 500
_KEYFRAME_SECONDS = 2.0
_LONGEST_HEADER = 1024  # bytes


def has_frames(path: Path) -> bool:
    """False of a file that was cut off before its first fragment."""
    try:
        with av.open(f"file:{path}", container_options={"probesize": "32"}) as container:
            return any(packet.size for packet in container.demux())
    except (av.InvalidDataError, av.EOFError):
        return False
    except av.FFmpegError:  # Matroska gives an I/O error for a cut header, but so does a bad disk
        return path.stat().st_size > _LONGEST_HEADER


class Recorder:
    """One video stream in one file, with each frame at the time that it is given."""

    def __init__(self, path: Path, endless: bool = False) -> None:
        self._path, kind = path, _FORMATS.get(path.suffix.lower(), "mp4")
        # A finished file gets an ordinary index. An endless one must not collect it in memory.
        layout = "empty_moov+default_base_moof+skip_trailer" if endless else "hybrid_fragmented"
        options = {"movflags": layout, "frag_duration": str(1000 * _FRAGMENT_MS)}
        if kind == "matroska":
            options = {"cluster_time_limit": str(_FRAGMENT_MS)}
        options["flush_packets"] = "1"
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._container = av.open(f"file:{path}", "w", kind, container_options=options)
        self._stream: av.VideoStream | None = None
        self.size: tuple[int, ...] = ()  # width and height, once it has a stream
        self._held: av.Packet | None = None  # until the next one tells its duration
        self._duration = _TICKS // 30
        self._start: float | None = None

    def add_stream(
        self, codec: str, size: tuple[int, int], pixels: str, options: dict[str, str]
    ) -> av.VideoCodecContext:
        stream = self._container.add_stream(codec, 30, options)
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        (encoder.width, encoder.height), encoder.pix_fmt = size, pixels
        stream.time_base = encoder.time_base = Fraction(1, _TICKS)
        encoder.thread_count = 1
        self._stream, self.size = stream, size
        return encoder

    def write(self, frame: av.VideoFrame, time: float) -> None:
        assert self._stream
        if self._start is None:
            self._start, self._ticks, self._next_keyframe = time, 0, 0.0
            with writing(self._path):
                self._container.start_encoding()  # opens the file, which may be renamed from now on
        else:  # Matroska counts in milliseconds, and no two frames may share one
            self._ticks = max(self._ticks + _TICKS // 1000, round((time - self._start) * _TICKS))
        frame.pts, frame.time_base = self._ticks, Fraction(1, _TICKS)
        if self._ticks >= self._next_keyframe:
            frame.pict_type = PictureType.I
            self._next_keyframe = self._ticks + _KEYFRAME_SECONDS * _TICKS
        with writing(self._path):
            for packet in self._stream.encode(frame):
                self._mux(packet)

    def close(self) -> None:
        with writing(self._path), self._container:
            for packet in self._stream.encode(None) if self._stream else ():
                self._mux(packet)
            self._mux(None)

    def _mux(self, following: av.Packet | None) -> None:
        held, self._held = self._held, following
        if held is not None:
            if following is not None:
                self._duration = (following.pts or 0) - (held.pts or 0)
            held.duration = self._duration
            self._container.mux(held)
