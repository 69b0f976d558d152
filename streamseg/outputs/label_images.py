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

PARTIAL = ".partial"  # the name of a PNG until it is whole
_HEADER_SIZE = 33  # PNG's signature and its IHDR chunk
_BLOCK = 4096  # bytes; what even the smallest file takes of a disk
_FAST = [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP]


def _text_chunk(key: bytes, text: bytes) -> bytes:
    body = b"tEXt" + key + b"\0" + text
    return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))


_MARK = _text_chunk(b"Software", b"streamseg")


def _seal(run: str, pixels: bytes) -> bytes:
    return _text_chunk(b"Comment", f"{run} {zlib.crc32(pixels):08x}".encode())


def is_sealed(path: Path, run: str) -> bool:
    """Whether this run wrote the file into a part, and it is unchanged."""
    try:
        if not is_our_png(path):
            return False
        with path.open("rb") as file:
            file.seek(_HEADER_SIZE + len(_MARK))
            return file.read(len(_seal(run, b""))) == _seal(run, file.read())
    except (FileNotFoundError, PermissionError):
        return False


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
        self._seals = target.is_part
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            if not target.resume:
                for path in filter(is_our_png, list(folder.glob("*.png"))):
                    path.unlink()

    def write(self, result: Result, picture: object) -> None:
        png = self._encode(result)
        path = self._folder / f"{result.name or f'{result.index:05d}'}.png"
        partial = self._folder / PARTIAL
        header, pixels = png[:_HEADER_SIZE], png[_HEADER_SIZE:]
        seal = _seal(result.run, pixels) if self._seals else b""
        with writing(path):
            try:
                size = partial.write_bytes(header + _MARK + seal + pixels)
                self.bytes_written += -(-size // _BLOCK) * _BLOCK
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    def _encode(self, result: Result) -> bytes:
        return cv2.imencode(".png", result.labels, _FAST)[1].tobytes()


class DavisWriter(LabelWriter):
    def _encode(self, result: Result) -> bytes:
        return davis_png(result)


def is_our_png(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(_HEADER_SIZE + len(_MARK))[_HEADER_SIZE:] == _MARK
