"""A message as bytes: a version, a MessagePack header, then the raw arrays. No pickle."""

import math
import struct
from functools import cache
from typing import Any, TypeVar

import msgspec
import numpy as np

from streamseg.arrays import layout_of

VERSION = 1
_PREFIX = struct.Struct("<II")  # version, header size
_ALIGNMENT = 8

Decoded = TypeVar("Decoded")
_layout_of = cache(layout_of)


class WireError(ValueError):
    """The bytes are not a message of the expected type."""


def encode(message: object) -> bytes:
    buffers: list[Any] = []
    size = 0

    def set_aside(array: object) -> tuple[str, tuple[int, ...], int]:
        nonlocal size
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
            raise TypeError(f"a message cannot hold a {type(array).__name__}")
        offset, padding = size, -array.nbytes % _ALIGNMENT
        buffers.extend((np.ascontiguousarray(array), bytes(padding)))
        size += array.nbytes + padding
        return array.dtype.str, array.shape, offset

    header = msgspec.msgpack.encode(message, enc_hook=set_aside)
    padding = bytes(-len(header) % _ALIGNMENT)
    return b"".join((_PREFIX.pack(VERSION, len(header)), header, padding, *buffers))


def decode(data: bytes | memoryview, kind: type[Decoded]) -> Decoded:
    """Check `data` against `kind`, array types included. The arrays are views of `data`."""
    raw = np.frombuffer(data, np.uint8)
    if not raw.flags.writeable or raw.ctypes.data % _ALIGNMENT:
        raw = raw.copy()  # Numba would compile its kernels anew for such arrays

    def fetch(declared: Any, reference: Any) -> np.ndarray:
        code, shape, offset = reference
        dtype, dimensions = _layout_of(declared)
        if code != dtype.str or len(shape) != dimensions or min(offset, *shape) < 0:
            raise ValueError(f"expected {dimensions}-d {dtype}, got {code} of shape {shape}")
        return np.frombuffer(raw, dtype, math.prod(shape), start + offset).reshape(shape)

    try:
        version, size = _PREFIX.unpack_from(data)
        if version != VERSION:
            raise ValueError(f"version {version}, not {VERSION}")
        start = _PREFIX.size + size + -size % _ALIGNMENT
        header = raw[_PREFIX.size : _PREFIX.size + size]
        return msgspec.msgpack.decode(header.data, type=kind, dec_hook=fetch)
    except (struct.error, ValueError, OverflowError, msgspec.DecodeError) as error:
        raise WireError(f"not a valid {kind.__name__}: {error}") from None
