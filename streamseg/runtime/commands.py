"""Carries out a request in the node's own process: one of its commands, or a new setting."""

import os
import time
from pathlib import Path
from typing import Any

import msgspec

from streamseg.base.errors import StreamsegError, cause_of, failing_to, unknown
from streamseg.runtime.json_values import as_json_value
from streamseg.runtime.links import Reply, Request
from streamseg.runtime.node import Node
from streamseg.runtime.settings import convert


class _Change(msgspec.Struct, forbid_unknown_fields=True):
    value: Any


def answer(node: Node, request: Request) -> Reply:
    """Whatever goes wrong is the request's failure, not the node's."""
    try:
        if time.monotonic() > request.deadline:
            raise StreamsegError(f"{request.to} was held up, so the request has lapsed")
        arguments = msgspec.msgpack.decode(request.command)
        name = str(arguments.pop("command", ""))
        if name in node.adjustable:
            _adjust(node, name, convert(arguments, _Change, name).value)
            return Reply(request.ticket, {}, None)
        if name not in node.commands:
            raise unknown("command", name, [*node.commands, *node.adjustable], f" for {request.to}")
        command = convert(arguments, node.commands[name], name)
        return Reply(request.ticket, as_json_value(node.command(command), "the answer"), None)
    except (Exception, SystemExit) as error:
        return Reply(request.ticket, None, cause_of(error).encode(errors="replace").decode())


def resume_settings(node: Node) -> None:
    """Take up the settings that were changed before this node's restart."""
    if (path := _kept_at(node)) and path.exists():
        node.settings = msgspec.msgpack.decode(path.read_bytes(), type=node.Settings)


def _adjust(node: Node, key: str, value: object) -> None:
    values = msgspec.to_builtins(node.settings, builtin_types=(bytes,)) | {key: value}
    node.adjust(convert(values, node.Settings, node.context.name))
    if path := _kept_at(node):
        draft = path.with_name(f"{path.name}:{os.getpid()}")  # workers write at the same time
        with failing_to("keep the new setting"):
            draft.write_bytes(msgspec.msgpack.encode(node.settings))
            draft.replace(path)


def _kept_at(node: Node) -> Path | None:
    directory = node.context.directory
    return directory / f"{node.context.name}::settings" if directory else None
