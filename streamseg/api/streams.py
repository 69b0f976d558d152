"""The Python interface for sources that streamseg reads itself."""

from collections.abc import Generator, Iterator
from typing import Any, Self

from streamseg.api import presets
from streamseg.api.object_commands import Figures, MaskLike, ObjectCommands, Places, start_options
from streamseg.api.session import Classes, Detect, Session, Settings, SourceLike
from streamseg.base.results import Result


def segment(
    source: SourceLike,
    preset: str = "default",
    processes: bool = True,
    *,
    granularity: float | None = None,
    max_frames: int | None = None,
    settings: Settings = None,
) -> Generator[Result, None, None]:
    """Yield each frame's regions.

    `source` is a video, an image, a folder of images, a ROS 2 bag, a URL, a device, a camera
    number, or an iterable of BGR arrays. Of a live source, a slow loop gets only the newest
    results. `settings` maps "node.key" to a value. With `processes=False` every node runs in
    this process. Leaving the loop stops all processes. Bad input raises StreamsegError.
    """
    options: dict[str, object] = {"granularity": granularity, "max_frames": max_frames}
    return Session(presets.region_tables(preset), source, options, settings, processes).results()


def track(
    source: SourceLike,
    mask: MaskLike | None = None,
    preset: str = "default",
    processes: bool = True,
    *,
    box: Places | None = None,
    point: Places | None = None,
    auto: bool = False,
    assist: bool = False,
    max_frames: int | None = None,
    settings: Settings = None,
) -> "Tracking":
    """Follow objects, and yield each frame's labels: 0 is the background.

    Start from the first frame's `mask` (a path or an array; its values are the ids), from one or
    several of `box` (x, y, width, height) or `point` (x, y), with `auto`, or with nothing and
    `add` objects later. With `assist`, SAM turns boxes and points into masks. The other arguments
    are those of `segment`.
    """
    options = start_options(mask, box, point, auto) | {"assist": assist, "max_frames": max_frames}
    return Tracking(Session(presets.object_tables(preset), source, options, settings, processes))


def watch(
    source: SourceLike,
    preset: str = "default",
    processes: bool = True,
    *,
    lines: Figures | None = None,
    zones: Figures | None = None,
    detect: Detect = None,
    classes: Classes = None,
    assist: bool = False,
    max_frames: int | None = None,
    settings: Settings = None,
) -> "Tracking":
    """Give an id to each thing that comes and goes, and yield each frame's objects and events.

    `lines` maps a name to (x1, y1, x2, y2), and `zones` a name to its corners, in pixels. A slow
    loop over a live source skips results, but gets their events with the next one. `detect`
    names things: it is True, a model's name or folder, or a function from a BGR frame to
    detections. Only things of `classes` are shown, if it is given. `assist` is that of `track`,
    and the other arguments are those of `segment`.
    """
    options: dict[str, object] = {"lines": lines, "zones": zones, "max_frames": max_frames}
    options |= {"detect": detect, "classes": classes, "assist": assist}
    return Tracking(Session(presets.watch_tables(preset), source, options, settings, processes))


class Tracking(ObjectCommands, Iterator[Result]):
    """The results of `track` or `watch`. Objects can be added, corrected and removed meanwhile."""

    def __init__(self, session: Session) -> None:
        self._session, self._results = session, session.results()
        self._peeked: Result | None = None
        self._index: int | None = None

    def __next__(self) -> Result:
        result, self._peeked = self._peeked or next(self._results), None
        self._index = result.index
        return result

    def close(self) -> None:
        """Stop all processes."""
        self._results.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _last_seen(self) -> int | None:
        if self._index is None:
            self._peeked = next(self, None)
        return self._index

    def _command(self, command: dict[str, object]) -> Any:
        self._last_seen()  # the run begins with its first frame
        return self._session.ask("object_tracker", command)
