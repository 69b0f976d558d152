"""The Python interface."""

import os
from collections import deque
from collections.abc import Generator, Iterable, Mapping
from typing import Any, cast

import numpy as np

from streamseg import presets
from streamseg.errors import StreamsegError
from streamseg.results import Result
from streamseg.runtime.graph import CALLER, Graph
from streamseg.runtime.graph_file import Tables
from streamseg.runtime.supervisor import Supervisor

SourceLike = str | os.PathLike[str] | int | Iterable[np.ndarray]


def segment(
    source: SourceLike,
    preset: str = "default",
    processes: bool = True,
    *,
    granularity: float | None = None,
    max_frames: int | None = None,
    settings: Mapping[str, object] | None = None,
) -> Generator[Result, None, None]:
    """Yield each frame's regions.

    `source` is a video, an image, a folder of images, or an iterable of BGR arrays. `settings`
    maps "node.key" to a value. With `processes=False` every node runs in this process.
    Leaving the loop stops all processes. Bad input raises StreamsegError.
    """
    tables = presets.region_tables(preset)
    options = presets.for_type(tables, "ncut", granularity=granularity)
    options |= presets.for_type(tables, "source", max_frames=max_frames)
    return _results(_graph(tables, source, options | dict(settings or {}), processes))


def _graph(tables: Tables, source: object, settings: dict[str, object], processes: bool) -> Graph:
    arrays = None
    if isinstance(source, str | int | os.PathLike):
        settings["source.uri"] = str(source) if isinstance(source, int) else os.fspath(source)
    elif isinstance(source, Iterable):
        settings["source.process"] = CALLER
        arrays = [source] if _is_one_image(source) else source
    else:
        raise StreamsegError(
            f"a {type(source).__name__} is not a path, a URL or a stream of arrays"
        )
    graph = Graph(presets.configure(tables, settings | {"sink.process": CALLER}, processes))
    cast(Any, graph.sources["source"]).arrays = arrays
    graph.check()
    return graph


def _is_one_image(source: object) -> bool:
    return isinstance(source, np.ndarray) and (
        source.ndim == 2 or (source.ndim == 3 and source.shape[2] in (1, 3, 4))
    )


def _results(graph: Graph) -> Generator[Result, None, None]:
    ready: deque[Result] = deque()
    cast(Any, graph.vertices["sink"].node).deliver = ready.append
    with Supervisor(graph) as supervisor:
        while supervisor.step():
            while ready:
                yield ready.popleft()
