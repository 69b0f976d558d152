"""From a container's packets to the frames that can be trusted, for files and cameras alike."""

import statistics
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.frame import PictureType

from streamseg.base.damage import Damaged
from streamseg.base.errors import StreamsegError
from streamseg.sources import nal_units
from streamseg.sources.display import Display
from streamseg.sources.frames import MOST_PIXELS, check_size

PIXEL_LIMIT = {"max_pixels": str(2 * MOST_PIXELS)}  # padding counts towards it
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg would draw these as ANSI art
_DECODING_TIMES_ONLY = {"avi", "asf"}  # FFmpeg guesses their pts, and wrongly with B-frames
_TRANSPORT_STREAMS = {"mpegts", "hls"}
_STRICT_CODECS = {"hevc", "mjpeg"}  # they flag no damaged frame, but can be told to refuse it
_MOST_MISSING = 1000  # a longer jump of the timestamps is no measure of what was lost
_MOST_HELD = 8

Frame = av.VideoFrame | Damaged


class Decoder:
    """Decodes the video that a player would show.

    From a frame that is lost or damaged up to the next keyframe, it yields `Damaged` instead.
    """

    def __init__(self, container: InputContainer, label: object, live: bool) -> None:
        self._format, self._label, self._live = container.format.name, label, live
        self.stream = _choose_stream(container, label)
        self.display = Display(self.stream, label)
        self._codec = codec = self.stream.codec_context
        check_size(codec.width, codec.height, label)
        codec.thread_count = 1  # frame threads would each add a frame of delay
        self._name = codec.codec.canonical_name
        strict = {"err_detect": "explode"} if self._name in _STRICT_CODECS else {}
        codec.options = {**PIXEL_LIMIT, **strict}
        self._extradata = codec.extradata or b""
        self._numbers = nal_units.FrameNumbers(self._extradata) if self._name == "h264" else None
        self.ends_badly = False  # the latest packet was itself unsound
        self._begun = False  # what comes before the first keyframe is owed no result
        self._skipping = False  # packets, up to a keyframe
        self._tainted = False  # the decoder's output, up to a keyframe
        self._since_keyframe = 0
        self._held: list[av.VideoFrame] = []
        self._steps: deque[int] = deque(maxlen=5)
        self._stamp: int | None = None

    def frames(self, packets: Iterable[av.Packet]) -> Iterator[Frame]:
        """`packets` are those of `stream`."""
        for packet, missing, corrupt in self._inspected(packets):
            self._begun |= packet.is_keyframe
            if self._numbers and self._numbers.follows_a_loss(bytes(packet), missing > 0):
                missing = max(1, missing)
                yield from self._break_off()
            self.ends_badly = corrupt
            if corrupt:
                yield from self._break_off()
            elif packet.is_keyframe:
                if self._skipping and self._name == "h264":
                    self._rinse(packet)
                if self._skipping and missing:
                    yield from self._damage(missing)
                self._skipping, self._since_keyframe, missing = False, 0, 0
            if not self._skipping:
                try:
                    yield from self._sorted_out(self._decode(packet))
                except av.FFmpegError:
                    self.ends_badly = True
                    yield from self._break_off()
            self._since_keyframe += 1
            if self._skipping:
                yield from self._damage(1 + missing)
            elif self._tainted and self._since_keyframe > self._codec.reorder_depth + 1:
                yield from self._break_off()  # no keyframe is on its way through the decoder
        yield from self._break_off()

    def stamp(self, frame: Frame) -> float | None:
        """The stream's own time of a frame, in seconds."""
        if isinstance(frame, Damaged) or not self.stream.time_base:
            return None
        ticks = frame.dts if self._format in _DECODING_TIMES_ONLY else frame.pts
        return None if ticks is None else float(ticks * self.stream.time_base)

    def rate(self, fallback: float) -> float:
        return float(self.stream.guessed_rate or self.stream.average_rate or fallback)

    def _inspected(self, packets: Iterable[av.Packet]) -> Iterator[tuple[av.Packet, int, bool]]:
        """Each packet, the frames that would fit in the gap before it, and if it is corrupt."""
        spaced = ((packet, self._room_before(packet)) for packet in _without_last_empty(packets))
        for packet, missing in spaced:
            if not (packet.is_corrupt and self._format in _TRANSPORT_STREAMS):
                yield packet, missing, packet.is_corrupt or not packet.size
                continue
            # MPEG-TS flags a break in its counters, one packet early. Where recordings or
            # segments were joined, nothing is lost: a keyframe follows, and leaves no gap.
            after = list(islice(spaced, 2))
            joined = len(after) == 2 and after[1][0].is_keyframe and not after[1][1]
            yield packet, missing, not joined
            for index, (later, missing) in enumerate(after):
                beheaded = later.pts is None or not later.size
                yield later, missing, later.is_corrupt or beheaded or not (joined or index)

    def _room_before(self, packet: av.Packet) -> int:
        stamp = packet.pts if packet.dts is None else packet.dts
        if stamp is None:
            return 0
        previous, self._stamp = self._stamp, stamp
        if previous is None or stamp <= previous:
            return 0
        step = stamp - previous
        usual = statistics.median_low(self._steps or [step])
        self._steps.append(step)
        room = max(0, round(step / usual) - 1)
        return room if room <= _MOST_MISSING else 1

    def _decode(self, packet: av.Packet) -> list[av.VideoFrame]:
        try:
            return self._codec.decode(packet)
        except av.InvalidDataError:
            if self._name != "hevc":
                raise
        bare = av.Packet(nal_units.without_sei(bytes(packet), self._extradata) or bytes(packet))
        bare.pts, bare.dts = packet.pts, packet.dts
        return self._codec.decode(bare)

    def _sorted_out(self, frames: Iterable[av.VideoFrame]) -> Iterator[Frame]:
        for frame in frames:
            flawed = frame.is_corrupt or bool(frame.decode_error_flags)
            self._tainted = flawed or (self._tainted and not frame.key_frame)
            self._held.append(frame)
            # A B-frame comes out before the frame that it leans on, which may yet prove flawed.
            leans = frame.pict_type == PictureType.B and not (self._live or self._name == "hevc")
            if self._tainted:
                self.ends_badly |= flawed
                yield from self._damage(len(self._held))
                self._held.clear()
            elif not leans or len(self._held) > _MOST_HELD:
                yield from self._release()

    def _break_off(self) -> Iterator[Frame]:
        """Empty the decoder, so that it starts afresh at the next keyframe."""
        if self._skipping:
            return
        try:
            yield from self._sorted_out(self._codec.decode(None))
        except av.FFmpegError:
            yield from self._damage(1)
        yield from self._release()
        self._codec.flush_buffers()
        self._skipping, self._tainted = True, False

    def _rinse(self, keyframe: av.Packet) -> None:
        """A broken H.264 slice leaves coefficients behind, which spoil even the next keyframe."""
        with suppress(av.FFmpegError):
            self._codec.decode(keyframe)
        self._codec.flush_buffers()

    def _release(self) -> list[av.VideoFrame]:
        held, self._held = self._held, []
        return held

    def _damage(self, count: int) -> Iterator[Damaged]:
        if self._begun:
            yield Damaged(f"{self._label}: part of the video is missing or corrupt", count)


def _without_last_empty(packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
    """PyAV ends with an empty packet. Any other stands for a frame that a camera failed to send."""
    empty = None
    for packet in packets:
        if empty is not None:
            yield empty
        empty = None if packet.size else packet
        if packet.size:
            yield packet


def _choose_stream(container: InputContainer, label: object) -> av.VideoStream:
    streams = container.streams
    videos = [s for s in streams.video if not s.disposition & Disposition.attached_pic]
    if not videos or container.format.name in _TEXT_FORMATS:
        reason = "has sound but no video" if streams.audio else "is not a video"
        raise StreamsegError(f"{label} {reason}")
    best = streams.best("video")  # FFmpeg's choice: the default track, and one that moves
    stream = max(videos, key=lambda s: (not _is_still(s), s is best))
    if stream.codec_context is None:
        raise StreamsegError(f"{label} has a video codec that cannot be decoded")
    return stream


def _is_still(stream: av.VideoStream) -> bool:
    """Matroska counts no frames, but tags each track with its duration."""
    return stream.frames == 1 or stream.metadata.get("DURATION", "").startswith("00:00:00.0")
