"""Graphs and node types as text."""

import inspect
from collections.abc import Iterator
from typing import Any

import msgspec

from streamseg.base.errors import StreamsegError
from streamseg.runtime.graph import Graph, Vertex, node_class, registered_types, type_names
from streamseg.runtime.node import Node


def describe_graph(graph: Graph) -> str:
    """Each node, its process, and an arrow for each type of message that it sends on."""
    lines = []
    for vertex in graph:
        lines.append(f"{vertex.name}  [{', '.join(vertex.hosts)}]{_pace(vertex)}")
        for number, (kind, receivers) in enumerate(vertex.receivers.items(), 1):
            corner = "`" if number == len(vertex.receivers) else "|"
            names = ", ".join(
                f"{name} (late)" if port in graph.vertices[name].late_senders else name
                for name, port in receivers
            )
            lines.append(f"  {corner}-- {kind.__name__ + ' ':-<14}-> {names}")
    return "\n".join([*lines, *(f"{name}  [caller]" for name in graph.services)])


def _pace(vertex: Vertex) -> str:
    interval = vertex.placement.interval
    every = f", every {interval:g} s" if interval else ""
    return f"  lagging{every}" if vertex.branch else ""


def describe_node_types() -> str:
    sections = []
    for name in registered_types():
        try:
            sections.append("\n".join(_node_lines(name, node_class(name))))
        except StreamsegError as error:
            sections.append(f"{name}: {error}")
    return "\n\n".join(sections)


def _node_lines(name: str, kind: type[Node]) -> Iterator[str]:
    yield f"{name}: {(inspect.getdoc(kind) or '').partition(chr(10))[0]}"
    workers = "; may have several workers" if kind.stateless else ""
    yield f"  takes {type_names(kind.inputs)}; gives {type_names(kind.outputs)}{workers}"
    if kind.late_inputs:
        yield f"  may take {type_names(kind.late_inputs)} late, from lagging nodes"
    if kind.lagging:
        yield f"  lags{'' if kind.interval is None else f', with interval = {kind.interval:g}'}"
    (name_of,), schemas = msgspec.json.schema_components([kind.Settings], ref_template="{name}")
    schema = schemas[name_of["$ref"]]
    for key, field in schema["properties"].items():
        default = msgspec.json.encode(field["default"]).decode() if "default" in field else "?"
        variant = field.get("anyOf", [field])[0]
        text = field.get("description") or variant.get("description", "")
        yield f"  {f'{key} = {default}':30} {text}{_allowed(variant)}"


def _allowed(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return f" ({', '.join(map(str, schema['enum']))})"
    low = schema.get("minimum", schema.get("exclusiveMinimum"))
    high = schema.get("maximum", schema.get("exclusiveMaximum"))
    if low is None:
        return ""
    return f" (from {low})" if high is None else f" ({low} to {high})"
