"""The Python interface."""

import os
from collections import deque
from collections.abc import Generator, Iterable, Mapping
from typing import Any, cast

import numpy as np

from streamseg import presets
from streamseg.errors import StreamsegError
from streamseg.live.mailbox import Mailbox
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

    `source` is a video, an image, a folder of images, a URL, a device, a camera number, or an
    iterable of BGR arrays. Of a live source, a slow loop gets only the newest results.
    `settings` maps "node.key" to a value. With `processes=False` every node runs in this process.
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
    if arrays is not None and graph.sources["source"].live:
        raise StreamsegError("only a video file can be played as if live")
    cast(Any, graph.sources["source"]).input.arrays = arrays
    graph.check()
    return graph


def _is_one_image(source: object) -> bool:
    return isinstance(source, np.ndarray) and (
        source.ndim == 2 or (source.ndim == 3 and source.shape[2] in (1, 3, 4))
    )


def _results(graph: Graph) -> Generator[Result, None, None]:
    return _newest_results(graph) if graph.sources["source"].live else _every_result(graph)


def _every_result(graph: Graph) -> Generator[Result, None, None]:
    """The caller's loop drives the run, so a slow loop holds the source back."""
    ready: deque[Result] = deque()
    cast(Any, graph.vertices["sink"].node).deliver = ready.append
    with Supervisor(graph) as supervisor:
        while supervisor.step():
            while ready:
                yield ready.popleft()


def _newest_results(graph: Graph) -> Generator[Result, None, None]:
    """A thread drives the run, so a slow loop skips results and never gets old ones."""
    mailbox = Mailbox()
    cast(Any, graph.vertices["sink"].node).deliver = lambda result: mailbox.put([result])

    def supervise() -> None:
        with Supervisor(graph) as supervisor:
            while not mailbox.abandoned.is_set() and supervisor.step():
                pass

    return cast(Generator[Result, None, None], mailbox.filled_by(supervise))
