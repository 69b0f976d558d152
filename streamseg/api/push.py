"""The Python interface for programs that own their camera loop."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from streamseg.api import presets
from streamseg.api.object_commands import Figures, MaskLike, ObjectCommands, Places, start_options
from streamseg.api.session import Classes, Detect, Session, Settings
from streamseg.base.errors import StreamsegError
from streamseg.base.results import Result
from streamseg.runtime.graph_file import Tables
from streamseg.runtime.node import Gap
from streamseg.sources.frames import Decoded, to_bgr


class _Pushed:
    """The same graph as ever, in this process, with a source that waits to be handed frames."""

    def __init__(self, tables: Tables, options: dict[str, object], settings: Settings) -> None:
        self._frames: deque[Decoded | Gap] = deque()
        self._session = Session(tables, _hand_over(self._frames), options, settings, False)
        self._running = ExitStack()
        self._running.enter_context(self._session.supervisor)
        self._time = -math.inf

    def push(self, frame: np.ndarray, timestamp: float) -> list[Result]:
        """Hand over a BGR frame and its time in seconds. Returns the results that are now ready."""
        if self._session.supervisor.has_ended:
            raise StreamsegError("the stream has ended")
        if not self._time < timestamp < math.inf:
            raise StreamsegError(f"timestamps must rise, but {timestamp} follows {self._time}")
        self._frames.append(Decoded(to_bgr(frame, "the frame"), float(timestamp)))
        self._time = timestamp
        return self._work()

    def close(self) -> list[Result]:
        """End the stream. Returns the results that were still waiting for their clip."""
        self._frames.append(Gap.END)
        with self._running:
            while not self._session.supervisor.has_ended and self._session.supervisor.step():
                pass
        return self._session.take()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _work(self) -> list[Result]:
        supervisor = self._session.supervisor
        while supervisor.step(block=False):
            if not supervisor.busy and not self._frames:
                return self._session.take()
        return self.close()  # raises what ended it


def _hand_over(frames: deque[Decoded | Gap]) -> Iterator[Decoded | Gap]:
    while True:
        yield frames.popleft() if frames else Gap.NOT_YET


class Segmenter(_Pushed):
    """Regions of pushed frames.

    Results come a clip at a time, and equal those of `segment`. With `immediate`, every push
    returns that frame's result.
    """

    def __init__(
        self,
        preset: str = "default",
        *,
        immediate: bool = False,
        granularity: float | None = None,
        settings: Settings = None,
    ) -> None:
        waiting = {"clip_buffer.max_wait_ms": 0} if immediate else {}
        tables = presets.region_tables(preset)
        super().__init__(tables, {"granularity": granularity}, {**waiting, **(settings or {})})


class _PushedObjects(_Pushed, ObjectCommands):
    def _command(self, command: dict[str, object]) -> Any:
        return self._session.ask("object_tracker", command)


class Tracker(_PushedObjects):
    """Objects in pushed frames. Every push returns that frame's result. Starts as `track` does."""

    def __init__(
        self,
        mask: MaskLike | None = None,
        preset: str = "default",
        *,
        box: Places | None = None,
        point: Places | None = None,
        auto: bool = False,
        assist: bool = False,
        settings: Settings = None,
    ) -> None:
        options = start_options(mask, box, point, auto) | {"assist": assist}
        super().__init__(presets.object_tables(preset), options, settings)


class Watcher(_PushedObjects):
    """`watch` for pushed frames. Every push returns that frame's result."""

    def __init__(
        self,
        preset: str = "default",
        *,
        lines: Figures | None = None,
        zones: Figures | None = None,
        detect: Detect = None,
        classes: Classes = None,
        assist: bool = False,
        settings: Settings = None,
    ) -> None:
        options: dict[str, object] = {"lines": lines, "zones": zones}
        options |= {"detect": detect, "classes": classes, "assist": assist}
        super().__init__(presets.watch_tables(preset), options, settings)
