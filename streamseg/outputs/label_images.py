"""Writes one PNG per frame."""

import io
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow

from streamseg.base.errors import StreamsegError
from streamseg.base.results import Result
from streamseg.outputs.destinations import writing
from streamseg.outputs.writer import Target, Writer
from streamseg.vision.davis_palette import PALETTE

_HEADER_SIZE = 33  # PNG's signature and its IHDR chunk
_TEXT = b"tEXtSoftware\0streamseg"
_MARK = struct.pack(">I", len(_TEXT) - 4) + _TEXT + struct.pack(">I", zlib.crc32(_TEXT))
_FAST = [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP]


def davis_png(result: Result) -> bytes:
    """An 8-bit palette image whose index is the id."""
    if max(result.regions, default=0) > 255:
        raise StreamsegError(
            f"frame {result.index} has ids above 255, which a DAVIS PNG cannot hold; use --labels"
        )
    image, file = Pillow.fromarray(result.labels.astype(np.uint8)), io.BytesIO()
    image.putpalette(PALETTE.tobytes())
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()


class LabelWriter(Writer):
    """Each file is marked as ours, so that a later run can clear them and spare all others."""

    def __init__(self, target: Target) -> None:
        self._folder = folder = target.path
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            if not target.resume:
                for path in filter(_is_ours, list(folder.glob("*.png"))):
                    path.unlink()

    def write(self, result: Result, picture: object) -> None:
        png = self._encode(result)
        path = self._folder / f"{result.name or f'{result.index:05d}'}.png"
        partial = self._folder / ".partial"
        with writing(path):
            try:
                partial.write_bytes(png[:_HEADER_SIZE] + _MARK + png[_HEADER_SIZE:])
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    def _encode(self, result: Result) -> bytes:
        return cv2.imencode(".png", result.labels, _FAST)[1].tobytes()


class DavisWriter(LabelWriter):
    def _encode(self, result: Result) -> bytes:
        return davis_png(result)


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(_HEADER_SIZE + len(_MARK))[_HEADER_SIZE:] == _MARK
