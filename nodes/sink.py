"""The sink: hands results to subscribers, to files, or to the calling program."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Annotated, Protocol

from msgspec import Meta

from streamseg.base import extras
from streamseg.base.errors import StreamsegError
from streamseg.base.paths import user_path
from streamseg.base.results import Result
from streamseg.net.endpoints import zmq_endpoint
from streamseg.net.publisher import Publisher
from streamseg.outputs.claims import claiming
from streamseg.outputs.destinations import check_file, next_part
from streamseg.outputs.jsonl import STANDARD_OUTPUT, JsonlWriter
from streamseg.outputs.label_images import LabelWriter, davis_png, sixteen_bit_png
from streamseg.outputs.label_video import LabelVideoWriter
from streamseg.outputs.overlay import overlay
from streamseg.outputs.video_writer import FORMATS, VideoWriter
from streamseg.runtime.messages import Picture, Segmentation
from streamseg.runtime.node import Node, NodeSettings, SourceState

_FOLDERS = {"labels": sixteen_bit_png, "davis": davis_png}
_FILES = {"jsonl": (), "video": tuple(FORMATS), "label_video": (".mkv",), "bag": (".mcap",)}


class SinkSettings(NodeSettings, frozen=True):
    labels: Annotated[str, Meta(description="a folder for one 16-bit PNG a frame")] = ""
    video: Annotated[str, Meta(description="a file for the overlay")] = ""
    jsonl: Annotated[str, Meta(description="a file for JSON lines; - is standard output")] = ""
    rle: Annotated[bool, Meta(description="add COCO RLE to the JSON lines")] = False
    polygons: Annotated[bool, Meta(description="add polygons to the JSON lines")] = False
    davis: Annotated[str, Meta(description="a folder for one DAVIS palette PNG a frame")] = ""
    label_video: Annotated[str, Meta(description="an .mkv file for the labels as FFV1")] = ""
    bag: Annotated[str, Meta(description="an .mcap file for ROS 2")] = ""
    publish: Annotated[str | int, Meta(description="PORT, HOST:PORT or ipc://PATH")] = ""
    overwrite: Annotated[bool, Meta(description="replace existing output")] = False


class Writer(Protocol):
    def write(self, result: Result) -> None: ...
    def close(self) -> None: ...


class Sink(Node):
    """Publishes results and writes them to files. For the overlay it also takes Picture."""

    Settings = SinkSettings
    settings: SinkSettings
    inputs: tuple[type, ...] = (Segmentation,)

    def __init__(
        self, settings: SinkSettings, deliver: Callable[[Result], None] | None = None
    ) -> None:
        super().__init__(settings)
        self._deliver = deliver
        given = {key: getattr(settings, key) for key in (*_FOLDERS, *_FILES)}
        self._paths = {key: user_path(path) for key, path in given.items() if path}
        if settings.video:
            self.inputs = (Segmentation, Picture)
        self._writers: list[Writer] | None = None
        self._publisher: Publisher | None = None
        self._to_close = ExitStack()

    def files_written(self) -> list[Path]:
        return [path for path in self._paths.values() if path != STANDARD_OUTPUT]

    def check(self, facts: dict[str, int]) -> None:
        settings = self.settings
        if settings.publish:
            zmq_endpoint(str(settings.publish))
        if settings.bag:
            extras.require("ros", "writing a bag")
        if (settings.rle or settings.polygons) and not settings.jsonl:
            raise StreamsegError("--rle and --polygons add to the JSON lines, so they need --jsonl")
        self._check_paths()

    @contextmanager
    def claim(self) -> Iterator[None]:
        with ExitStack() as claims:
            for key, path in sorted(self._paths.items(), key=lambda item: item[1].absolute()):
                if (key, path) != ("jsonl", STANDARD_OUTPUT):
                    claims.enter_context(claiming(path, is_folder=key in _FOLDERS))
            self._check_paths()  # another run may have come and gone since `check`
            yield

    def _check_paths(self) -> None:
        for key, path in self._paths.items():
            if key in _FOLDERS:
                LabelWriter.check(path, self.settings.overwrite)
            elif (key, path) != ("jsonl", STANDARD_OUTPUT):
                check_file(path, self.settings.overwrite, _FILES[key])
            elif sys.stdout is None:
                raise StreamsegError("cannot write standard output: it is closed")

    def open(self) -> None:
        if self.settings.publish:
            endpoint, context = str(self.settings.publish), self.context
            publisher = Publisher(endpoint, context.source, context.live)
            self._publisher = self._to_close.enter_context(closing(publisher))

    def notice(self, state: SourceState) -> None:
        if self._publisher:
            self._publisher.report(state)

    def process(self, segmentation: Segmentation, picture: Picture | None = None) -> None:
        if self._writers is None:  # only now, so that a run that never starts replaces nothing
            self._writers = [self._to_close.enter_context(closing(w)) for w in self._open_writers()]
        result = segmentation.result()
        if self._publisher:
            self._publisher.write(result)
        for writer in self._writers:
            writer.write(result)
        if picture:
            self._overlay.write(overlay(picture.image, result.labels), result.media_time)
        if self._deliver:
            self._deliver(result)

    def close(self) -> None:
        self._to_close.close()

    def _open_writers(self) -> Iterator[Writer]:
        paths, begun = self._paths, self.context.durable_counters("begun", 1)
        resume = bool(begun[0])
        if "jsonl" in paths:
            yield JsonlWriter(paths["jsonl"], resume, self.settings.rle, self.settings.polygons)
        for key in _FOLDERS.keys() & paths.keys():
            yield LabelWriter(paths[key], resume, _FOLDERS[key])
        if "label_video" in paths:
            yield LabelVideoWriter(paths["label_video"], resume)
        if "bag" in paths:
            from streamseg.outputs.bag import BagWriter

            yield BagWriter(paths["bag"], resume)
        if "video" in paths:
            path = next_part(paths["video"]) if resume else paths["video"]
            self._overlay = self._to_close.enter_context(
                closing(VideoWriter(path, self.context.live))
            )
        begun[0] = 1
