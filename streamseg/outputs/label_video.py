"""Labels as lossless video: FFV1, 16-bit grey, in Matroska."""

import av

from streamseg.base.results import Result
from streamseg.outputs.destinations import next_part
from streamseg.outputs.recorder import Recorder
from streamseg.outputs.writer import Target, Writer


class LabelVideoWriter(Writer):
    """Scaling would spoil labels, so a new frame size begins a new file: out.2.mkv and so on."""

    def __init__(self, target: Target) -> None:
        self._path, self._recorder = target.path, Recorder(target.first_part())

    def write(self, result: Result, picture: object) -> None:
        size = result.runs.shape[::-1]
        if self._recorder.size not in ((), size):
            self._recorder.close()
            self._recorder = Recorder(next_part(self._path))
        if not self._recorder.size:
            self._recorder.add_stream("ffv1", size, "gray16le", {})
        self._recorder.write(
            av.VideoFrame.from_ndarray(result.labels, "gray16le"), result.media_time
        )

    def close(self) -> None:
        self._recorder.close()
