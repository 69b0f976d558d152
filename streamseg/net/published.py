"""The published format, which docs/publishing.md specifies: one MessagePack map a message."""

import math
from typing import Annotated, Literal

import msgspec
import numpy as np

from streamseg.base.metres import UNKNOWN, Grid, Scan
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
    run: str = ""  # that of the last result


class _Ground(msgspec.Struct):
    run_ids: bytes
    run_lengths: bytes


class _Grid(msgspec.Struct):
    resolution: float
    origin: tuple[float, float]
    width: _Side
    height: _Side
    cells: bytes


class _Result(ResultFields, tag="result", kw_only=True):
    version: int
    width: _Side
    height: _Side
    regions: list[Region]
    run_ids: bytes
    run_lengths: bytes
    objects: list[ObjectStatus] = []
    ground: _Ground | None = None
    scan: Scan | None = None
    grid: _Grid | None = None


_decoder = msgspec.msgpack.Decoder(_Result | Status)


def encode(message: Result | Status) -> bytes:
    if isinstance(message, Status):
        return msgspec.msgpack.encode(message)
    fields = {"type": "result", "version": VERSION, **message.record(), **_packed(message.runs)}
    fields["scan"] = message.scan  # MessagePack has infinity and NaN
    if message.ground:
        fields["ground"] = _packed(message.ground)
    if grid := message.grid:
        height, width = grid.cells.shape
        fields["grid"] = _Grid(grid.resolution, grid.origin, width, height, grid.cells.tobytes())
    return msgspec.msgpack.encode(fields)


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
    fields["runs"] = _unpacked(shape, fields.pop("run_ids"), fields.pop("run_lengths"))
    if ground := message.ground:
        fields["ground"] = _unpacked(shape, ground.run_ids, ground.run_lengths)
    if grid := message.grid:
        cells = np.frombuffer(grid.cells, np.uint8)
        if len(cells) != grid.height * grid.width or cells.max() > UNKNOWN:
            raise ValueError("its cells do not make up its grid")
        fields["grid"] = Grid(grid.resolution, grid.origin, cells.reshape(grid.height, -1).copy())
    del fields["version"]
    fields["regions"] = {region.id: region for region in message.regions}
    fields["objects"] = {status.id: status for status in message.objects}
    return Result(**fields)


def _packed(runs: Runs) -> dict[str, bytes]:
    arrays = {"run_ids": runs.ids, "run_lengths": runs.lengths}
    return {key: values.astype("<u2").tobytes() for key, values in arrays.items()}


def _unpacked(shape: tuple[int, int], run_ids: bytes, run_lengths: bytes) -> Runs:
    ids, lengths = np.frombuffer(run_ids, "<u2"), np.frombuffer(run_lengths, "<u2")
    if len(ids) != len(lengths) or lengths.sum(dtype=np.int64) != math.prod(shape):
        raise ValueError("its runs do not fill its frame")
    return Runs(shape, ids.copy(), lengths.copy())
