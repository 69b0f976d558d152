"""The last few seconds of frames, for evidence that arrives late."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import cv2

from streamseg.arrays import Image
from streamseg.base.errors import StreamsegError
from streamseg.objects.frame import VideoFrame
from streamseg.objects.parameters import CATCHING_UP
from streamseg.vision.lighting import to_lab
from streamseg.vision.scaling import reduced_shape

SECONDS = 3.5
_LEAST_FRAMES, MOST_FRAMES = 32, 384  # a file's results may be far apart, or very close
_MOST_OLDER = 64  # a stride apart, so about 8 s more
_MOST_LENT = 4
_WHOLE_FRAMES, _WHOLE_BYTES = 16, 100_000_000  # so many keep their full size,
_OLDER_PIXELS = 640 * 360  # and older ones this many pixels


class History:
    """While it `is_long`, some frames stay for as long as a slow model or a person may take."""

    def __init__(self, is_long: bool = False) -> None:
        self.is_long = is_long
        self.is_needed = True  # if no evidence can come, it holds only the last two frames
        self._older: deque[VideoFrame] = deque(maxlen=_MOST_OLDER)
        self._lent: deque[VideoFrame] = deque(maxlen=_MOST_LENT)
        self._frames: deque[VideoFrame] = deque()
        self._whole = 0

    def append(self, frame: VideoFrame) -> None:
        frames = self._frames
        frames.append(frame)
        self._whole += 1
        if self._whole > max(1, min(_WHOLE_FRAMES, _WHOLE_BYTES // frame.picture.nbytes)):
            frames[-self._whole] = _reduced(frames[-self._whole])
            self._whole -= 1
        while len(frames) > (MOST_FRAMES if self.is_needed else 2) or (
            len(frames) > _LEAST_FRAMES and frame.time - frames[0].time > SECONDS
        ):
            old, older = frames.popleft(), self._older
            self._whole = min(self._whole, len(frames))
            if not self.is_long:
                older.clear()
            elif (
                old.is_awaited
                or not older
                or frames[0].time - older[-1].time > CATCHING_UP.longest_stride
            ):
                older.append(old)

    def lend(self, picture: Image, index: int, time: float) -> None:
        """Take a frame that is not held, for evidence about it. It is no step on anyone's way."""
        newest = self.at(None)
        if index > newest.index:
            raise StreamsegError(f"the tracker has not reached frame {index} yet; try again")
        small = cv2.resize(picture, newest.small.shape[1::-1], interpolation=cv2.INTER_AREA)
        time = min(time, next(self.after(index)).time)  # a camera's clock may have begun again
        known = newest.shape, picture, small, to_lab(small)[0], newest.superpixels, time, index
        self._lent.append(VideoFrame(*known, newest.is_grey))

    def leads_on_from(self, frame: VideoFrame) -> bool:
        """Whether no frames are missing between this one and those that are held."""
        return bool(self._frames) and frame.index >= (self._older or self._frames)[0].index

    def clear(self) -> None:
        self._lent.clear()
        self._frames.clear()
        self._older.clear()
        self._whole = 0

    def holds(self, index: int) -> bool:
        return any(
            frame.stands_for(index) for frame in chain(self._older, self._frames, self._lent)
        )

    def at(self, index: int | None) -> VideoFrame:
        """The frame with this index, or the newest. In any other, things are somewhere else."""
        if not self._frames:
            raise StreamsegError("there is no frame yet")
        for frame in chain(reversed(self._frames), self._older, self._lent):
            if index is None or frame.stands_for(index):
                return frame
        raise StreamsegError(
            f"frame {index} is not held; the tracker has the frames that it processed from "
            f"{self._frames[0].index} to {max(self._frames[-1].index, self._frames[-1].last_index)}"
        )

    def after(self, index: int) -> Iterator[VideoFrame]:
        return (frame for frame in chain(self._older, self._frames) if frame.index > index)


def _reduced(frame: VideoFrame) -> VideoFrame:
    rows, columns = reduced_shape(frame.shape, _OLDER_PIXELS)
    if 2 * rows * columns > frame.area:  # not worth the time
        return frame
    return replace(frame, picture=cv2.resize(frame.picture, (columns, rows)))
