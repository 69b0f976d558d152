"""Writes video in fragments, so that a file that is cut off is still readable."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.frame import PictureType

from streamseg.arrays import Image
from streamseg.outputs.destinations import writing

FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
_TICKS = 90_000  # a second
_FRAGMENT_MS = 500
_KEYFRAME_SECONDS = 2.0
_BT601, _BT709, _LIMITED_RANGE = 6, 1, 1  # FFmpeg's numbers


class Recorder:
    """One video stream in one file, with each frame at the time that it is given."""

    def __init__(self, path: Path, endless: bool = False) -> None:
        self._path, kind = path, FORMATS[path.suffix.lower()]
        # A finished file gets an ordinary index. An endless one must not collect it in memory.
        layout = "empty_moov+default_base_moof+skip_trailer" if endless else "hybrid_fragmented"
        options = {"movflags": layout, "frag_duration": str(1000 * _FRAGMENT_MS)}
        if kind == "matroska":
            options = {"cluster_time_limit": str(_FRAGMENT_MS)}
        options["flush_packets"] = "1"
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._container = av.open(f"file:{path}", "w", kind, container_options=options)
        self.stream: av.VideoStream | None = None
        self._held: av.Packet | None = None  # until the next one tells its duration
        self._duration = _TICKS // 30
        self._start: float | None = None

    def add_stream(
        self, codec: str, size: tuple[int, int], pixels: str, options: dict[str, str]
    ) -> av.VideoStream:
        stream = self._container.add_stream(codec, 30, options)
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        (encoder.width, encoder.height), encoder.pix_fmt = size, pixels
        stream.time_base = encoder.time_base = Fraction(1, _TICKS)
        encoder.thread_count = 1
        self.stream = stream
        return stream

    def write(self, frame: av.VideoFrame, time: float) -> None:
        assert self.stream
        if self._start is None:
            self._start, self._ticks, self._next_keyframe = time, 0, 0.0
        else:  # Matroska counts in milliseconds, and no two frames may share one
            self._ticks = max(self._ticks + _TICKS // 1000, round((time - self._start) * _TICKS))
        frame.pts, frame.time_base = self._ticks, Fraction(1, _TICKS)
        if self._ticks >= self._next_keyframe:
            frame.pict_type = PictureType.I
            self._next_keyframe = self._ticks + _KEYFRAME_SECONDS * _TICKS
        with writing(self._path):
            for packet in self.stream.encode(frame):
                self._mux(packet)

    def close(self) -> None:
        with writing(self._path), self._container:
            for packet in self.stream.encode(None) if self.stream else ():
                self._mux(packet)
            self._mux(None)

    def _mux(self, following: av.Packet | None) -> None:
        held, self._held = self._held, following
        if held is not None:
            if following is not None:
                self._duration = (following.pts or 0) - (held.pts or 0)
            held.duration = self._duration
            self._container.mux(held)


class VideoWriter:
    """H.264 that a browser plays. The first frame sets the size; others are fitted into it."""

    def __init__(self, path: Path, endless: bool) -> None:
        self._recorder = Recorder(path, endless)

    def write(self, image: Image, time: float) -> None:
        encoder = (self._recorder.stream or self._add_stream(image)).codec_context
        planes = cv2.cvtColor(_fit(image, encoder.width, encoder.height), cv2.COLOR_BGR2YUV_I420)
        self._recorder.write(av.VideoFrame.from_numpy_buffer(planes, "yuv420p"), time)

    def close(self) -> None:
        self._recorder.close()

    def _add_stream(self, image: Image) -> av.VideoStream:
        # 4:2:0, the only chroma that every browser plays, needs even sides.
        height, width = (side + side % 2 for side in image.shape[:2])
        options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "24"}
        stream = self._recorder.add_stream("libx264", (width, height), "yuv420p", options)
        codec = stream.codec_context
        codec.colorspace, codec.color_range = _BT601, _LIMITED_RANGE  # as OpenCV converts
        codec.color_primaries = codec.color_trc = _BT709
        return stream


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
