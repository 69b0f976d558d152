"""A message as bytes: a version, a MessagePack header, then the raw arrays. No pickle."""

import struct
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

import msgspec
import numpy as np

from streamseg.arrays import layout_of

VERSION = 1
_PREFIX = struct.Struct("<II")  # version, header size
_ALIGNMENT = 8
_LARGE = 512 << 10  # bytes

Decoded = TypeVar("Decoded")
_layout_of = cache(layout_of)
_references = msgspec.msgpack.Decoder(tuple[str, tuple[int, ...], int, int])
_NUMBERS = [np.dtype(order + code) for code in "?bhiqBHIQefdg" for order in "><"]
_DTYPES = {dtype.str: np.dtype(dtype.str) for dtype in _NUMBERS}
_MALFORMED = ValueError, TypeError, IndexError, OverflowError


class WireError(ValueError):
    """The bytes are not a message of the expected type."""


def encode(message: object) -> list[Any]:
    """The header and the small arrays make one part. Each large array is a part, uncopied."""
    small: list[Any] = []
    large: list[np.ndarray] = []
    size = 0

    def set_aside(array: object) -> object:
        nonlocal size
        if isinstance(array, np.generic):
            return array.item()
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
            raise TypeError(f"a message cannot hold a {type(array).__name__}")
        if array.nbytes >= _LARGE:
            large.append(np.ascontiguousarray(array))
            return _reference(array, len(large), 0)
        offset, padding = size, -array.nbytes % _ALIGNMENT
        small.extend((np.ascontiguousarray(array), bytes(padding)))
        size += array.nbytes + padding
        return _reference(array, 0, offset)

    header = msgspec.msgpack.encode(message, enc_hook=set_aside)
    padding = bytes(-len(header) % _ALIGNMENT)
    return [b"".join((_PREFIX.pack(VERSION, len(header)), header, padding, *small)), *large]


def _reference(array: np.ndarray, part: int, offset: int) -> msgspec.msgpack.Ext:
    """An extension type, so that an array comes back as one in an untyped field too."""
    place = msgspec.msgpack.encode((array.dtype.str, array.shape, part, offset))
    return msgspec.msgpack.Ext(0, place)


def decode(parts: Sequence[Any], kind: type[Decoded]) -> Decoded:
    """Check the parts against `kind`, array types included. The arrays are views of the parts."""

    def fetch(_: int, reference: memoryview) -> np.ndarray:
        code, shape, part, offset = _references.decode(reference)
        dtype = _DTYPES.get(code)
        if dtype is None or min(part, offset, *shape) < 0:
            raise ValueError(f"no array is {code} of shape {shape}")
        array = np.ndarray(shape, dtype, parts[part], offset if part else start + offset)
        # Numba would compile its kernels anew for a read-only or misaligned array.
        return array if array.flags.behaved else array.copy()

    try:
        version, size = _PREFIX.unpack_from(parts[0])
        if version != VERSION:
            raise ValueError(f"version {version}, not {VERSION}")
        start = _PREFIX.size + size + -size % _ALIGNMENT
        header = memoryview(parts[0])[_PREFIX.size : _PREFIX.size + size]
        return msgspec.msgpack.decode(header, type=kind, dec_hook=_checked, ext_hook=fetch)
    except (struct.error, *_MALFORMED, msgspec.DecodeError) as error:
        raise WireError(f"not a valid {kind.__name__}: {error}") from None


def _checked(declared: Any, array: object) -> np.ndarray:
    dtype, dimensions = _layout_of(declared)
    if not isinstance(array, np.ndarray):
        raise ValueError(f"expected an array, got a {type(array).__name__}")
    if array.dtype != dtype or array.ndim != dimensions:
        raise ValueError(
            f"expected {dimensions}-d {dtype}, got {array.dtype.str} of shape {array.shape}"
        )
    return array
