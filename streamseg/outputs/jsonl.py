"""Writes one line of JSON per frame, or per event."""

import io
import sys
from collections.abc import Sequence
from mmap import PROT_READ, mmap
from pathlib import Path

import msgspec

from streamseg.base.results import Result
from streamseg.outputs import shapes
from streamseg.outputs.destinations import STANDARD_OUTPUT, writing
from streamseg.outputs.writer import Target, Writer

_ENCODER = msgspec.json.Encoder()


class JsonlWriter(Writer):
    """The file always ends on a whole line, unless the process is killed while it writes."""

    def __init__(self, target: Target) -> None:
        path, self._rle, self._polygons = target.path, target.settings.rle, target.settings.polygons
        self._path = "standard output" if path == STANDARD_OUTPUT else path
        self._is_file = False
        with writing(self._path):
            if path == STANDARD_OUTPUT:
                self._file = io.FileIO(sys.stdout.fileno(), "w", closefd=False)
                return
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = io.FileIO(path, "a" if target.resume else "w")
            self._is_file = path.is_file()
            self._drop_partial_line()

    def write(self, result: Result, picture: object) -> None:
        line = memoryview(_ENCODER.encode_lines(self._records(result)))
        with writing(self._path):
            while line:
                line = line[self._file.write(line) :]

    def close(self) -> None:
        with writing(self._path), self._file:
            self._drop_partial_line()

    def _records(self, result: Result) -> Sequence[object]:
        if not (self._rle or self._polygons):
            return [result.record()]
        rows = [msgspec.structs.asdict(region) for region in result.regions.values()]
        if self._rle:
            rles = shapes.coco_rles(result.labels, list(result.regions))
            for row, rle in zip(rows, rles, strict=True):
                row["rle"] = rle
        if self._polygons:
            for row, region in zip(rows, result.regions.values(), strict=True):
                row["polygons"] = shapes.polygons(result.labels, region)
        return [result.record() | {"regions": rows}]

    def _drop_partial_line(self) -> None:
        if self._is_file and self._file.tell():
            with Path(self._path).open("rb") as file, mmap(file.fileno(), 0, prot=PROT_READ) as raw:
                whole = raw.rfind(b"\n") + 1
            self._file.truncate(whole)


class EventWriter(JsonlWriter):
    def _records(self, result: Result) -> Sequence[object]:
        return result.events
