"""How long a process may be silent before it counts as hung."""

import math

from streamseg.runtime.graph import Graph
from streamseg.runtime.processes import Process

LIVE_SECONDS = 5.0
FILE_SECONDS = 120.0
OPENING_SECONDS = 60.0  # a node may load a model
_FORKING_SECONDS = 2.0
_CLOSING_SECONDS = 2.0
_COMPLETING_SECONDS = 10.0  # for a sink to complete its outputs


def silence_allowed(graph: Graph, process: Process, draining: bool) -> float:
    vertices = graph.hosts[process.name]
    has_sink = any(v.is_sink and not (v.branch and v.node.outputs) for v in vertices)
    if not process.pid:
        return _FORKING_SECONDS
    if process.stopping:
        return _COMPLETING_SECONDS if has_sink else _CLOSING_SECONDS
    if not process.ready:
        return OPENING_SECONDS
    if draining or vertices[0].branch or graph.sources[vertices[0].source].live:
        return LIVE_SECONDS
    # With a file, the ends of the graph may wait on a pipe for as long as its owner likes.
    at_an_end = has_sink or any(vertex.name == vertex.source for vertex in vertices)
    return math.inf if at_an_end else FILE_SECONDS
