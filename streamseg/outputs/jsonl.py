"""Writes one line of JSON per frame, or per event."""

import io
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from streamseg.base.results import Result
from streamseg.outputs import shapes
from streamseg.outputs.destinations import STANDARD_OUTPUT, writing
from streamseg.outputs.line_file import LineFile, end_on_a_line
from streamseg.outputs.writer import Target, Writer

_ENCODER = msgspec.json.Encoder()


class JsonlWriter(Writer):
    """The file always ends on a whole line, unless the process is killed while it writes."""

    def __init__(self, target: Target) -> None:
        path, self._rle, self._polygons = target.path, target.settings.rle, target.settings.polygons
        self._path = "standard output" if path == STANDARD_OUTPUT else path
        self._file: io.FileIO | LineFile
        with writing(self._path):
            if path == STANDARD_OUTPUT:
                self._file = io.FileIO(sys.stdout.fileno(), "w", closefd=False)
            else:
                keep = target.resume or target.settings.append
                self._file = LineFile(path, keep, follows_name=not target.is_part)

    @staticmethod
    def salvage(path: Path) -> bool:
        with io.FileIO(path, "a+") as file:
            end_on_a_line(file)
        return Writer.salvage(path)

    def write(self, result: Result, picture: object) -> None:
        line = memoryview(_ENCODER.encode_lines(self._records(result)))
        with writing(self._path):
            while line:
                line = line[self._file.write(line) :]

    def close(self) -> None:
        with writing(self._path):
            self._file.close()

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


class EventWriter(JsonlWriter):
    def _records(self, result: Result) -> Sequence[object]:
        return result.events
