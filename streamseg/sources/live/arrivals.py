"""What a live feed yields, and when: as frames come, or as their timestamps say."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from av.container import InputContainer
from av.format import Flags

from streamseg.arrays import Image
from streamseg.base.damage import Damaged
from streamseg.sources.clock import Clock, timed
from streamseg.sources.decoder import Decoder, Frame
from streamseg.sources.live.pacing import Sleep, paced

# FFmpeg's usual probing starts seconds behind.
BRIEF_PROBING = {"analyzeduration": "200000", "fpsprobesize": "0"}
CATCH_UP_SPEED = 1.1  # of a stream that may be live, with a backlog, or else a recording
_LONGEST_GAP = 5.0  # a longer jump in a live stream's timestamps is not waited for

# How to get the picture, or None for a frame that came too late; and the camera's own time.
Arrival = tuple[Callable[[], object] | Damaged | None, float | None]


def in_time(
    frames: Iterable[Frame],
    decoder: Decoder,
    fps: float,
    sleep: Sleep,
    speed: float,
    longest_gap: float = _LONGEST_GAP,
) -> Iterator[Arrival]:
    clock = Clock(1 / decoder.rate(fps), longest_gap)
    for frame, seconds in paced(timed(frames, clock, decoder.stamp), speed, sleep):
        yield shown(frame, decoder), seconds


def at_once(frames: Iterable[Frame], decoder: Decoder) -> Iterator[Arrival]:
    return ((shown(frame, decoder), None) for frame in frames)


def shown(frame: Frame, decoder: Decoder) -> Callable[[], Image] | Damaged:
    return frame if isinstance(frame, Damaged) else partial(decoder.display.show, frame)


def is_pictures(container: InputContainer) -> bool:
    name = container.format.name
    return name.endswith("_pipe") or name in ("image2", "mjpeg", "mpjpeg")


def has_times(container: InputContainer) -> bool:
    """For the other formats FFmpeg makes up 25 frames a second."""
    return not (is_pictures(container) or container.format.flags & Flags.no_timestamps.value)
