"""Video from another program. A pipe cannot be opened again, so its end is final."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av

from streamseg.base.errors import StreamsegError
from streamseg.sources.decoder import Decoder
from streamseg.sources.inputs.base import Frames, LiveInput
from streamseg.sources.inputs.files import VideoInput
from streamseg.sources.live import arrivals
from streamseg.sources.live.pacing import Sleep
from streamseg.sources.prefetch import prefetched
from streamseg.sources.video_file import is_pipe, name_of, open_video


class PipeInput(VideoInput):
    def recognises(self) -> bool:
        return is_pipe(self.path)

    def check(self) -> None:
        """Looking at the first frame would use it up."""

    def frames(self) -> Frames:
        return prefetched(super().frames(), self._wake)


class LivePipeInput(LiveInput):
    def recognises(self) -> bool:
        return (self.settings.live or self.settings.loop) and is_pipe(self.path)

    def files_read(self) -> Iterable[Path]:
        return [self.path]

    def check(self) -> None:
        if self.settings.loop:
            raise StreamsegError(f"{self.label()} is a pipe, so it cannot loop; use --live")

    def label(self) -> str:
        return name_of(self.path)

    def feed(self, sleep: Sleep) -> Iterator[arrivals.Arrival]:
        with open_video(self.path, arrivals.BRIEF_PROBING) as container:
            decoder = Decoder(container, self.label(), live=True)
            frames = decoder.frames(container.demux(decoder.stream))
            try:
                if arrivals.has_times(container):
                    fps, speed = self.settings.fps, arrivals.CATCH_UP_SPEED
                    yield from arrivals.in_time(frames, decoder, fps, sleep, speed)
                else:
                    yield from arrivals.at_once(frames, decoder)
            except av.FFmpegError as error:
                raise StreamsegError(f"cannot read {self.label()}: {error.strerror}") from None
