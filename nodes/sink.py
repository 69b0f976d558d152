"""The sink: hands results to subscribers, to files, or to the calling program."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from streamseg.live.endpoints import zmq_endpoint
from streamseg.live.publisher import Publisher
from streamseg.media.jsonl_writer import STANDARD_OUTPUT, JsonlWriter
from streamseg.media.label_writer import LabelWriter
from streamseg.media.outputs import check_file
from streamseg.media.overlay import overlay
from streamseg.media.video_writer import VideoWriter, next_part
from streamseg.results import Result
from streamseg.runtime.messages import Picture, Segmentation
from streamseg.runtime.node import Node, NodeSettings, SourceState


class SinkSettings(NodeSettings, frozen=True):
    labels: Annotated[str, Meta(description="a folder for one 16-bit PNG a frame")] = ""
    video: Annotated[str, Meta(description="a file for the overlay")] = ""
    jsonl: Annotated[str, Meta(description="a file for JSON lines; - is standard output")] = ""
    publish: Annotated[str | int, Meta(description="PORT, HOST:PORT or ipc://PATH")] = ""
    overwrite: Annotated[bool, Meta(description="replace existing output")] = False


class Sink(Node):
    """Publishes results, and writes labels, JSON lines and the overlay."""

    Settings = SinkSettings
    settings: SinkSettings
    deliver: Callable[[Result], None] | None = None  # in the caller's process

    def __init__(self, settings: SinkSettings) -> None:
        super().__init__(settings)
        self._labels, self._video, self._jsonl = (
            Path(path).expanduser() if path else None
            for path in (settings.labels, settings.video, settings.jsonl)
        )
        self.inputs = (Segmentation, Picture) if self._video else (Segmentation,)
        self._writers: list[JsonlWriter | LabelWriter] | None = None
        self._publisher: Publisher | None = None
        self._open_writers = ExitStack()

    def files_written(self) -> list[Path]:
        paths = (self._labels, self._video, self._jsonl)
        return [path for path in paths if path and path != STANDARD_OUTPUT]

    def check(self, facts: dict[str, int]) -> None:
        if self.settings.publish:
            zmq_endpoint(str(self.settings.publish))
        if self._labels:
            LabelWriter.check(self._labels, self.settings.overwrite)
        if self._video:
            VideoWriter.check(self._video, self.settings.overwrite)
        if self._jsonl and self._jsonl != STANDARD_OUTPUT:
            check_file(self._jsonl, self.settings.overwrite)

    def open(self) -> None:
        if self.settings.publish:
            publisher = Publisher(
                str(self.settings.publish), self.context.source, self.context.live
            )
            self._publisher = self._open_writers.enter_context(closing(publisher))

    def notice(self, state: SourceState) -> None:
        if self._publisher:
            self._publisher.report(state)

    def process(self, segmentation: Segmentation, picture: Picture | None = None) -> None:
        if self._writers is None:
            self._writers = self._start_writing()
        result = segmentation.result()
        if self._publisher:
            self._publisher.write(result)
        if self.deliver:
            self.deliver(result)
        for writer in self._writers:
            writer.write(result)
        if picture:
            self._recorder.write(overlay(picture.image, result.labels), result.media_time)

    def close(self) -> None:
        self._open_writers.close()

    def _start_writing(self) -> list[JsonlWriter | LabelWriter]:
        """Only at the first result, so that a run that never starts replaces nothing."""
        begun = self.context.durable_counters(1)
        resume, keep = bool(begun[0]), self._open_writers.enter_context
        writers: list[JsonlWriter | LabelWriter] = []
        if self._jsonl:
            writers.append(keep(closing(JsonlWriter(self._jsonl, resume))))
        if self._labels:
            writers.append(keep(closing(LabelWriter(self._labels, resume))))
        if self._video:
            path = next_part(self._video) if resume else self._video
            self._recorder = keep(closing(VideoWriter(path, endless=self.context.live)))
        begun[0] = 1
        return writers
