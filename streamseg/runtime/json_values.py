"""Gives a node's loose values one form, whichever output or process they reach."""

from typing import Any

import msgspec
import numpy as np

from streamseg.base.errors import StreamsegError


def as_json_value(value: object, what: str) -> Any:
    """A copy as it reads back from JSON: arrays are lists, keys text, NaN and infinity None."""
    try:
        plain = msgspec.json.decode(msgspec.json.encode(value, enc_hook=_from_numpy))
        msgspec.msgpack.encode(plain)  # which, unlike JSON, limits integers to 64 bits
    except (TypeError, ValueError, OverflowError, RecursionError, msgspec.MsgspecError) as error:
        raise StreamsegError(f"JSON cannot hold {what}: {error}") from None
    return plain


def _from_numpy(value: object) -> object:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"it has a value of type {type(value).__name__}")
    return (value.astype(float) if value.dtype.kind == "f" else value).tolist()
