"""The overlay as H.264 that a browser plays, and labels as lossless 16-bit FFV1 in Matroska."""

from pathlib import Path

import av
import cv2
import numpy as np

from streamseg.arrays import Image
from streamseg.base.results import Result
from streamseg.outputs.annotations import annotate
from streamseg.outputs.destinations import next_part
from streamseg.outputs.overlay import overlay
from streamseg.outputs.recorder import Recorder, has_frames
from streamseg.outputs.writer import Target, Writer

_BT601, _BT709, _LIMITED_RANGE = 6, 1, 1  # FFmpeg's numbers


class _VideoWriter(Writer):
    _recorder: Recorder

    @staticmethod
    def salvage(path: Path) -> bool:
        return has_frames(path)

    def close(self) -> None:
        self._recorder.close()


class OverlayWriter(_VideoWriter):
    def __init__(self, target: Target) -> None:
        self._recorder = Recorder(target.first_part(), endless=target.live)

    def write(self, result: Result, picture: Image | None) -> None:
        assert picture is not None
        image = overlay(picture, result.runs)
        annotate(image, result)
        write_h264(self._recorder, image, result.media_time)


class LabelVideoWriter(_VideoWriter):
    """Scaling would spoil labels, so a new frame size begins a new file: out.2.mkv and so on."""

    def __init__(self, target: Target) -> None:
        self._path, self._recorder = target.path, Recorder(target.first_part())

    def takes(self, result: Result) -> bool:
        return self._recorder.size in ((), result.runs.shape[::-1])

    def write(self, result: Result, picture: object) -> None:
        size = result.runs.shape[::-1]
        if not self.takes(result):
            self._recorder.close()
            self._recorder = Recorder(next_part(self._path))
        if not self._recorder.size:
            self._recorder.add_stream("ffv1", size, "gray16le", {})
        frame = av.VideoFrame.from_ndarray(result.labels, "gray16le")
        self._recorder.write(frame, result.media_time)


def write_h264(recorder: Recorder, image: Image, time: float) -> None:
    """The first frame sets the size; others are fitted into it."""
    if not recorder.size:
        # 4:2:0, the only chroma that every browser plays, needs even sides.
        height, width = (side + side % 2 for side in image.shape[:2])
        options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "24"}
        codec = recorder.add_stream("libx264", (width, height), "yuv420p", options)
        codec.colorspace, codec.color_range = _BT601, _LIMITED_RANGE  # as OpenCV converts
        codec.color_primaries = codec.color_trc = _BT709
    planes = cv2.cvtColor(_fit(image, *recorder.size), cv2.COLOR_BGR2YUV_I420)
    recorder.write(av.VideoFrame.from_numpy_buffer(planes, "yuv420p"), time)


def _fit(image: Image, width: int, height: int) -> Image:
    rows, columns = image.shape[:2]
    if (rows, columns) == (height, width):
        return image
    if height - rows in (0, 1) and width - columns in (0, 1):
        return cv2.copyMakeBorder(image, 0, height - rows, 0, width - columns, cv2.BORDER_REPLICATE)
    scale = min(width / columns, height / rows)
    rows, columns = max(1, round(rows * scale)), max(1, round(columns * scale))
    top, left = (height - rows) // 2, (width - columns) // 2
    padded = np.zeros((height, width, 3), np.uint8)
    padded[top : top + rows, left : left + columns] = cv2.resize(image, (columns, rows))
    return padded
