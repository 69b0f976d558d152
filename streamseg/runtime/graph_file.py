"""Reads graph files: TOML tables of nodes, which may extend a shipped graph."""

import os
import tomllib
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import msgspec

from streamseg.base.errors import StreamsegError, failing_to, unknown
from streamseg.runtime.settings import convert

Tables = dict[str, dict[str, Any]]  # node name -> its type, wiring, placement and settings

FORMAT_VERSION = 1
_LARGEST_FILE = 1 << 20


class _Stream(msgspec.Struct, forbid_unknown_fields=True):
    extends: str | None = None
    nodes: Tables = {}


class _File(_Stream, forbid_unknown_fields=True):
    version: int = FORMAT_VERSION
    streams: dict[str, dict[str, Any]] = {}


def load(path: Path) -> Tables:
    try:
        with failing_to(f"read {path}"), path.open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_FILE + 1)
        if len(text) > _LARGEST_FILE:
            raise ValueError("it is larger than 1 MB")
        return _tables(tomllib.loads(text), str(path))
    except (ValueError, RecursionError) as error:
        raise StreamsegError(f"{path} is not a graph file in UTF-8 TOML: {error}") from None


def load_shipped(name: str) -> Tables:
    files = resources.files("streamseg.configs").iterdir()
    shipped = {file.name[:-5]: file for file in files if file.name.endswith(".toml")}
    if name not in shipped:
        raise unknown("shipped graph", name, shipped)
    return _tables(tomllib.loads(shipped[name].read_text("utf-8")), name)


def override(tables: Tables, settings: Mapping[str, object]) -> Tables:
    """Apply {"node.key": value}."""
    tables = {name: dict(table) for name, table in tables.items()}
    for path, value in settings.items():
        name, _, key = path.rpartition(".")
        if not name:
            raise StreamsegError(f"{path!r} must name a node and a setting, as in ncut.granularity")
        if name not in tables:
            raise unknown("node", name, tables)
        tables[name][key] = _plain(value, path)
    return tables


def type_of(name: str, table: dict[str, Any]) -> str:
    """A node's type is its name, less its stream's, unless its table says otherwise."""
    return str(table.get("type") or name.rpartition(".")[2])


def _plain(value: object, setting: str) -> object:
    """In the types that can be sent to another process."""

    def simplify(unusual: Any) -> object:
        return unusual.tolist() if hasattr(unusual, "tolist") else os.fspath(unusual)

    try:
        return msgspec.msgpack.decode(msgspec.msgpack.encode(value, enc_hook=simplify))
    except UnicodeError:
        raise StreamsegError(f"{setting} is not valid UTF-8; rename the file") from None
    except (TypeError, OverflowError) as error:
        raise StreamsegError(f"bad value for {setting}: {error}") from None


def _tables(document: dict[str, Any], origin: str) -> Tables:
    version = document.get("version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise StreamsegError(f"{origin} has version {version!r}; this release reads version 1")
    file = convert(document, _File, origin)
    tables = _extended(file)
    for stream, content in file.streams.items():
        own = _extended(convert(content, _Stream, f"streams.{stream}"))
        for name, table in own.items():
            if isinstance(table.get("inputs"), list):
                table["inputs"] = [f"{stream}.{sender}" for sender in table["inputs"]]
            if "process" in table:
                table["process"] = f"{stream}.{table['process']}"
            tables[f"{stream}.{name}"] = table
    return tables


def _extended(stream: _Stream) -> Tables:
    tables = load_shipped(stream.extends) if stream.extends else {}
    for name, table in stream.nodes.items():
        if stream.extends and name not in tables and not {"type", "inputs"} & table.keys():
            raise unknown("node", name, tables)
        tables[name] = tables.get(name, {}) | table
        _migrate(name, tables[name], table)
    return tables


def _migrate(name: str, merged: dict[str, Any], written: dict[str, Any]) -> None:
    """Earlier files set a clip's `live_wait_ms`, which counted unless they set `max_wait_ms`."""
    if type_of(name, merged) == "clip_buffer" and "live_wait_ms" in merged:
        merged["max_wait_ms"] = written.get("max_wait_ms", {"live": merged.pop("live_wait_ms")})
