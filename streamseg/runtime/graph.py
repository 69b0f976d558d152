"""A validated graph: its nodes, how their ports connect, and which process runs each."""

import graphlib
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Annotated, Any

import msgspec

from streamseg.base.errors import StreamsegError, cause_of, unknown
from streamseg.base.results import Stamp
from streamseg.runtime.graph_file import Tables, override, type_of
from streamseg.runtime.messages import ClipMessage, Message
from streamseg.runtime.node import Node, Source
from streamseg.runtime.settings import convert

CALLER = "caller"  # the process that started the run
MOST_NODES = 256
_FEW_SOURCES = 2  # keep a process a node on any machine
_CORES_A_SOURCE = 4  # with fewer, more processes only add wake-ups and memory
_LAGGING_KEYS = ("interval", "hang_seconds")
_NAME = re.compile(r"\w[\w.-]{0,63}")


class Placement(msgspec.Struct):
    """The keys of a node's table that are not its settings."""

    type: str | None = None  # the node's own name, unless given
    inputs: list[str] = []
    process: str | None = None
    workers: Annotated[int, msgspec.Meta(ge=1, le=16)] = 1
    lagging: bool = False  # it takes only some frames, and holds no live source up
    interval: Annotated[float, msgspec.Meta(ge=0, le=1e9)] | None = None  # of media time
    hang_seconds: Annotated[float, msgspec.Meta(ge=1)] | None = None  # allowed for one frame


@dataclass
class Vertex:
    """A node in its place."""

    name: str
    node: Node
    placement: Placement
    source: str = ""  # the source that its frames come from
    senders: list[str] = field(default_factory=list)  # per input port
    receivers: dict[type[Message], list[tuple[str, int]]] = field(default_factory=dict)
    branch: str = ""  # the lagging node that it is, or that it follows
    is_sink: bool = True  # no node follows it, but for lagging branches that begin at it
    late_senders: dict[int, "Vertex"] = field(default_factory=dict, repr=False)  # by port
    ports: list[type[Message]] = field(default_factory=list)  # its inputs, then the late ones
    is_heard: bool = False  # a node takes late inputs from its branch
    is_awaited: bool = False  # its branch takes fixed frames of a file, and the run waits for it

    @property
    def loose_branch(self) -> str:
        """Its branch, if that starts, fails and ends apart from the source's other nodes."""
        return "" if self.is_awaited else self.branch

    @property
    def hosts(self) -> list[str]:
        """The name of the process of each worker."""
        process, workers = self.placement.process or self.name, self.placement.workers
        if self.loose_branch and process == CALLER:  # where its crash or hang would be everyone's
            process = self.name
        if workers == 1 or process == CALLER:
            return [process]
        return [f"{process}#{worker + 1}" for worker in range(workers)]

    def is_coming(self, kind: type[Message], stamp: Stamp) -> bool:
        late = self.late_senders.items()
        return any(self.ports[port] is kind and v.branch in stamp.taken_by for port, v in late)

    def host_for(self, turn: int) -> str:
        hosts = self.hosts
        return hosts[turn % len(hosts)]

    @property
    def offers(self) -> list[type[Message]]:
        """The types of message that can be watched."""
        return [*self.node.outputs, *self.node.on_request]


class Graph:
    """Raises StreamsegError for anything that the tables alone show to be wrong.

    `arguments` holds, by node, a Python object for its constructor, after the settings. Such a
    node runs in this process; the other processes build their idle copy of it without the object.
    `cores` is the machine's number, which every process of a run must take to be the same.
    """

    def __init__(
        self, tables: Tables, arguments: Mapping[str, object] = {}, cores: int = 0
    ) -> None:
        if not 0 < len(tables) <= MOST_NODES:
            raise StreamsegError(f"a graph needs 1 to {MOST_NODES} nodes, not {len(tables)}")
        self.tables = override(tables, {f"{name}.process": CALLER for name in arguments})
        vertices = {name: _vertex(name, table, arguments) for name, table in self.tables.items()}
        self.services = {n: v.node for n, v in vertices.items() if v.node.is_service}
        vertices = {name: vertex for name, vertex in vertices.items() if name not in self.services}
        inputs = {name: _timely_inputs(vertex, vertices) for name, vertex in vertices.items()}
        self.vertices = {name: vertices[name] for name in _upstream_first(inputs)}
        for vertex in self:
            self._connect(vertex, [vertices[name] for name in inputs[vertex.name]])
        for vertex in self:
            for name in dict.fromkeys(vertex.placement.inputs):
                if name not in inputs[vertex.name]:
                    _connect_late(vertices[name], vertex)
        self.sources = {v.name: v.node for v in self if isinstance(v.node, Source)}
        if not self.sources:
            raise StreamsegError("the graph has no source")
        self._settle_branches()
        self.cores = cores or len(os.sched_getaffinity(0))
        self.is_crowded = len(self.sources) > max(_FEW_SOURCES, self.cores / _CORES_A_SOURCE)
        if self.is_crowded:
            self._share_processes()
        # The hosts that are threads of this process, since an argument cannot leave it.
        self.threads = {h for v in self if v.name in arguments for h in v.hosts} - {CALLER}
        self.hosts: dict[str, list[Vertex]] = {}
        for vertex in self:
            if vertex.name in self.sources and vertex.is_sink:
                but = ", but for lagging ones" if vertex.receivers else ""
                raise StreamsegError(f"no node takes its input from {vertex.name}{but}")
            for host in vertex.hosts:
                self.hosts.setdefault(host, []).append(vertex)
                if host != CALLER and self.hosts[host][0].source != vertex.source:
                    raise StreamsegError(f"process {host} cannot hold nodes of two sources")
                if host != CALLER and self.hosts[host][0].branch != vertex.branch:
                    raise StreamsegError(f"a lagging branch cannot share process {host}")

    def __iter__(self) -> Iterator[Vertex]:
        return iter(self.vertices.values())

    def source_of(self, host: str) -> str:
        """The one source that a process other than the caller's works for."""
        return self.hosts[host][0].source

    def branch_of(self, host: str) -> str:
        """The loose branch that a process works for, if any."""
        return self.hosts[host][0].loose_branch

    def nodes_of(self, source: str) -> list[Vertex]:
        return [vertex for vertex in self if vertex.source == source]

    def loose_branches(self, source: str) -> list[str]:
        return [v.name for v in self.nodes_of(source) if v.loose_branch == v.name]

    def awaited_branches(self, source: str) -> list[str]:
        return [v.name for v in self.nodes_of(source) if v.is_awaited and v.branch == v.name]

    def is_wanted(self, sender: str, kind: type[Message], stamp: Stamp) -> bool:
        """Whether a lagging node takes this frame's message of that type from the sender."""
        receivers = self.vertices[sender].receivers.get(kind, ())
        return any(self.vertices[name].branch in stamp.taken_by for name, _ in receivers)

    def sinks(self, source: str, branch: str = "") -> list[Vertex]:
        return [v for v in self.nodes_of(source) if v.branch == branch and v.is_sink]

    def frames_held(self, source: str) -> int:
        live = self.sources[source].live
        return sum(vertex.node.frames_held(live) for vertex in self.nodes_of(source))

    def check(self, inputs_needed: bool = True) -> None:
        """Check the graph against the machine: inputs, outputs and sizes. Changes nothing."""
        self._check_paths()
        facts: dict[str, dict[str, int]] = {}
        for vertex in self:
            known = {key: n for sender in vertex.senders for key, n in facts[sender].items()}
            if inputs_needed or not (isinstance(vertex.node, Source) and vertex.node.is_blank):
                vertex.node.check(known)
            facts[vertex.name] = known
        for service in self.services.values():
            service.check({})

    def _check_paths(self) -> None:
        read = {_identity(path) for vertex in self for path in vertex.node.files_read()}
        written = set()
        for path in (path for vertex in self for path in vertex.node.files_written()):
            if _identity(path) in read:
                raise StreamsegError(f"writing to {path} would overwrite the input")
            if _identity(path) in written:
                raise StreamsegError(f"two outputs are both {path}")
            written.add(_identity(path))
        if len(formats := sorted({each for vertex in self for each in vertex.node.prints})) > 1:
            raise StreamsegError(f"{' and '.join(formats)} cannot share standard output")

    def _connect(self, vertex: Vertex, upstream: list[Vertex]) -> None:
        """Ports are matched by the type of their messages."""
        name, node = vertex.name, vertex.node
        if isinstance(node, Source):
            if vertex.placement.inputs:
                raise StreamsegError(f"{name} is a source and takes no inputs")
            if vertex.placement.lagging:
                raise StreamsegError(f"{name} is a source, so it cannot lag")
            vertex.source = name
            return
        lags = vertex.placement.lagging or any(sender.branch for sender in upstream)
        offered = {kind for v in upstream for kind in (v.offers if lags else v.node.outputs)}
        if absent := set(node.optional_inputs) - offered:
            node.inputs = [kind for kind in node.inputs if kind not in absent]
        vertex.ports = list(node.inputs)
        for port, kind in enumerate(node.inputs):
            senders = [v for v in upstream if kind in (v.offers if lags else v.node.outputs)]
            if len(senders) != 1:
                offers = "; ".join(f"{v.name} gives {type_names(v.node.outputs)}" for v in upstream)
                raise StreamsegError(
                    f"mismatched ports: {name} needs {kind.__name__} from exactly one of its "
                    f"inputs, but {offers or 'it has none'}"
                )
            vertex.senders.append(senders[0].name)
            senders[0].receivers.setdefault(kind, []).append((name, port))
        for sender in upstream:
            # A source may be listed for pictures that only some settings need.
            if sender.name not in vertex.senders and not isinstance(sender.node, Source):
                raise StreamsegError(
                    f"mismatched ports: {name} takes {type_names(node.inputs)}, "
                    f"but {sender.name} gives {type_names(sender.node.outputs)}"
                )
        if len({issubclass(kind, ClipMessage) for kind in node.inputs}) != 1:
            raise StreamsegError(f"the inputs of {name} must be all frames or all clips")
        sources = sorted({sender.source for sender in upstream})
        if len(sources) != 1:
            raise StreamsegError(f"{name} mixes frames of {' and '.join(sources)}")
        vertex.source = sources[0]
        self._join_branch(vertex, [self.vertices[sender] for sender in vertex.senders])

    def _join_branch(self, vertex: Vertex, senders: list[Vertex]) -> None:
        """Whatever follows a lagging node lags with it."""
        name, node = vertex.name, vertex.node
        branches = sorted({sender.branch for sender in senders} - {""})
        if len(branches) > 1:
            raise StreamsegError(f"{name} cannot join {' and '.join(branches)}, which lag apart")
        vertex.branch = branches[0] if branches else name if vertex.placement.lagging else ""
        for sender in senders:
            sender.is_sink &= sender.branch != vertex.branch
        if vertex.branch:
            live = getattr(self.vertices[vertex.source].node, "live", False)
            if node.frames_held(live) or issubclass(node.inputs[0], ClipMessage):
                raise StreamsegError(f"{name} works on clips of frames, so it cannot lag")

    def _settle_branches(self) -> None:
        heard = {sender.branch for vertex in self for sender in vertex.late_senders.values()}
        for vertex in self:
            live, placement = self.sources[vertex.source].live, vertex.placement
            if placement.interval is not None and vertex.branch != vertex.name:
                raise StreamsegError(f"{vertex.name}.interval needs a node that begins to lag")
            if placement.hang_seconds and not vertex.branch:
                raise StreamsegError(f"{vertex.name}.hang_seconds needs a lagging node")
            if vertex.branch:
                has_interval = self.vertices[vertex.branch].placement.interval is not None
                vertex.is_heard = vertex.branch in heard
                vertex.is_awaited = not live and (vertex.is_heard or has_interval)
            if heard and vertex.node.frames_held(live) and self._is_on_a_cycle(vertex):
                raise StreamsegError(
                    f"{vertex.name} holds frames back, so it cannot be on a cycle of late inputs"
                )

    def _share_processes(self) -> None:
        """A source's nodes join its process, unless they lag or are placed elsewhere.

        So a fault still costs only one source.
        """
        for source in self.sources:
            nodes = [v for v in self.nodes_of(source) if not v.branch and v.placement.workers == 1]
            free = {vertex.name for vertex in nodes if not vertex.placement.process}
            for vertex in nodes:
                if source in free and (vertex.placement.process or vertex.name) in free:
                    vertex.placement.process = source

    def _is_on_a_cycle(self, start: Vertex) -> bool:
        reached, fringe = set[str](), {start.name}
        while fringe:
            ports = (each for name in fringe for each in self.vertices[name].receivers.values())
            fringe = {name for each in ports for name, _ in each} - reached
            reached |= fringe
        return start.name in reached


def _timely_inputs(vertex: Vertex, vertices: dict[str, Vertex]) -> list[str]:
    """Those of its inputs that are not late. Only they order the graph."""
    timely = []
    for name in dict.fromkeys(vertex.placement.inputs):
        if name not in vertices:
            raise unknown("node", name, vertices, f" among the inputs of {vertex.name}")
        gives = set(vertices[name].node.outputs)
        could_be_timely = gives & set(vertex.node.inputs) and not vertices[name].placement.lagging
        if could_be_timely or not gives & set(vertex.node.late_inputs):
            timely.append(name)
    return timely


def _connect_late(sender: Vertex, receiver: Vertex) -> None:
    name, node = receiver.name, receiver.node
    if not sender.branch:
        raise StreamsegError(f"{name} takes what {sender.name} gives late, so that must be lagging")
    if sender.source != receiver.source:
        raise StreamsegError(f"{name} mixes frames of {receiver.source} and {sender.source}")
    if receiver.branch or receiver.placement.workers > 1 or issubclass(node.inputs[0], ClipMessage):
        raise StreamsegError(f"{name} must take every frame, one by one, to take late inputs")
    for kind in node.late_inputs:
        if kind in sender.node.outputs:
            sender.receivers.setdefault(kind, []).append((name, len(receiver.ports)))
            receiver.late_senders[len(receiver.ports)] = sender
            receiver.ports.append(kind)
            node.late_sources |= {kind}


@cache
def registered_types() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group="streamseg.nodes")}


def node_class(kind: str) -> type[Node]:
    """The class behind a registered name, or behind `module:Class`."""
    if ":" not in kind and kind not in registered_types():
        raise unknown("node type", kind, registered_types())
    try:
        found = (registered_types().get(kind) or EntryPoint(kind, kind, "")).load()
    except StreamsegError:
        raise
    except Exception as error:
        raise StreamsegError(f"cannot load node type {kind}: {cause_of(error)}") from error
    if not (isinstance(found, type) and issubclass(found, Node)):
        raise StreamsegError(f"{kind} is not a subclass of streamseg.Node")
    return found


def _vertex(name: str, table: dict[str, Any], arguments: Mapping[str, object]) -> Vertex:
    kind = node_class(type_of(name, table))
    own = set(_LAGGING_KEYS) & set(kind.Settings.__struct_fields__)  # a setting keeps its name
    keys = [key for key in Placement.__struct_fields__ if key not in own]
    placed = {"lagging": kind.lagging is True} | {key: table[key] for key in keys if key in table}
    placement = convert(placed, Placement, name)
    if placement.lagging and placement.interval is None:
        placement.interval = kind.interval
    for word in (name, placement.process or name):
        if not _NAME.fullmatch(word):
            raise StreamsegError(f"the name {word!r} must be 1 to 64 letters, digits, _ . or -")
    values = {key: value for key, value in table.items() if key not in keys}
    given = [arguments[name]] if name in arguments else []
    node = kind(convert(values, kind.Settings, name, also_known=keys), *given)
    if placement.workers > 1 and not (node.stateless and node.outputs):
        raise StreamsegError(f"{name} keeps state between frames, so it can have only one worker")
    return Vertex(name, node, placement)


def _upstream_first(inputs: dict[str, list[str]]) -> list[str]:
    try:
        return list(graphlib.TopologicalSorter(inputs).static_order())
    except graphlib.CycleError as error:
        raise StreamsegError(f"the graph has a cycle: {' -> '.join(error.args[1])}") from None


def type_names(kinds: Any) -> str:
    return ", ".join(kind.__name__ for kind in kinds) or "nothing"


def _identity(path: Path) -> object:
    """The same for all links to one file."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
