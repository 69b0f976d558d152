"""Labels as lossless video: FFV1, 16-bit grey, in Matroska."""

from pathlib import Path

import av

from streamseg.base.results import Result
from streamseg.outputs.destinations import next_part
from streamseg.outputs.video_writer import Recorder


class LabelVideoWriter:
    """Scaling would spoil labels, so a new frame size begins a new file: out.2.mkv and so on."""

    def __init__(self, path: Path, resume: bool) -> None:
        self._path = path
        self._recorder = Recorder(next_part(path) if resume else path)

    def write(self, result: Result) -> None:
        stream, (height, width) = self._recorder.stream, result.runs.shape
        encoder = stream.codec_context if stream else None
        if encoder and (encoder.height, encoder.width) != (height, width):
            self._recorder.close()
            self._recorder = Recorder(next_part(self._path))
        if not self._recorder.stream:
            self._recorder.add_stream("ffv1", (width, height), "gray16le", {})
        self._recorder.write(
            av.VideoFrame.from_ndarray(result.labels, "gray16le"), result.media_time
        )

    def close(self) -> None:
        self._recorder.close()
