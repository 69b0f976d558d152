"""The published format, which docs/publishing.md specifies: one MessagePack map a message."""

import math
from typing import Annotated, Literal

import msgspec
import numpy as np

from streamseg.base.results import LONGEST_SIDE, ObjectStatus, Region, Result, ResultFields, Runs

VERSION = 1
LARGEST_MESSAGE = 16 << 20

State = Literal["connecting", "streaming", "stalled", "lost", "ended", "silent"]
_Side = Annotated[int, msgspec.Meta(ge=1, le=LONGEST_SIDE)]


class Status(msgspec.Struct, tag="status", frozen=True):
    """Why no results are coming."""

    source: str
    state: State
    live: bool
    wall_time: float
    monotonic_time: float
    version: int = VERSION


class _Result(ResultFields, tag="result", kw_only=True):
    version: int
    width: _Side
    height: _Side
    regions: list[Region]
    run_ids: bytes
    run_lengths: bytes
    objects: list[ObjectStatus] = []


_decoder = msgspec.msgpack.Decoder(_Result | Status)


def encode(message: Result | Status) -> bytes:
    if isinstance(message, Status):
        return msgspec.msgpack.encode(message)
    runs = {"run_ids": message.runs.ids, "run_lengths": message.runs.lengths}
    packed = {key: values.astype("<u2").tobytes() for key, values in runs.items()}
    return msgspec.msgpack.encode(
        {"type": "result", "version": VERSION, **message.record(), **packed}
    )


def decode(data: bytes) -> Result | Status:
    """Raises ValueError for anything but a whole, consistent message of this version."""
    if len(data) > LARGEST_MESSAGE:
        raise ValueError(f"it is larger than {LARGEST_MESSAGE} bytes")
    try:
        message = _decoder.decode(data)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None
    if message.version != VERSION:
        raise ValueError(f"it has version {message.version}; this release reads {VERSION}")
    if not math.isfinite(message.wall_time + message.monotonic_time):
        raise ValueError("its times are not numbers")
    if isinstance(message, Status):
        return message
    fields = msgspec.structs.asdict(message)
    shape = fields.pop("height"), fields.pop("width")
    ids, lengths = (np.frombuffer(fields.pop(key), "<u2") for key in ("run_ids", "run_lengths"))
    if len(ids) != len(lengths) or lengths.sum(dtype=np.int64) != math.prod(shape):
        raise ValueError("its runs do not fill its frame")
    del fields["version"]
    fields["regions"] = {region.id: region for region in message.regions}
    fields["objects"] = {status.id: status for status in message.objects}
    return Result(**fields, runs=Runs(shape, ids.copy(), lengths.copy()))
