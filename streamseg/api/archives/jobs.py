"""An archive as a list of jobs, one a video, each of which can run anywhere."""

import hashlib
import os
import stat
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from streamseg.api import presets
from streamseg.api.archives.outputs import Output, state_of
from streamseg.api.archives.videos import find_videos
from streamseg.api.archives.worker import Progress, Watcher, run_apart
from streamseg.api.graphs import load_graph
from streamseg.api.session import Settings
from streamseg.base.errors import StreamsegError, cause_of, failing_to
from streamseg.base.paths import user_path
from streamseg.base.results import Counts
from streamseg.outputs.registry import OUTPUTS
from streamseg.runtime.graph import CALLER, Graph
from streamseg.runtime.graph_file import Tables, override, type_of

NAME = "{name}"
_DESTINATIONS = {output.name: output.destination for output in OUTPUTS}
_NO_EFFECT = {"process", "workers", "overwrite", "uri"}  # on what an output holds

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Outcome:
    name: str
    video: Path
    state: Literal["done", "skipped", "failed"]
    error: str | None = None
    frames: int = 0
    seconds: float = 0.0
    counts: Counts | None = None


@dataclass(frozen=True)
class Job:
    name: str
    video: Path
    tables: Tables  # the same for all of an archive's jobs, with {name} still in them

    def run(self, watch: Watcher = lambda _: None) -> Outcome:
        """Process the video, unless that is finished. A failure is returned, not raised."""
        began = time.monotonic()
        try:
            with failing_to(f"read {self.video}"):
                progress = self._run(watch)
        except Exception as error:
            return Outcome(self.name, self.video, "failed", cause_of(error))
        if progress is None:
            return Outcome(self.name, self.video, "skipped")
        figures = progress.frames, time.monotonic() - began, progress.counts
        state: Literal["done", "failed"] = "done" if progress.error is None else "failed"
        return Outcome(self.name, self.video, state, progress.error, *figures)

    def _run(self, watch: Watcher) -> Progress | None:
        if stat.S_IFMT(self.video.stat().st_mode) not in (stat.S_IFREG, stat.S_IFDIR):
            raise StreamsegError(f"{self.video} is not an ordinary file")
        source = _source_of(self.tables)
        graph = Graph(_filled(self.tables, self.name, {f"{source}.uri": self.video}))
        inputs = _inputs_digest(graph)
        outputs = self._outputs(graph, inputs)

        def is_finished() -> bool:
            return bool(outputs) and all(output.is_finished() for output in outputs.values())

        if is_finished():
            return None
        with ExitStack() as claims:
            for _, output in sorted(outputs.items()):
                claims.enter_context(output.claim())
            if is_finished():  # by another run, meanwhile
                return None
            for output in outputs.values():
                output.clear_draft()
                output.check()
            drafts = {setting: output.draft for setting, output in outputs.items()}
            progress = run_apart(override(graph.tables, drafts), self.name, watch)
            if progress.error is None and inputs != _inputs_digest(graph):
                progress.error = f"{self.video} changed while it was read"
            if progress.error is None:
                for output in outputs.values():  # all of them, before any is replaced
                    output.check()
                for output in outputs.values():
                    output.publish()
            elif progress.frames and (kept := [str(p) for p in drafts.values() if p.exists()]):
                progress.error += f"; its results so far are in {', '.join(kept)}"
            return progress

    def _outputs(self, graph: Graph, inputs: str) -> dict[str, Output]:
        options = _options(graph)
        read = {os.path.realpath(path) for vertex in graph for path in vertex.node.files_read()}
        outputs = {}
        for node, key, value in _outputs_of(graph.tables):
            if os.path.realpath(value) in read:
                raise StreamsegError(f"writing to {value} would overwrite the input")
            digest = _digest([options, node, key, self.name])
            is_folder = _DESTINATIONS[key].is_folder
            overwrite = getattr(graph.vertices[node].node.settings, "overwrite", False)
            outputs[f"{node}.{key}"] = Output(Path(value), is_folder, overwrite, inputs, digest)
        return outputs


def archive(
    sources: PathLike | Iterable[PathLike], graph: PathLike = "default", settings: Settings = None
) -> list[Job]:
    """A job for each video among these files and folders. Nothing runs until a job's `run`.

    `graph` is a graph file, or the name of a shipped one. `settings` maps "node.key" to a value,
    in which {name} stands for the video's name, as in {"sink.events": "out/{name}.jsonl"}.
    """
    given = [sources] if isinstance(sources, str | os.PathLike) else sources
    tables = presets.configure(load_graph(Path(graph)), {}, settings or {}, processes=True)
    return plan(tables, [os.fspath(each) for each in given])


def plan(tables: Tables, sources: Sequence[str], cores: int = 1) -> list[Job]:
    """Refuses what would fail for every video. Each gets one process, unless cores would idle."""
    tables = override(tables, {f"{_source_of(tables)}.uri": ""})
    _check_whole(tables)
    _check_unshared(Graph(tables))
    absolute = {f"{n}.{key}": user_path(value).absolute() for n, key, value in _outputs_of(tables)}
    tables = override(tables, absolute)
    _check_options(tables)
    videos = find_videos(sources)
    _check_apart(tables, videos)
    if 2 * len(videos) > cores:
        tables = override(tables, {f"{name}.process": CALLER for name in tables})
    return [Job(name, video, tables) for name, video in videos.items()]


def named_settings(tables: Tables) -> dict[str, str]:
    """Those that differ from video to video."""
    return {
        f"{node}.{key}": value
        for node, table in tables.items()
        for key, value in table.items()
        if isinstance(value, str) and NAME in value
    }


def _filled(tables: Tables, name: str, settings: dict[str, object]) -> Tables:
    named = {key: value.replace(NAME, name) for key, value in named_settings(tables).items()}
    return override(tables, {**settings, **named})


def _nodes(tables: Tables, kind: str) -> list[str]:
    return [name for name, table in tables.items() if type_of(name, table) == kind]


def _source_of(tables: Tables) -> str:
    if len(sources := _nodes(tables, "source")) != 1:
        raise StreamsegError(f"an archive needs a graph with one source, not {len(sources)}")
    return sources[0]


def _outputs_of(tables: Tables) -> Iterator[tuple[str, str, str]]:
    """The node, key and value of each."""
    for node in _nodes(tables, "sink"):
        yield from ((node, k, str(v)) for k, v in tables[node].items() if v and k in _DESTINATIONS)


def _check_whole(tables: Tables) -> None:
    """An output that grows, or loses parts, could not be told to be finished."""
    for node in _nodes(tables, "sink"):
        for key in ("split", "keep", "only_things", "append"):
            if str(tables[node].get(key, "")).lower() not in ("", "false"):
                option = f"--{key.replace('_', '-')}"
                raise StreamsegError(f"{option} is for one source; an archive writes whole files")


def _check_unshared(graph: Graph) -> None:
    """Videos run at once and some are skipped, so nothing that they would share makes sense."""
    if any(source.live for source in graph.sources.values()):
        raise StreamsegError("an archive cannot be played as if live; leave out --live and --loop")
    if graph.services:
        raise StreamsegError("--view and --control are for one source, not for an archive")
    for _, key, value in _outputs_of(graph.tables):
        option, destination = f"--{key.replace('_', '-')}", _DESTINATIONS[key]
        if destination.prints(value):
            raise StreamsegError(
                f"an archive's videos cannot share standard output; use {option} 'out/{NAME}.jsonl'"
            )
        if destination.path(value) is None:
            raise StreamsegError(f"{option} is for one source; an archive writes only files")
    for path in (path for vertex in graph for path in vertex.node.files_written()):
        if NAME not in os.path.normpath(path):
            example = path.parent / f"{NAME}{path.suffix}" if path.suffix else path / NAME
            raise StreamsegError(
                f"every video would write to {path}; put {NAME} in it, as in '{example}'"
            )


def _check_options(tables: Tables) -> None:
    """The usual checks, but with no video, and with {name} left as it is."""
    outputs = {f"{node}.{key}" for node, key, _ in _outputs_of(tables)}
    if named_settings(tables).keys() <= outputs:  # else it takes a video's own mask, or the like
        Graph(tables).check(inputs_needed=False)


def _check_apart(tables: Tables, videos: dict[str, Path]) -> None:
    """No output is another's, or any video of the archive, whatever links lie between."""
    taken = {os.path.realpath(path): f"the input {path}" for path in videos.values()}
    for name in videos:
        for _, _, value in _outputs_of(tables):
            path = value.replace(NAME, name)
            if (real := os.path.realpath(path)) in taken:
                raise StreamsegError(f"writing to {path} would overwrite {taken[real]}")
            taken[real] = f"an output of {name}"


def _inputs_digest(graph: Graph) -> str:
    """Without paths, so that an archive can be moved, or mounted elsewhere."""
    read = [path for vertex in graph for path in vertex.node.files_read() if path.is_file()]
    return _digest(sorted(filter(None, map(state_of, read))))


def _options(graph: Graph) -> object:
    """Settings as their nodes read them, less defaults, so that their spelling does not matter."""
    outputs = {(node, key) for node, key, _ in _outputs_of(graph.tables)}
    options = {}
    for vertex in graph:
        settings = vertex.node.settings
        defaults = {field.name: _default(field) for field in msgspec.structs.fields(settings)}
        for key, written in graph.tables[vertex.name].items():
            value = getattr(settings, key, written)
            if not (
                key in _NO_EFFECT or (vertex.name, key) in outputs or value == defaults.get(key)
            ):
                options[f"{vertex.name}.{key}"] = value
    return options


def _default(field: msgspec.structs.FieldInfo) -> object:
    return field.default_factory() if callable(field.default_factory) else field.default


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted", enc_hook=str)).hexdigest()[:32]
