"""Array types. Kernels take their signatures from them, and messages are checked against them."""

from typing import Any, get_args

import numpy as np

Image = np.ndarray[tuple[int, int, int], np.dtype[np.uint8]]  # (rows, columns, 3), BGR or Lab
ByteMap = np.ndarray[tuple[int, int], np.dtype[np.uint8]]
LabelMap = np.ndarray[tuple[int, int], np.dtype[np.uint16]]
Field = np.ndarray[tuple[int, int, int], np.dtype[np.float32]]  # (rows, columns, channels)
Matrix = np.ndarray[tuple[int, int], np.dtype[np.float32]]
IntMatrix = np.ndarray[tuple[int, int], np.dtype[np.int32]]
Bytes = np.ndarray[tuple[int], np.dtype[np.uint8]]
Flags = np.ndarray[tuple[int], np.dtype[np.bool_]]
Floats = np.ndarray[tuple[int], np.dtype[np.float32]]
Ints = np.ndarray[tuple[int], np.dtype[np.int32]]
Ids = np.ndarray[tuple[int], np.dtype[np.uint16]]

# For a message's field that has nothing to hold.
NO_IMAGE, NO_LABELS = np.zeros((0, 0, 3), np.uint8), np.zeros((0, 0), np.uint16)
NO_BYTES, NO_MATRIX = np.zeros((0, 0), np.uint8), np.zeros((0, 0), np.float32)


def layout_of(array_type: Any) -> tuple[np.dtype, int]:
    """The dtype and the number of dimensions that one of the types above declares."""
    shape, dtype = get_args(array_type)
    return np.dtype(get_args(dtype)[0]), len(get_args(shape))
