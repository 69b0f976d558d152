"""A graph whose results come back to the calling program."""

import os
import weakref
from collections import deque
from collections.abc import Callable, Container, Generator, Iterable, Mapping, Sized
from concurrent.futures import Future
from typing import Any, cast

import numpy as np

from streamseg.api import presets
from streamseg.base.errors import StreamsegError
from streamseg.base.results import Result
from streamseg.net.mailbox import Mailbox
from streamseg.runtime.graph import Graph
from streamseg.runtime.graph_file import Tables
from streamseg.runtime.supervisor import Supervisor
from streamseg.sources.frames import is_one_image

SourceLike = str | os.PathLike[str] | int | Iterable[np.ndarray]
Detect = bool | str | os.PathLike[str] | Callable[[np.ndarray], Any] | None
Classes = str | Iterable[str | int] | None
Settings = Mapping[str, object] | None


class Session:
    """Checks everything at once, but starts nothing until its results are read."""

    def __init__(
        self,
        tables: Tables,
        source: object,
        options: dict[str, object],
        settings: Settings,
        processes: bool,
    ) -> None:
        self._ready: deque[Result] = deque()
        arguments: dict[str, object] = {"sink": self._ready.append}
        if isinstance(source, str | int | os.PathLike):
            options["uri"] = str(source) if isinstance(source, int) else os.fspath(source)
        elif isinstance(source, Iterable):
            arguments["source"] = [source] if is_one_image(source) else source
        else:
            kind = type(source).__name__
            raise StreamsegError(f"a {kind} is not a path, a URL or a stream of arrays")
        if callable(options.get("detect")):
            arguments["detector"] = options["detect"]
        graph = Graph(presets.configure(tables, options, settings or {}, processes), arguments)
        self._can_run_ahead = isinstance(arguments.get("source", ()), Sized)  # a generator may wait
        self._live = graph.sources["source"].live
        if self._live and "source" in arguments:
            raise StreamsegError("only a video file can be played as if live")
        graph.check()
        self.supervisor = Supervisor(graph)
        if not self._live:  # whose thread the mailbox stops
            # Also at exit, while all still works: once the interpreter takes itself apart,
            # ZeroMQ has lost track of its sockets, and waits for them for ever.
            weakref.finalize(self, self.supervisor.abandon)

    def results(self) -> Generator[Result, None, None]:
        return self._newest_results() if self._live else self._every_result()

    def take(self) -> list[Result]:
        """The results that the sink has delivered since the last call."""
        return [self._ready.popleft() for _ in range(len(self._ready))]

    def ask(self, node: str, command: dict[str, object]) -> Any:
        """Wait for a node's answer. The run must have begun.

        A stored source gets no further ahead meanwhile than its credit allows. Nodes in other
        processes first use all of that up, so that they are at the same frame in every run.
        """
        supervisor = self.supervisor
        if self._can_run_ahead and not (self._live or supervisor.works_here):
            self._wait_for(lambda: supervisor.is_backed_up("sink"), paused=["sink"])
        answer: Future[Any] = supervisor.switchboard.ask(node, command)
        if not self._live:
            self._wait_for(answer.done, paused=supervisor.graph.vertices)
        return answer.result()

    def _wait_for(self, is_done: Callable[[], bool], paused: Container[str]) -> None:
        while not is_done():
            if not self.supervisor.step(paused=paused):
                raise StreamsegError("the stream has ended")

    def _every_result(self) -> Generator[Result, None, None]:
        """The caller's loop drives the run, so a slow loop holds the source back."""
        with self.supervisor:
            while self.supervisor.step() or self._ready:
                while self._ready:
                    yield self._ready.popleft()

    def _newest_results(self) -> Generator[Result, None, None]:
        """A thread drives the run, so a slow loop skips results and never gets old ones."""
        mailbox, supervisor = Mailbox(), self.supervisor

        def supervise() -> None:
            with supervisor:
                while not mailbox.abandoned.is_set() and supervisor.step():
                    if self._ready:
                        mailbox.put(self.take())

        return cast(Generator[Result, None, None], mailbox.filled_by(supervise))
