"""What every input does, and its two forms: one that waits for the graph, and one that does not."""

import math
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from msgspec.structs import replace

from streamseg.arrays import Image
from streamseg.base.damage import Damaged
from streamseg.base.paths import user_path
from streamseg.runtime.node import Capture, Context, Gap, SourceState
from streamseg.sources.frames import Decoded
from streamseg.sources.live.arrivals import Arrival
from streamseg.sources.live.pacing import Sleep
from streamseg.sources.live.reader import LiveReader
from streamseg.sources.settings import SourceSettings

Frames = Generator[Decoded | Damaged | Gap, None, None]


class Input:
    """Made wherever a graph is validated, so it opens nothing until asked."""

    def __init__(self, settings: SourceSettings) -> None:
        self.settings, self.uri = settings, str(settings.uri)
        self.path = user_path(self.uri)
        self._to_close = ExitStack()

    def recognises(self) -> bool:
        """Whether the uri is of this kind."""
        return True

    def files_read(self) -> Iterable[Path]:
        """No output may replace these."""
        return ()

    def check(self) -> Image | None:
        """Raise StreamsegError if it cannot work. Gives the first frame, if that can be spared."""
        return None

    def close(self) -> None:
        self._to_close.close()


class StoredInput(Input):
    """Read only when the graph has room, so no frame is dropped."""

    expected_frames: int | None = None
    _decoded = 0

    def frames(self) -> Frames:
        raise NotImplementedError

    def open(self, context: Context) -> None:
        self._damage, self._wake = context.damage, context.wake
        self._frames = self._to_close.enter_context(closing(self.frames()))

    def grab(self) -> Capture | Gap:
        while isinstance(frame := next(self._frames, Gap.END), Damaged):
            self._decoded += frame.frames
            self._damage.note(frame)
        if not isinstance(frame, Decoded):
            return frame
        self._decoded += 1
        image, media_time, name, header, intrinsics = frame
        times = media_time, time.time(), time.monotonic()
        return Capture(self._decoded - 1, *times, image, name, header, intrinsics)

    def progress(self) -> tuple[SourceState, int, int | None]:
        return "streaming", self._decoded, self.expected_frames


class LiveInput(Input):
    """Always read, in a thread, and only the newest frame is kept."""

    def feed(self, sleep: Sleep) -> Iterator[Arrival]:
        """One connection's frames; FeedLost has it called again. Wait only by `sleep`."""
        raise NotImplementedError

    def label(self) -> str:
        """For messages, so without a password."""
        return self.uri

    def longest_silence(self) -> float:
        """After this many seconds without a frame or a `sleep`, the feed has hung."""
        return math.inf

    def open(self, context: Context) -> None:
        hang = self.longest_silence()
        self._reader = LiveReader(self.feed, self.label(), hang, self.settings, context)
        self._to_close.callback(self._reader.close)
        self._start = context.durable_counters("start", 1)  # media time runs on after a restart
        self._offset: float | None = None

    def grab(self) -> Capture | Gap:
        frame = self._reader.take()
        if isinstance(frame, Gap):
            return frame
        if self._offset is None:
            began = frame.monotonic_time - frame.media_time
            self._offset = began - self._start[0] / 1e6 if self._start[0] else 0.0
            self._start[0] = self._start[0] or round(began * 1e6)
        media_time = float(round(frame.media_time + self._offset, 6))
        return replace(frame, media_time=media_time, content=frame.content())

    def progress(self) -> tuple[SourceState, int, int | None]:
        self._reader.watch()
        return self._reader.state, self._reader.decoded, None
