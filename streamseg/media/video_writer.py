"""Writes H.264 that a browser plays, in fragments, so that a cut-off file is still readable."""

import itertools
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.frame import PictureType

from streamseg.arrays import Image
from streamseg.errors import StreamsegError
from streamseg.media.outputs import check_file, writing

_FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
_TICKS = 90_000  # a second
_FRAGMENT_SECONDS = 0.5
_KEYFRAME_SECONDS = 2.0
_BT601, _BT709, _LIMITED_RANGE = 6, 1, 1  # FFmpeg's numbers


class VideoWriter:
    """The first frame sets the size; frames of another size are fitted into it."""

    def __init__(self, path: Path, endless: bool) -> None:
        self._path = path
        # A finished file gets an ordinary index. An endless one must not collect it in memory.
        layout = "empty_moov+default_base_moof+skip_trailer" if endless else "hybrid_fragmented"
        kind = _FORMATS[path.suffix.lower()]
        options = {"movflags": layout, "frag_duration": str(int(_FRAGMENT_SECONDS * 1e6))}
        if kind == "matroska":
            options = {"cluster_time_limit": str(int(_FRAGMENT_SECONDS * 1e3))}
        options["flush_packets"] = "1"
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._container = av.open(f"file:{path}", "w", kind, container_options=options)
        self._stream: av.VideoStream | None = None
        self._held: av.Packet | None = None  # until the next one tells its duration
        self._duration = _TICKS // 30
        self._ticks = self._keyframe = -1

    @staticmethod
    def check(path: Path, overwrite: bool) -> None:
        check_file(path, overwrite)
        if path.suffix.lower() not in _FORMATS:
            raise StreamsegError(f"cannot write {path}: use one of {', '.join(_FORMATS)}")

    def write(self, image: Image, time: float) -> None:
        if self._stream is None:
            self._stream, self._start = self._add_stream(image), time
        fitted = _fit(image, self._stream.width, self._stream.height)
        planes = cv2.cvtColor(fitted, cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        self._ticks = max(self._ticks + _TICKS // 1000, round((time - self._start) * _TICKS))
        if self._keyframe < 0:
            self._ticks = 0
        frame.pts, frame.time_base = self._ticks, Fraction(1, _TICKS)
        if self._keyframe < 0 or self._ticks - self._keyframe >= _KEYFRAME_SECONDS * _TICKS:
            frame.pict_type, self._keyframe = PictureType.I, self._ticks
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

    def _add_stream(self, image: Image) -> av.VideoStream:
        options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "24"}
        stream = self._container.add_stream("libx264", 30, options)
        # 4:2:0, the only chroma that every browser plays, needs even sides.
        stream.height, stream.width = (side + side % 2 for side in image.shape[:2])
        stream.pix_fmt = "yuv420p"
        codec = stream.codec_context
        stream.time_base = codec.time_base = Fraction(1, _TICKS)
        codec.thread_count = 1
        codec.colorspace, codec.color_range = _BT601, _LIMITED_RANGE  # as OpenCV converts
        codec.color_primaries = codec.color_trc = _BT709
        return stream


def next_part(path: Path) -> Path:
    """Where a recording goes on after a restart: the first free of out.mp4, out.2.mp4, ..."""
    parts = (path.with_suffix(f".{number}{path.suffix}") for number in itertools.count(2))
    return next(part for part in itertools.chain([path], parts) if not part.exists())


def _fit(image: Image, width: int, height: int) -> Image:
    rows, columns = image.shape[:2]
    if (rows, columns) == (height, width):
        return image
    if height - rows in (0, 1) and width - columns in (0, 1):
        return cv2.copyMakeBorder(image, 0, height - rows, 0, width - columns, cv2.BORDER_REPLICATE)
    scale = min(width / columns, height / rows)
    rows, columns = max(1, round(rows * scale)), max(1, round(columns * scale))
    top, left = (height - rows) // 2, (width - columns) // 2
    canvas = np.zeros((height, width, 3), np.uint8)
    canvas[top : top + rows, left : left + columns] = cv2.resize(image, (columns, rows))
    return canvas
