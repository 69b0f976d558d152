"""The last few seconds of frames, for evidence that arrives late."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import cv2

from streamseg.base.errors import StreamsegError
from streamseg.objects.scene import Scene
from streamseg.vision.scaling import reduced_shape

SECONDS = 3.5
_LEAST_FRAMES, _MOST_FRAMES = 32, 256  # a file's results may be far apart, or very close
_WHOLE_FRAMES, _WHOLE_BYTES = 16, 100_000_000  # so many keep their full size,
_OLDER_PIXELS = 640 * 360  # and older ones this many pixels


class History:
    def __init__(self) -> None:
        self._scenes: deque[Scene] = deque(maxlen=_MOST_FRAMES)
        self._whole = 0

    def append(self, scene: Scene) -> None:
        scenes = self._scenes
        scenes.append(scene)
        self._whole += 1
        if self._whole > max(1, min(_WHOLE_FRAMES, _WHOLE_BYTES // scene.picture.nbytes)):
            scenes[-self._whole] = _reduced(scenes[-self._whole])
            self._whole -= 1
        while len(scenes) > _LEAST_FRAMES and scene.time - scenes[0].time > SECONDS:
            scenes.popleft()

    def at(self, index: int | None) -> Scene:
        """The frame with this index, or the newest. In any other, things are somewhere else."""
        if not self._scenes:
            raise StreamsegError("there is no frame yet")
        for scene in reversed(self._scenes):
            if index in (None, scene.index):
                return scene
        raise StreamsegError(
            f"frame {index} is not held; the tracker has the frames that it processed from "
            f"{self._scenes[0].index} to {self._scenes[-1].index}"
        )

    def after(self, index: int) -> Iterator[Scene]:
        return (scene for scene in self._scenes if scene.index > index)


def _reduced(scene: Scene) -> Scene:
    rows, columns = reduced_shape(scene.shape, _OLDER_PIXELS)
    if 2 * rows * columns > scene.area:  # not worth the time
        return scene
    return replace(scene, picture=cv2.resize(scene.picture, (columns, rows)))
